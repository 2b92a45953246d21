"""`bustle train` and `bustle prepare`."""

from argparse import Namespace

from bustle.commands.grid import run_grid
from bustle.commands.request import Request
from bustle.errors import BustleError
from bustle.files import cache_root
from bustle.report.figures import STANDARD
from bustle.report.loggers import write_logs
from bustle.report.run_report import publish, show_run
from bustle.report.table_folder import TABLE_RECORD
from bustle.runs.experiment import Experiment
from bustle.runs.folder import RECORD, Run
from bustle.runs.store import RUN_ENTRIES, Store, exclusive, require_ours
from bustle.runs.sweep import placed

_TAKEN = (*RUN_ENTRIES, TABLE_RECORD)
_SWEEP = Experiment(
    metrics=["accuracy", "balanced_accuracy", "f1"],
    figures=list(STANDARD),
)


def train(arguments: Namespace) -> bool:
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


def prepare(arguments: Namespace) -> bool:
    request = Request(arguments)
    sweep = request.sweep(request.sources())
    jobs = sweep.plan()
    sweep.fill_cache([stream for job in jobs for stream in job.streams or [job]])
    for manifest in {job.manifest.name: job.manifest for job in jobs}.values():
        simulated = "simulated " if manifest.synthetic else ""
        print(f"{manifest.name}: {len(manifest.samples):,} {simulated}clips are cached in {cache_root()}.")
    return True
