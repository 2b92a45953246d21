"""`bustle train`."""

from argparse import ArgumentParser, Namespace

from bustle.cli.arguments import add_data, add_fresh, add_out, add_overrides
from bustle.cli.grid import run_grid
from bustle.cli.request import Request
from bustle.report.figures.kinds import STANDARD
from bustle.report.loggers import write_logs
from bustle.report.run_report import publish, show_run
from bustle.report.table_folder import TABLE_RECORD
from bustle.runs.folder import RECORD, Run
from bustle.runs.store import RUN_ENTRIES, Store, exclusive, require_ours
from bustle.support.errors import BustleError
from bustle.sweep.experiment import Experiment
from bustle.sweep.runner import placed

_TAKEN = (*RUN_ENTRIES, TABLE_RECORD)
_SWEEP = Experiment(
    metrics=["accuracy", "balanced_accuracy", "f1"],
    figures=list(STANDARD),
)


def add_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination, as in loss=bce,focal")
    add_data(parser)
    add_out(parser)
    add_fresh(parser)


def main(arguments: Namespace) -> bool:
    request = Request(arguments)
    sweep = request.sweep(request.sources())
    if arguments.multirun:
        out = arguments.out or request.home() / "sweep"
        return run_grid("sweep", _SWEEP, sweep, out=out, shared=arguments.out or request.home(), fresh=arguments.fresh)
    if len(sweep.cells) > 1:
        raise BustleError(
            f"That is {len(sweep.cells)} runs, over {', '.join(sweep.cells[0].axes)}. Add -m to run them all."
        )
    if arguments.out:
        require_ours(arguments.out, RECORD, _TAKEN)
    (job,) = sweep.plan()
    out = (
        arguments.out
        or request.home() / f"{job.cell.recipe.task}-{request.choices.get('model', ['default'])[0]}-{job.identity[:8]}"
    )
    with exclusive(out):
        require_ours(out, RECORD, _TAKEN)  # Again, since another command may have come first.
        store = Store(out, arguments.out or request.home(), fresh=arguments.fresh)
        (outcome,) = sweep.run([placed(job, out, out, "")], store, publish)
    if not outcome.error:
        write_logs(Run(out), job.cell.recipe.logger)
        show_run(Run(out))
    return not outcome.error
