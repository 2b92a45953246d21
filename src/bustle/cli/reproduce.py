"""`bustle reproduce`: a paper's table or the user's own, all of a paper's, or all."""

from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from bustle.cli.app import Command, only_shows, run_app, show
from bustle.cli.arguments import add_data, add_fresh, add_hydra_flags, add_out, add_overrides
from bustle.cli.grid import run_grid
from bustle.cli.request import Request, app_request
from bustle.cli.train import train
from bustle.report.html.index import Entry, require_free, write_index
from bustle.report.html.page import PAGE
from bustle.report.results import Result
from bustle.report.tables.text import TextTable
from bustle.runs.folder import Run
from bustle.runs.store import DEBUG
from bustle.support.errors import BustleError
from bustle.support.progress import say
from bustle.sweep.config import Configs
from bustle.sweep.experiment import Experiment, catalogue, is_users_own, select, where_to_get
from bustle.sweep.folders import chosen_folder, seen_by_hydra
from bustle.sweep.grid import Cell, combinations
from bustle.sweep.runner import Sweep
from bustle.sweep.sources import SIMULATED, USERS_OWN, Source
from bustle.sweep.table_cells import cells_of, narrowed, overruled
from bustle.sweep.table_checks import blaming, check
from bustle.sweep.table_file import at

_NO_DEPARTURE = {"scale", "protocol", "seed", "split.seed", "machine", "wandb", "logger"}


def _sources(request: Request, experiment: Experiment, *, asked_by_name: bool) -> list[Source]:
    """The paper's datasets if the user has any. Else what the user has, unless it belongs to another paper."""
    if request.named_layouts() or not experiment.datasets:
        return request.sources()
    usable = [layout for layout in experiment.datasets if (layout in SIMULATED) != bool(request.paths)]
    own = [source for layout in usable for source in request.finder.find(layout)]
    if not request.paths:  # Unasked, only a paper's table is tried on simulated footage.
        return own or (request.sources() if asked_by_name or experiment.paper else [])
    return own or [source for source in request.sources() if asked_by_name or source.layout in USERS_OWN]


def _departures(request: Request, experiment: Experiment, cell: Cell, run: Run) -> list[str]:
    found = []
    if experiment.datasets and cell.source.layout not in experiment.datasets:
        found.append(f"the data is {cell.source.name}, not {' or '.join(experiment.datasets)}")
    elif cell.source.path and experiment.datasets and not run.record["whole_dataset"]:
        found.append(f"only part of {cell.source.name} is here")
    if not experiment.paper:
        return found
    if cell.recipe.scale != "paper" and not cell.recipe.encoder:  # Frozen encoders are the same at every scale.
        found.append(f"scale={cell.recipe.scale} shrinks the networks, the clips and the schedule")
    if cell.recipe.protocol != "paper":
        found.append(f"protocol={cell.recipe.protocol} keeps each scene on one side of the split")
    for override in cell.overrides:
        key, _, value = override.partition("=")
        changed = key in request.choices and value not in experiment.grid.get(key, [])
        if changed and not {key.lstrip("+"), key.lstrip("+").partition(".")[0]} & _NO_DEPARTURE:
            found.append(override)
    return found


def _missing_note(layouts: list[str]) -> str:
    return " ".join(f"Not run on {layout}, which --data does not hold. {where_to_get(layout)}" for layout in layouts)


def _is_debugging(request: Request) -> bool:
    """Whether the user's overrides make debug runs of the cells."""
    groups = ("debug", "trainer", "experiment")
    own = {key: values for key, values in request.choices.items() if key.lstrip("+").startswith(groups)}
    overrides = [[f"{key}={value}" for key, value in chosen.items()] for chosen in combinations(own) if chosen]
    return any(request.configs.recipe(words).debug for words in overrides)


def _run_table(request: Request, name: str, experiment: Experiment, cells: list[Cell], place: dict[str, Any]) -> bool:
    """Runs one table as a Hydra multirun. `place` says where its results go, and what becomes of those there."""
    request.hydra.folder = seen_by_hydra(request.hydra, place["out"])
    sweep, here = Sweep(request.configs, cells, request.hydra), {cell.source.layout for cell in cells}
    missing = [layout for layout in experiment.datasets if experiment.by_dataset and layout not in here]
    pattern = [cell.axes for cell in cells if cell.source.name == cells[0].source.name]
    tabulate = partial(
        run_grid,
        name,
        experiment,
        **place,
        departures=partial(_departures, request, experiment),
        absent=[Result({**axes, "data": layout}, None, "not run", layout) for layout in missing for axes in pattern],
        notes=[*(_missing_note([layout]) for layout in missing), *overruled(request, experiment)],
    )
    return run_app(train, Command(request, sweep, tabulate=tabulate, **place))


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="TABLE")
    add_overrides(parser)
    add_data(parser)
    add_out(parser)
    add_fresh(parser)
    add_hydra_flags(parser)


