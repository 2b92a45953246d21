"""`bustle predict`."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bustle.cli import streams
from bustle.cli.arguments import add_out, add_run
from bustle.data.adapters.folder import passed_over, videos_in
from bustle.support.addresses import is_stream
from bustle.support.errors import BustleError
from bustle.support.files import unused
from bustle.support.progress import quiet_libraries, say

_OVERRIDE = re.compile(r"\+*[a-z_]+(\.\w+)*=")
_USUAL_OUT = Path("runs", "predictions")


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="videos, folders, rtsp:// or http:// streams, camera:0; then overrides such as alarm.min_seconds=2",
    )
    parser.add_argument("--no-video", action="store_true", help="write no annotated copies of files")
    add_out(parser)
    streams.add_arguments(parser)


def main(arguments: Namespace) -> bool:
    """False if some video could not be read."""
    words = [re.sub(r"^(?=/dev/video\d+$)", "camera:", word) for word in arguments.inputs]
    addresses = list(dict.fromkeys(filter(is_stream, words)))
    overrides = [word for word in words if _OVERRIDE.match(word) and not Path(word).exists()]
    named = [Path(word).expanduser().absolute() for word in words if word not in {*addresses, *overrides}]
    videos = videos_in(named)
    if not videos and not addresses:
        raise BustleError("Name a video, a folder or a stream.")
    streams.check_options(arguments, addresses)
    others = passed_over([path for path in dict.fromkeys(named) if path.is_dir()], videos)

    with quiet_libraries():
        from bustle.inference.batch import Batch
        from bustle.inference.journal import require_no_results
        from bustle.inference.model import Model

        model = Model(arguments.run, *overrides, config_dir=arguments.config_dir)
        batch = Batch(model, videos, others, draw=not arguments.no_video)
        if addresses:
            require_no_results(out := arguments.out or unused(_USUAL_OUT.absolute()))
            model.check(Path("a stream"))
            readable = streams.watch(model, addresses, out, arguments, beside=batch.beside_streams)
        else:
            command = [*map(str, named), *overrides, str(arguments.config_dir)]
            out, readable = batch.alone(command, arguments.out or _USUAL_OUT.absolute(), or_next=not arguments.out)
    # With streams, the standard output holds JSON lines and nothing else.
    (say if addresses else print)(
        f"Events: {out / 'events.csv'}"
        + " (from a model trained on simulated footage)" * model.run.metrics["synthetic"]
    )
    return readable
