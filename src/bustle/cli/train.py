"""`bustle train`: the Hydra app."""

from argparse import ArgumentParser, Namespace
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path

import hydra
from omegaconf import DictConfig

from bustle.cli.app import Command, called_by_hydra, only_shows, run_app, show
from bustle.cli.arguments import add_data, add_fresh, add_hydra_flags, add_out, add_overrides
from bustle.cli.dry_run import list_jobs
from bustle.cli.grid import run_grid
from bustle.cli.request import Request, app_request
from bustle.report.figures.kinds import STANDARD
from bustle.report.loggers import write_logs
from bustle.report.run_report import PUBLISHER, show_run
from bustle.report.table_folder import TABLE_RECORD
from bustle.runs.folder import RECORD, Run
from bustle.runs.store import DEBUG, RUN_ENTRIES, Store, exclusive, require_ours
from bustle.support.errors import BustleError
from bustle.sweep.config import plain
from bustle.sweep.experiment import Experiment
from bustle.sweep.folders import chosen_folder, placed, seen_by_hydra
from bustle.sweep.grid import Cell
from bustle.sweep.runner import Sweep
from bustle.tasks.lookup import recipe_from

_TAKEN = (*RUN_ENTRIES, TABLE_RECORD)
_SWEEP = Experiment(metrics=["accuracy", "top5_accuracy", "balanced_accuracy", "f1"], figures=list(STANDARD))


@hydra.main(config_name="config", version_base="1.3")  # sweep/search_path.py finds conf/, and the user's --config-dir.
def train(config: DictConfig) -> None:
    """Trains and tests one run. For a multirun, Hydra calls a sweeper in hydra_plugins/bustle_sweepers.py instead."""
    with called_by_hydra() as command:
        with chdir(command.directory):  # Under hydra.job.chdir too, the config's paths start there.
            sweep, out, recipe = command.sweep, command.out, recipe_from(plain(config))
        (job,) = sweep.plan([replace(sweep.cells[0], recipe=recipe)])
        (outcome,) = sweep.run([placed(job, out, out, "")], Store(out, command.shared, fresh=command.fresh), PUBLISHER)
        if not outcome.error:
            write_logs(Run(out), recipe.logger)
            show_run(Run(out))
            command.succeeded = True


def _run_alone(request: Request, cell: Cell, chosen: Path | None, arguments: Namespace) -> bool:
    """Plans the run, which names its folder, and claims that folder before Hydra writes there."""
    if chosen:
        require_ours(chosen, RECORD, _TAKEN)
    shared = chosen or request.home()
    request.hydra.folder = seen_by_hydra(request.hydra, shared)
    (job,) = (sweep := Sweep(request.configs, [cell], request.hydra)).plan()
    model = dict(text.split("=", 1) for text in cell.overrides).get("model") or request.hydra.node.runtime.choices.model
    out = chosen or shared / f"{cell.recipe.task}-{model}-{job.identity[:8]}"
    if arguments.dry_run:
        return list_jobs([placed(job, out, out, "")], out, shared, fresh=arguments.fresh)
    with exclusive(out):
        require_ours(out, RECORD, _TAKEN)  # Again, since another command may have come first.
        Store(out, shared, fresh=arguments.fresh).claim(out, job.identity, job.ingredients)
        return run_app(train, Command(request, sweep, out, shared, arguments.fresh))


def add_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination, as in loss=bce,focal")
    add_data(parser)
    add_out(parser)
    add_fresh(parser)
    add_hydra_flags(parser)


def main(arguments: Namespace) -> bool:
    request = app_request(arguments, multirun=arguments.multirun)
    cells = request.cells(request.sources(), point=request.hydra.first_point)
    chosen = chosen_folder(request.hydra, arguments.out, lambda: cells[0])
    if any(cell.recipe.debug for cell in cells):
        chosen = (chosen or request.home()) / DEBUG / ("sweep" if request.hydra.multirun else "run")
        arguments.fresh = True
    if only_shows(arguments):
        return show(train, request, arguments, cells, chosen)
    if not request.hydra.multirun:
        if len(cells) > 1:
            raise BustleError(f"That is {len(cells)} runs, over {', '.join(cells[0].axes)}. Add -m to run them all.")
        return _run_alone(request, cells[0], chosen, arguments)
    out, shared = chosen or request.home() / ("search" if request.hydra.searches else "sweep"), chosen or request.home()
    request.hydra.folder = seen_by_hydra(request.hydra, out)
    place = {"out": out, "shared": shared, "fresh": arguments.fresh, "dry_run": arguments.dry_run}
    sweep, tabulate = Sweep(request.configs, cells, request.hydra), partial(run_grid, "sweep", _SWEEP, **place)
    return run_app(train, Command(request, sweep, tabulate=tabulate, **place))
