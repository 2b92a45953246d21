"""The thread that reads a connection."""

import time
from types import SimpleNamespace

import pytest

from bustle.video._live.connection import Connection


@pytest.mark.parametrize(("seconds", "waited_for"), [(0.05, True), (30, False)])
def test_closing_waits_for_the_container_unless_it_hangs(seconds, waited_for):
    closed = []
    container = SimpleNamespace(streams=SimpleNamespace(video=[]), close=lambda: closed.append(time.sleep(seconds)))
    opener = SimpleNamespace(open=lambda: container, close=lambda: None, interrupt=lambda: None, fault=None)
    Connection(opener, lambda received: None).close()
    assert bool(closed) == waited_for
