"""What `reproduce` and `train -m` share: running a grid into a table folder."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bustle import __version__
from bustle.cli.dry_run import list_jobs
from bustle.data.cache.entries import key_of
from bustle.report.grid_report import TABLE_FILES, publish_grid
from bustle.report.html.page import PAGE
from bustle.report.loggers import write_logs
from bustle.report.results import Result, Results
from bustle.report.run_report import PUBLISHER, run_notes
from bustle.report.table_folder import TABLE_RECORD, Table, describe
from bustle.report.tables.unanswered import unanswered
from bustle.report.wandb import content
from bustle.report.wandb.tracking import WANDB, Destination, is_logged, track
from bustle.runs.folder import RECORD, Run
from bustle.runs.store import Store, exclusive, require_ours
from bustle.support.errors import BustleError
from bustle.support.formats import read_json, write_json
from bustle.support.progress import quiet_libraries
from bustle.sweep.experiment import Experiment
from bustle.sweep.folders import cell_folders, placed_in
from bustle.sweep.grid import Cell
from bustle.sweep.runner import Sweep


def which_cells(some: Sequence[Cell], every: Sequence[Cell]) -> str:
    """What sets the cells that a note is about apart from the rest, as a prefix for it."""
    shared = [(axis, value) for axis, value in some[0].axes.items() if all(c.axes[axis] == value for c in some)]
    telling = [f"{axis}={value}" for axis, value in shared if any(cell.axes[axis] != value for cell in every)]
    alike = sum(all(cell.axes[axis] == value for axis, value in shared) for cell in every)
    telling += [f"{len(some)} of {alike} runs"] * (len(some) < alike)
    return f"{', '.join(telling)}: " if telling else ""


def _log(table: Table, cells: Sequence[Cell], *, changed: bool) -> None:
    """The summary run, and what this command asks for of the cells that it kept from an earlier one."""
    destination = Destination(**asdict(cells[0].recipe.wandb))
    for cell, result in zip(cells, table.results.cells, strict=False):
        if not (run := result.run):
            continue
        write_logs(run, cell.recipe.logger)
        if destination.mode != "disabled" and not is_logged(run.folder, destination):
            track(content.of_run(run, table.group, result.axes), destination, run.folder)
    if destination.mode != "disabled" and (changed or not is_logged(table.folder, destination)):
        track(content.of_table(table), destination, table.folder)


def _earlier_record(out: Path, name: str) -> dict[str, Any]:
    """Refuses a folder that is not this table's."""
    require_ours(out, TABLE_RECORD, (*TABLE_FILES, WANDB, RECORD))
    if not (out / TABLE_RECORD).exists():
        return {}
    record = read_json(out / TABLE_RECORD)
    if (other := record.get("name") if isinstance(record, dict) else None) != name:
        raise BustleError(f"{out} holds the results of {other or 'something else'}. Choose another --out.")
    return record


def run_grid(
    name: str,
    experiment: Experiment,
    sweep: Sweep,
    *,
    out: Path,
    shared: Path,
    fresh: bool,
    dry_run: bool = False,
    departures: Callable[[Cell, Run], list[str]] = lambda cell, run: [],
    absent: Sequence[Result] = (),
    notes: Sequence[str] = (),
) -> bool:
    """Runs a sweep and writes its table. True if no cell failed. `departures` says how a cell is unlike the paper's."""
    _earlier_record(out, name)
    folders, planned = cell_folders(sweep.hydra, sweep.cells), sweep.plan()
    if dry_run:
        return list_jobs(placed_in(out, planned, folders), out, shared, fresh=fresh)
    with exclusive(out):
        earlier = _earlier_record(out, name)  # Again, since another command may have come first.
        # Two sweeps are two groups in W&B, and a table keeps its group when it is moved.
        record = {"name": name, "group": earlier.get("group") or f"{name}-{key_of(str(out))[:6]}"}
        write_json(out / TABLE_RECORD, record)
        jobs = placed_in(out, planned, folders, record["group"])
        outcomes = sweep.run(jobs, Store(out, shared, fresh=fresh), PUBLISHER)

        cells, differences = [], []
        noted: dict[str, list[Cell]] = defaultdict(list)
        for outcome in outcomes:
            cell, run = outcome.cell, None if outcome.error else Run(outcome.folder)
            differs = departures(cell, run) if run else []
            cells.append(Result(cell.axes, run, "done" if run else "failed", cell.source.layout, not differs))
            for note in run_notes(run) if run else [f"Failed: {outcome.error}"]:
                noted[note].append(cell)
            differences += differs
        found = [which_cells(own, sweep.cells) + note for note, own in noted.items()]
        model = "the paper" if experiment.paper else "the table's file"
        found += [f"Unlike {model}: {'; '.join(dict.fromkeys(differences))}."] if differences else []
        results = Results(experiment, [*cells, *absent], list(dict.fromkeys([*found, *notes, *experiment.notes])))
        results = replace(results, notes=[*results.notes, *unanswered(results)])

        written = [(o.cell.name, o.error or (o.folder / RECORD).stat().st_mtime_ns) for o in outcomes]
        stamp = key_of(__version__, asdict(experiment), results.notes, written)
        changed = stamp != earlier.get("stamp")
        with quiet_libraries():
            publish_grid(out, results, page=changed or not (out / PAGE).exists(), configs=sweep.hydra.configs)
            _log(Table(out, record["group"], results), sweep.cells, changed=changed)
        write_json(out / TABLE_RECORD, record | {"stamp": stamp} | describe(results, out))
    return not any(outcome.error for outcome in outcomes)