def _list_tables(config_dir: Path | None) -> None:
    tables = select("all", Configs(config_dir).config_dir)
    rows = [[name, table.title, ", ".join(table.datasets)] for name, table in tables.items()]
    caption = "Run one with `bustle reproduce aim/table2`, a paper with `bustle reproduce cnn3d`, or `all`."
    TextTable("Tables", ["name", "what it shows", "its data"], rows, 3, caption).show()


def _chosen_tables(arguments: Namespace) -> dict[str, Experiment]:
    """The tables that the command names. An override that chooses among one table's variants is used up."""
    configs = Configs(arguments.config_dir)
    tables, files = select(arguments.table, configs.config_dir), catalogue(configs.config_dir)
    for name in (name for name in tables if is_users_own(files[name])):
        with at(files[name]):
            check(tables[name], configs)
    if arguments.table in tables:
        tables[arguments.table], arguments.overrides = narrowed(tables[arguments.table], arguments.overrides)
    return tables


def main(arguments: Namespace) -> bool:
    if arguments.table is None:
        _list_tables(arguments.config_dir)
        return True
    tables = _chosen_tables(arguments)
    request, files = app_request(arguments, multirun=True), catalogue(arguments.config_dir)
    if request.hydra.searches:
        raise BustleError("A table is a grid. To search, use `bustle train -m hydra/sweeper=optuna`.")
    one, first = arguments.table in tables, next(iter(tables))

    def blamed(name: str) -> AbstractContextManager[None]:
        return blaming(files[name], tables[name], request.choices) if is_users_own(files[name]) else nullcontext()

    def cells(name: str, sources: list[Source]) -> list[Cell]:
        return cells_of(request, tables[name], sources, users_own=is_users_own(files[name]))

    def first_cells() -> list[Cell]:
        with blamed(first):
            return cells(first, _sources(request, tables[first], asked_by_name=True))

    chosen = chosen_folder(request.hydra, arguments.out, lambda: first_cells()[0])
    if only_shows(arguments):
        if not one:
            raise BustleError(f"--cfg and --info take one table, such as {first}.")
        return show(train, request, arguments, first_cells(), chosen)
    root, how = chosen or request.home(), {"fresh": arguments.fresh, "dry_run": arguments.dry_run}
    if _is_debugging(request):
        root, chosen, how["fresh"] = root / DEBUG, None, True
    index = root / ("" if arguments.table == "all" else arguments.table) / "index.html"
    if not one:
        require_free(index)
    entries = []
    for name, experiment in tables.items():
        out = root if one and chosen else root / name
        if not (sources := _sources(request, experiment, asked_by_name=one)):
            entries.append(Entry(name, experiment, "skipped", _missing_note(experiment.datasets)))
            continue
        say(f"{name}: {experiment.title}")
        try:
            with blamed(name):
                done = _run_table(request, name, experiment, cells(name, sources), {"out": out, "shared": root, **how})
        except BustleError as error:
            if one:
                raise
            entries.append(Entry(name, experiment, "failed", str(error)))
            continue
        lacking = [layout for layout in experiment.datasets if layout not in {source.layout for source in sources}]
        details = _missing_note(lacking) if request.paths else ""
        entries.append(Entry(name, experiment, "done" if done else "cells failed", details, out))
    if arguments.dry_run:
        for entry in (entry for entry in entries if entry.outcome != "done"):
            say(f"{entry.name}: {entry.outcome}. {entry.details}")
    elif not one:
        write_index(index, entries)
        rows = [[e.name, e.outcome, f"{e.folder / PAGE if e.folder else ''} {e.details}".strip()] for e in entries]
        title = "Tables" if request.paths else "Tables (simulated footage)"
        TextTable(title, ["name", "outcome", "details"], rows, 3).show()
        print(f"Index: {index}")
    return all(entry.outcome in {"done", "skipped"} for entry in entries)
