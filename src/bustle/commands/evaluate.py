"""`bustle evaluate`."""

from argparse import Namespace

from bustle.errors import BustleError
from bustle.progress import quiet_libraries
from bustle.runs.folder import RECORD, Run
from bustle.runs.store import RUN_ENTRIES, require_ours


def evaluate(arguments: Namespace) -> bool:
    run = Run(arguments.run)
    if arguments.out == run.folder:
        raise BustleError("--out is the run's own folder. Choose another, or leave it out.")
    if arguments.out:
        require_ours(arguments.out, RECORD, RUN_ENTRIES)
    with quiet_libraries():  # Their imports warn, and take seconds that a mistyped path should not wait for.
        from bustle.commands.evaluation import evaluate_run

        evaluate_run(run, arguments)
    return True
