"""Running Bustle in other processes, and learning what they did."""

import multiprocessing
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import pytest

AWKWARD = "군중 a, [b] ${c} ${ 'd' 50%a::e"


def forked(words, log, before=lambda: None):
    """A command in a copy of this process, which spares it the seconds of importing. It prints to `log`."""

    def command():
        from bustle.cli import main

        sys.stdout = sys.stderr = log.open("w", buffering=1, encoding="utf-8")
        before()
        sys.exit(main([str(word) for word in words]))

    (process := multiprocessing.get_context("fork").Process(target=command)).start()
    return process


def exit_code(process):
    process.join(300)
    process.kill()
    return process.exitcode


@contextmanager
def spied_on(log):
    """Yields `heard(kind)`: the process and the subject of each such act, in the Pythons that start meanwhile."""

    def heard(kind):
        lines = [line.split("\t") for line in log.read_text(encoding="utf-8").splitlines()]
        return [(process, subject) for process, act, subject in lines if act == kind]

    log.touch()
    tests = Path(__file__).parent
    # Ray keeps a token in the home folder, and its sockets need a short path.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as home:
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, [tests / "spying", tests, *_python_path()])))
        places = {"SPY_LOG": log, "HOME": home, "RAY_TMPDIR": home, "MPLCONFIGDIR": matplotlib.get_cachedir()}
        for name, value in places.items():
            patch.setenv(name, str(value))
        patch.delenv("RAY_ADDRESS", raising=False)
        yield heard


def _python_path():
    return filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))


def names_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def contents_of(folder):
    return {name: (folder / name).read_bytes() for name in names_in(folder)}


def predictions_in(folder):
    return {file.parent.name: file.read_text(encoding="utf-8") for file in folder.glob("*/predictions.csv")}
