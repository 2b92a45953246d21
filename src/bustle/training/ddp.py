"""The processes of a DDP training, one for each device.

Lightning would start them by running the whole command again, and so the whole sweep. These get one fold's work and
nothing else. They end when the process that started them does, however it ends.
"""

import os
import pickle
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import cast

from bustle.support.errors import BustleError, explained
from bustle.support.progress import quiet_libraries

Tell = Callable[..., None]  # Is given plain values, and passes them from the first process to the one that started it.
Work = Callable[[int, Tell], None]  # Is given its rank.


def _start(rank: int, stack: ExitStack) -> tuple[Connection, subprocess.Popen[bytes]]:
    ours, theirs = Pipe()
    loopback = socket.if_indextoname(1)
    settings = {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback, "TORCH_CPP_LOG_LEVEL": "ERROR"}
    # With LOCAL_RANK, Lightning starts no processes itself.
    settings |= os.environ | {"LOCAL_RANK": str(rank), "NODE_RANK": "0"}
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
            env=settings,
            pass_fds=[theirs.fileno()],
            process_group=0,  # Ctrl-C is for the command, which then ends them.
        )
    stack.callback(process.wait)
    stack.callback(process.kill)
    return stack.enter_context(ours), process


def run_ranks(work: Work, count: int, tell: Tell) -> None:
    """Do the work in `count` processes. If one fails the others are ended, since they would wait for it."""
    with ExitStack() as stack:
        running = dict(_start(rank, stack) for rank in range(count))
        parcel = pickle.dumps(work)
        for line in running:
            with suppress(ConnectionError):  # It is dead, which shows below.
                line.send(sys.path)  # It includes the folder of a user's own model.
                line.send_bytes(parcel)
        while running:
            for line in cast(list[Connection], wait(running)):
                try:
                    failure, news = line.recv()
                except (EOFError, ConnectionError):
                    if code := running.pop(line).wait():
                        raise BustleError(f"One of the {count} training processes died, with code {code}.") from None
                    continue
                if failure:
                    message, trace = failure
                    raise BustleError(message) from RuntimeError(trace)
                tell(*news)


def _end_with_parent(line: Connection) -> None:
    with suppress(EOFError, OSError):
        line.recv()
    os._exit(1)


def _serve(line: Connection) -> None:
    sys.path[:], parcel, rank = line.recv(), line.recv_bytes(), int(os.environ["LOCAL_RANK"])
    threading.Thread(target=_end_with_parent, args=[line], daemon=True).start()
    try:
        with quiet_libraries():
            pickle.loads(parcel)(rank, lambda *news: line.send((None, news)) if rank == 0 else None)
    except Exception as error:
        line.send(((explained(error), traceback.format_exc()), ()))
        threading.Event().wait()  # Leaving would make the others fail too, and perhaps be heard first.


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
