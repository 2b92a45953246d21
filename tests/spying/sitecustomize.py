"""On PYTHONPATH, this makes every Python process note the files that it finishes, and refuse to leave the machine."""

import os
import sys

LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1", "localhost", "", None, os.uname().nodename}


def note(*words):
    with open(os.environ["SPY_LOG"], "a", encoding="utf-8") as log:  # noqa: PTH123
        print(os.getpid(), *words, sep="\t", file=log)


def hear(event, arguments):
    if event == "os.rename":
        note("wrote", arguments[1])
    elif event in {"socket.connect", "socket.sendto", "socket.getaddrinfo"}:
        address = arguments if event == "socket.getaddrinfo" else arguments[1]
        if isinstance(address, tuple) and address[0] not in LOOPBACK:
            note("called", address[0])
            raise OSError("this test stays on its own machine")


sys.addaudithook(hear)
