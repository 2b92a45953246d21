"""A report on any runs, side by side."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bustle.report.discovery import Found
from bustle.report.figures.kinds import STANDARD, plots_of
from bustle.report.html.page import Report
from bustle.report.pairing import sample_keys
from bustle.report.results import Result, Results
from bustle.report.run_report import run_notes, run_report
from bustle.report.settings import summary_of
from bustle.report.table_folder import Table
from bustle.report.tables import grid as tables
from bustle.report.tables.cautions import table_cautions
from bustle.report.tables.measures import (
    INTERVALS,
    NOT_APPLICABLE,
    UNKNOWN,
    heading,
    summary_columns,
    units,
    with_interval,
)
from bustle.report.tables.paired import Paired, paired
from bustle.report.tables.run import own_tables
from bustle.report.tables.text import TextTable
from bustle.runs.folder import Run
from bustle.support.sheets import write_rows
from bustle.sweep.experiment import Experiment

_MOST_NAMED = 3
_REDUNDANT = {"precision", "recall"}  # Beside F1 and balanced accuracy. results.csv has them.


@dataclass(frozen=True, kw_only=True)
class Comparison(Report):
    tests: Paired


def _published(found: Found) -> dict[Path, str]:
    """The published value of its table's first metric, for each run folder."""
    values = {}
    for results in (table.results for table in found.tables):
        for cell, run in results.finished:
            for metric in sorted(results.experiment.metrics, key=lambda name: name != "accuracy")[:1]:
                if (text := tables.published_text(results, [cell], [], metric)) != UNKNOWN:
                    values[run.folder] = text if metric == "accuracy" else f"{text} {heading(metric)}"
    return values


def _test_sets(runs: Sequence[Run]) -> list[int]:
    """Equal numbers for runs that were tested on the same samples."""
    numbers: dict[object, int] = {}
    keys = (hash(frozenset(sample_keys(run))) for run in runs)
    return [numbers.setdefault(key, len(numbers) + 1) for key in keys]


def _runs_table(results: Results, published: dict[Path, str]) -> TextTable:
    names, runs = zip(*results.named(), strict=True)
    settings, test_sets = [summary_of(run) for run in runs], _test_sets(runs)
    if max(test_sets) > 1:
        settings = [{"test set": str(number)} | own for own, number in zip(settings, test_sets, strict=True)]
    keys = dict.fromkeys(key for own in settings for key in own)
    varied = [key for key in keys if len({own.get(key) for own in settings}) > 1]
    metrics = [metric for metric in summary_columns(*runs) if metric not in _REDUNDANT]
    rows = [
        [
            name,
            *(with_interval(run, metric) for metric in metrics),
            *[published.get(run.folder, NOT_APPLICABLE)] * bool(published),
            f"{run.metrics['n_test']:,}",
            *(own.get(key, NOT_APPLICABLE) for key in varied),
        ]
        for name, run, own in zip(names, runs, settings, strict=True)
    ]
    header = ["run", *map(heading, metrics), *["published"] * bool(published), "tested", *varied]
    caption = f"{units(metrics)}. {INTERVALS} {table_cautions(runs, metrics)}".strip()
    if max(test_sets) > 1:
        caption += " Runs with different test sets were scored on different samples, so they do not compare directly."
    return TextTable(results.titled("All runs"), header, rows, 1, caption)


def _notes(found: Found, names: Sequence[str]) -> list[str]:
    about = defaultdict(list)
    for name, run in zip(names, found.runs, strict=True):
        for note in run_notes(run):
            about[note].append(name)
    notes = [
        note
        if len(own) == len(names)
        else f"{'; '.join(own) if len(own) <= _MOST_NAMED else f'{len(own)} runs'}: {note}"
        for note, own in about.items()
    ]
    for table in found.tables:
        others = (note for note in table.results.notes if not any(note.endswith(known) for known in about))
        alone = len(table.results.finished) == len(names)
        notes += [note if alone else f"{table.folder.name}: {note}" for note in others]
    return list(dict.fromkeys(notes))


def _has_a_file(table: Table) -> bool:
    """Whether it is a paper's or a user's table, and not a plain sweep."""
    return bool(table.results.experiment.paper or table.results.experiment.grid)


def compare(found: Found) -> Comparison:
    papers = [one for table in found.tables if _has_a_file(table) for one in tables.leading_tables(table.results)]
    names = found.names()
    if len(found.runs) == 1:
        report = run_report(found.runs[0])
        results = Results(Experiment(), [Result({"run": names[0]}, found.runs[0])], _notes(found, names))
        shown = [*report.tables, *papers]
        return Comparison(
            report.title, report.subtitle, results, shown, report.plots, report.appendix, tests=Paired(results)
        )
    if len({bool(run.metrics["synthetic"]) for run in found.runs}) > 1:
        names = [
            name + " (simulated)" * bool(r.metrics["synthetic"]) for name, r in zip(names, found.runs, strict=True)
        ]
    cells = [Result({"run": name}, run) for name, run in zip(names, found.runs, strict=True)]
    results = Results(Experiment(), cells, _notes(found, names))
    datasets = dict.fromkeys(str(run.record["dataset"]) for run in found.runs)
    # One table's cells have its claims, which use all their seeds.
    judged = any(t.results.experiment.claims and len(t.results.finished) == len(cells) for t in found.tables)
    tests = Paired(results) if judged else paired(results)
    results = replace(results, notes=[*tests.notes, *results.notes])
    return Comparison(
        f"{len(cells):,} runs compared",
        f"On {', '.join(datasets)}",
        results,
        [_runs_table(results, _published(found)), *tests.tables(), *papers, *own_tables(results)],
        plots_of(results, STANDARD),
        list(filter(None, [tables.leakage_table(results), tables.skipped_table(results)])),
        tests=tests,
    )


def write_csv(path: Path, results: Results) -> None:
    rows = [
        {**cell.axes, **summary_of(run), **run.metrics, "folder": str(run.folder)} for cell, run in results.finished
    ]
    write_rows(path, list(dict.fromkeys(column for row in rows for column in row)), rows)
