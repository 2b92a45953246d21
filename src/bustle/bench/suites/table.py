"""Table 2 at `scale=small` from an empty cache, as the command, beside a plain Lightning script."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bustle.bench.common import Row, Setting
from bustle.bench.peers import table as plain_table
from bustle.runs.folder import RECORD, Run
from bustle.support.errors import BustleError
from bustle.support.parallel import cores
from bustle.sweep.experiment import select
from bustle.tasks.recipe import STREAMS

_TABLE, _TARGET = "aim/table2", 8


def _by_bustle(setting: Setting, scratch: Path) -> float:
    data = [word for path in setting.paths for word in ("--data", str(path))]
    words = [sys.executable, "-m", "bustle", "reproduce", _TABLE, *data, "--out", str(scratch / "out"), "scale=small"]
    environment, start = os.environ | {"BUSTLE_CACHE": str(scratch / "cache")}, time.perf_counter()
    if (
        done := subprocess.run([*words, *setting.overrides], env=environment, capture_output=True, text=True)
    ).returncode:
        raise BustleError(done.stderr)
    return time.perf_counter() - start


def run(setting: Setting) -> Iterator[Row]:
    if len(setting.paths) != 1:
        raise BustleError("The table benchmark takes one --data, of labelled clips.")
    grid = select(_TABLE)[_TABLE].grid
    with tempfile.TemporaryDirectory() as scratch:
        ours = _by_bustle(setting, Path(scratch))
        runs = [Run(record.parent) for record in sorted(Path(scratch).glob(f"out/*/{RECORD}"))]
        # The loss does not change what a cell costs, so the script trains with one, and that time counts for each.
        runs = [
            r for r in runs if r.record["axes"]["loss"] == grid["loss"][0] and r.record["axes"]["modality"] in STREAMS
        ]
        classes, rows = runs[0].classes, runs[0].rows("split")
        train, test = (
            [(Path(row["path"]), classes.index(row["label"])) for row in rows if row["split"] == part]
            for part in ("train", "test")
        )
        chosen = [[f"{axis}={value}" for axis, value in run.record["axes"].items()] for run in runs]
        recipes = [setting.configs.recipe([*axes, "scale=small", *setting.overrides]) for axes in chosen]
        start = time.perf_counter()
        plain_table.write_flow([*train, *test], recipes[0], Path(scratch))
        flow = time.perf_counter() - start
        accuracy = np.mean([plain_table.train_and_test(r, classes, train, test, Path(scratch)) for r in recipes])
        trained = time.perf_counter() - start - flow
        own_accuracy = np.mean([run.metrics["accuracy"] for run in runs])
    theirs = flow + len(grid["loss"]) * trained
    yield Row(
        f"Table 2 at scale=small: {len(rows)} clips, {recipes[0].train.epochs} epochs, {cores()} cores",
        f"{ours:.0f} s",
        f"plain script {theirs:,.0f} s: {flow:.0f} for flow, and {len(grid['loss'])} losses × {trained:.0f}",
        f"{theirs / ours:.1f}× (target {_TARGET}×)",
        theirs / ours >= _TARGET,
    )
    yield Row(f"Mean accuracy of the {len(runs)} cells that both trained", f"{own_accuracy:.1%}", f"{accuracy:.1%}")
