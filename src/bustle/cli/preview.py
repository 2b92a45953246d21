"""`bustle preview`."""

from argparse import ArgumentParser, Namespace

from bustle.cli.arguments import absolute_path, add_data, add_overrides
from bustle.cli.request import Request
from bustle.support.errors import BustleError, require_at_least
from bustle.support.progress import quiet_libraries
from bustle.sweep.plan import plan

_FPS = 8  # Slow enough to follow, whatever the model's own rate.


def add_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_data(parser)
    parser.add_argument("--batch", type=int, default=1, metavar="N", help="which one, counted through all epochs")
    parser.add_argument("--out", type=absolute_path, metavar="FILE", help="the MP4 file to write")


def main(arguments: Namespace) -> bool:
    require_at_least("--batch", arguments.batch, 1)
    if (out := arguments.out) and out.suffix.lower() != ".mp4":
        raise BustleError(f"--out names the video, so it ends in .mp4, unlike {out}.")
    if out and out.exists():
        raise BustleError(f"{out} is there already. Remove it, or choose another --out.")
    request = Request(arguments)
    cell, *others = request.cells(request.sources())
    if others:
        raise BustleError("preview shows one training. Give each override one value, and one dataset.")
    with quiet_libraries():
        from bustle import video
        from bustle.sweep.execute import check
        from bustle.tasks.clip.preview import frames_of
        from bustle.tasks.lookup import task_of

        if why := task_of(cell.recipe).why_no_preview(cell.recipe):
            raise BustleError(f"There is no batch of clips to show: {why}.")
        check(cell.recipe)
        (job,) = plan([cell], lambda cells, manifest: None)
        previews = [job.task.preview(own.training, arguments.batch - 1) for own in job.streams or [job]]
        out = out or request.home() / "previews" / f"{job.identity[:8]}-batch{arguments.batch}.mp4"
        video.write(out, frames_of(previews, "Simulated footage" * job.manifest.synthetic), fps=_FPS, crf=14)
    count, frames = previews[0].clips.shape[:2]
    print(f"{out}: batch {arguments.batch:,}, with {count} clips of {frames} frames.")
    return True
