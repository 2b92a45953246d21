"""The tables of one run, and those that runs bring along in their `tables/` folder."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from bustle.report.results import Results
from bustle.report.tables.measures import (
    INTERVALS,
    NOT_APPLICABLE,
    figure,
    heading,
    samples,
    summary_columns,
    units,
    with_interval,
)
from bustle.report.tables.text import TextTable
from bustle.runs.folder import Run, inside
from bustle.support.errors import BustleError
from bustle.support.files import listing
from bustle.support.sheets import read_rows

_LONG_NUMBER = re.compile(r"-?\d+\.\d{5,}(e[-+]?\d+)?")


def summary_table(results: Results, run: Run) -> TextTable:
    metrics, names = run.metrics, summary_columns(run)
    scenes = f" from {metrics['n_test_scenes']:,} scenes" if metrics.get("n_test_scenes") else ""
    caption = (
        f"{units(names)}, on {metrics['n_test']:,} test {samples(run)}{scenes} "
        f"(protocol={metrics['protocol']}). {INTERVALS}"
    )
    if "fold_accuracy_sd" in metrics:
        mean, spread = (figure("accuracy", metrics[f"fold_accuracy_{name}"]) for name in ("mean", "sd"))
        caption += f" Accuracy over the folds: {mean} ± {spread}."
    row = [with_interval(run, name) for name in names]
    return TextTable(results.titled(f"Results on {run.record['dataset']}"), [*map(heading, names)], [row], 0, caption)


def classes_table(results: Results, run: Run) -> TextTable | None:
    measures = ("precision", "recall", "f1")
    rows = [
        [
            row["class"],
            row["n_test"],
            *(figure(m, float(row[m]) if row[m] and int(row["n_test"]) else None) for m in measures),
        ]
        for row in run.rows("classes")
    ]
    header = ["class", f"test {samples(run)}", *map(heading, measures)]
    return TextTable(results.titled("By class"), header, rows) if rows else None


def stem_of(file: str) -> str:
    """A table's bare name: `speed` for `tables/speed.csv` or `speed.csv`. No name leads out of `tables/`."""
    return PurePosixPath(file.replace("\\", "/")).name.removesuffix(".csv")


def own_rows(run: Run, file: str) -> list[dict[str, str]]:
    path = inside(run.folder, f"tables/{stem_of(file)}.csv")
    try:
        return read_rows(path) if path.is_file() else []
    except ValueError as error:
        raise BustleError(f"{path} is damaged: it needs a header, and UTF-8 rows of the same length.") from error


def _described(run: Run) -> dict[str, Mapping[str, Any]]:
    """The run's tables by name: those that the record lists, in its order, and then any others."""
    folder = Path(run.folder, "tables")
    listed = {stem_of(entry["file"]): entry for entry in run.record.get("tables", [])}
    present = [file.stem for file in (listing(folder) if folder.is_dir() else []) if file.suffix == ".csv"]
    return {stem: listed.get(stem, {}) for stem in [*listed, *present]}


def _cell(text: str) -> str:
    if _LONG_NUMBER.fullmatch(text):
        return f"{float(text):,.1f}" if abs(float(text)) >= 1000 else f"{float(text):.4g}"
    return text or NOT_APPLICABLE


def own_tables(results: Results, files: Collection[str] | None = None) -> list[TextTable]:
    """One table for each file, with the rows of all runs that have it. Without `files`, all that are to be shown."""
    wanted = None if files is None else [stem_of(file) for file in files]
    found: dict[str, list[tuple[str, Mapping[str, Any], list[dict[str, str]]]]] = {stem: [] for stem in wanted or []}
    for name, run in results.named():
        for stem, about in _described(run).items():
            if (about.get("show", True) if wanted is None else stem in wanted) and (rows := own_rows(run, stem)):
                found.setdefault(stem, []).append((name, about, rows))

    tables = []
    for stem, parts in ((stem, parts) for stem, parts in found.items() if parts):
        columns = list(dict.fromkeys(column for _, _, rows in parts for column in rows[0]))
        named = len(results.cells) > 1
        body = [
            [*[name] * named, *(_cell(row.get(column, "")) for column in columns)]
            for name, _, rows in parts
            for row in rows
        ]
        header = [*["run"] * named, *(column.replace("_", " ") for column in columns)]
        numeric = (i for i in range(named + 1, len(header)) if any(re.match(r"[-+]?\d", row[i]) for row in body))
        title = results.titled(str(parts[0][1].get("title") or stem.replace("_", " ").capitalize()))
        caption = " ".join(dict.fromkeys(str(about["caption"]) for _, about, _ in parts if about.get("caption")))
        tables.append(TextTable(title, header, body, next(numeric, len(header)), caption))
    return tables
