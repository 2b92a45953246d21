import os
import sys

import pytest
from footage import moving_dataset
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Tests run two at a time, and PyTorch's threads slow each other badly on a busy machine.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUSTLE_CACHE", str(folder))
        yield folder


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """Read-only: two classes told apart by their motion, in ten named scenes."""
    return moving_dataset(tmp_path_factory.mktemp("data") / "footage")


@pytest.fixture
def bustle(capsys):
    """Runs a command in this process, checks its exit code, and returns all that it printed."""
    from bustle.cli import main

    def run(*words, code=0):
        returned = main([str(word) for word in words])
        printed = "".join(reversed(capsys.readouterr()))  # Messages come first, then results.
        assert returned == code, printed
        return printed

    return run
