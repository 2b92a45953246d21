"""`bustle bench`."""

import importlib
import time
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from bustle.bench.common import Row, Setting
from bustle.cli.arguments import add_data, add_out
from bustle.report.tables.text import TextTable
from bustle.support.errors import BustleError, unknown
from bustle.support.formats import write_json
from bustle.support.progress import quiet_libraries, say
from bustle.sweep.config import Configs

_ON_FOOTAGE = ("flow", "loader", "groups", "anomaly", "cascade", "caching", "predict", "table")
_BENCHMARKS = (*_ON_FOOTAGE, "models", "steps", "gpu")
_BY_DEFAULT = ("flow", "loader", "models")  # `groups` trains on labelled clips first.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="flow, caching, loader, models, steps, table, predict, groups, anomaly, gpu or cascade; then overrides",
    )
    add_data(parser)
    add_out(parser)


def main(arguments: Namespace) -> bool:
    """False if a target is missed."""
    names = [word for word in arguments.names if "=" not in word] or _BY_DEFAULT
    for name in set(names) - set(_BENCHMARKS):
        raise unknown("benchmark", name, _BENCHMARKS)
    for path in arguments.data:
        if not path.exists():
            raise BustleError(f"{path}: there is no such folder or file.")
    setting = Setting(arguments.data, Configs(arguments.config_dir), [word for word in arguments.names if "=" in word])
    rows: list[Row] = []
    with quiet_libraries():
        from bustle.training.hardware import choose_device, describe

        for name in names:
            say(f"Timing {name}")
            for row in importlib.import_module(f"bustle.bench.suites.{name}").run(setting):
                say(f"  {row.what}: {'; '.join(filter(None, [row.ours, row.peer, row.outcome]))}")
                rows.append(row)
        machine = describe(choose_device() if {"models", "gpu", "cascade"} & set(names) else "cpu")

    simulated = not arguments.data and bool(set(names) & set(_ON_FOOTAGE))
    caption = ", ".join(f"{name} {value}" for name, value in machine.items())
    if simulated:
        caption += "\nPass --data with real footage, and again with Middlebury's folder, for figures that count."
    verdicts = {True: "ok", False: "MISSED", None: ""}
    cells = [[row.what, row.ours, row.peer, row.outcome, verdicts[row.met]] for row in rows]
    title = "Benchmarks (simulated footage)" if simulated else "Benchmarks"
    TextTable(title, ["what", "Bustle", "peer", "outcome", ""], cells, 5, caption).show()
    if arguments.out:
        stamp = time.strftime("%Y%m%d-%H%M%S")
        record = {"machine": machine, "synthetic": simulated, "rows": [asdict(row) for row in rows]}
        write_json(arguments.out / f"bench-{stamp}.json", record)
    return all(row.met is not False for row in rows)
