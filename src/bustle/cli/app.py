"""Running a `@hydra.main` app as one of Bustle's commands: any number of times in a process, with its exit codes."""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import env_override
from hydra.types import HydraContext

from bustle.cli.request import Request
from bustle.support.errors import BustleError
from bustle.support.files import cache_root
from bustle.sweep.folders import keeping_hydra_config, seen_by_hydra
from bustle.sweep.grid import Cell
from bustle.sweep.runner import Sweep
from bustle.sweep.search_path import fits_in_config, own_hydra, where_hydra_can_compose

App = Callable[[], None]


@dataclass
class Command:
    """What Hydra's task function and sweepers need beside the config, and what they report back."""

    request: Request
    sweep: Sweep
    out: Path
    shared: Path  # Finished runs anywhere under it are reused.
    fresh: bool = False
    dry_run: bool = False
    tabulate: Callable[[Sweep], bool] = bool  # Runs a grid into its table.
    succeeded: bool = False
    error: Exception | None = None
    argv: list[str] = field(default_factory=lambda: sys.argv)
    directory: Path = field(default_factory=Path.cwd)


_command: ContextVar[Command] = ContextVar("command")


@contextmanager
def called_by_hydra(context: HydraContext | None = None) -> Iterator[Command]:
    """Yields the command that started Hydra. An error is kept for it, since Hydra would print it with a traceback."""
    command = _command.get()
    sys.argv, hydra = command.argv, command.request.hydra
    if context:
        hydra.callbacks = context.callbacks
    stepped_out = not fits_in_config(command.directory) and (context or not hydra.node.job.chdir)
    try:
        with chdir(command.directory if stepped_out else Path.cwd()):
            yield command
    except Exception as error:
        command.error = error


@contextmanager
def _unchecked_help() -> Iterator[None]:
    """Python 3.14's argparse refuses a help text that is no string, and Hydra has one until 1.4."""
    ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    try:
        yield
    finally:
        del ArgumentParser._check_help  # type: ignore[attr-defined]


def _call(app: App, request: Request, words: Sequence[str]) -> None:
    """Hydra reads `sys.argv`, and configures logging and its own singletons for the rest of the process."""
    argv, root = sys.argv, logging.getLogger()
    handlers, level = list(root.handlers), root.level
    # Errors are raised and not printed, and a relative cache stays where it is under hydra.job.chdir.
    environment = {"HYDRA_FULL_ERROR": "1"}
    environment |= {"BUSTLE_CACHE": str(cache_root())} if "BUSTLE_CACHE" in os.environ else {}
    try:
        sys.argv = [argv[0], *words]
        with (
            own_hydra(request.configs.folders),
            keeping_hydra_config(),
            _unchecked_help(),
            env_override(environment),
            where_hydra_can_compose(),
            request.configs.explaining([]),
        ):
            app()
    finally:
        sys.argv = argv
        for handler in set(root.handlers) - set(handlers):
            handler.close()
        root.handlers, root.level = handlers, level


def _overrides(request: Request, cell: Cell, folder: Path | None) -> list[str]:
    """One cell's, so that Hydra's config has the command's defaults and any option of a swept model."""
    hydra = request.hydra
    words = request.configs.for_hydra(hydra.overrides_for(cell))
    if folder:
        place = QuotedString(str(seen_by_hydra(hydra, folder)), Quote.single).with_quotes()
        words.append(f"hydra.{'sweep' if hydra.multirun else 'run'}.dir={place}")
    return [*words, *(["hydra.mode=MULTIRUN"] if hydra.multirun else [])]


def run_app(app: App, command: Command) -> bool:
    """Runs the command as Hydra's run or multirun. True if no cell failed."""
    request = command.request
    swept = [f"{key}={','.join(values)}" for key, values in request.choices.items() if len(values) > 1]
    words = [*_overrides(request, command.sweep.cells[0], command.out), *swept, *request.hydra.space]
    token = _command.set(command)
    try:
        _call(app, request, [*words, "--multirun"] if request.hydra.multirun else words)
    finally:
        _command.reset(token)
    if command.error:
        raise command.error
    return command.succeeded


def only_shows(arguments: Namespace) -> bool:
    """Whether Hydra is asked to show something, and not to run."""
    if (arguments.package or arguments.resolve) and not arguments.cfg:
        raise BustleError("--package and --resolve go with --cfg.")
    return bool(arguments.cfg or arguments.info)


def show(app: App, request: Request, arguments: Namespace, cells: Sequence[Cell], out: Path | None) -> bool:
    """Hydra's `--cfg` or `--info`. For a sweep, `--cfg hydra` and `--info` show its first cell's."""
    if len(cells) > 1 and arguments.cfg in {"job", "all"}:
        varied = [axis for axis in cells[0].axes if len({cell.axes[axis] for cell in cells}) > 1]
        raise BustleError(f"--cfg {arguments.cfg} shows one run. Choose one value of {', '.join(varied)}.")
    words = [f"--{name}={value}" for name in ("cfg", "info", "package") if (value := getattr(arguments, name))]
    try:
        _call(app, request, [*_overrides(request, cells[0], out), *words, *["--resolve"] * arguments.resolve])
    except SystemExit as error:
        raise BustleError(f"--package {arguments.package}: the config has no value there.") from error
    return True
