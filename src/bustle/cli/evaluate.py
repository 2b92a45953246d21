"""`bustle evaluate`."""

from argparse import ArgumentParser, Namespace

from bustle.cli.arguments import add_data, add_out, add_overrides, add_run
from bustle.runs.folder import RECORD, Run
from bustle.runs.store import RUN_ENTRIES, require_ours
from bustle.support.errors import BustleError
from bustle.support.progress import quiet_libraries


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add_overrides(parser)
    add_data(parser)
    add_out(parser)


def main(arguments: Namespace) -> bool:
    run = Run(arguments.run)
    if arguments.out == run.folder:
        raise BustleError("--out is the run's own folder. Choose another, or leave it out.")
    if arguments.out:
        require_ours(arguments.out, RECORD, RUN_ENTRIES)
    with quiet_libraries():  # Their imports warn, and take seconds that a mistyped path should not wait for.
        from bustle.cli.evaluation import evaluate_run

        evaluate_run(run, arguments)
    return True
