"""`bustle label`."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bustle.cli.arguments import absolute_path, positive
from bustle.data.adapters.folder import videos_in
from bustle.data.manifest import ABNORMAL, NORMAL, recording
from bustle.data.recordings import unreadable_among
from bustle.evaluation.ten_seconds import SHARE
from bustle.support.errors import BustleError
from bustle.support.parallel import one_torch_thread
from bustle.support.progress import say, track
from bustle.support.sheets import write_rows
from bustle.tasks.anomaly import course
from bustle.tasks.anomaly.sampling import Sampling
from bustle.tasks.anomaly.settings import AnomalyTraining

_COLUMNS = ["path", "start", "end", "label", "departing_share", "labelled_by"]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=absolute_path, metavar="INPUT", help="videos, or folders of them")
    parser.add_argument(
        "--normal", type=absolute_path, metavar="PATH", help="normal footage from the same camera, or else:"
    )
    parser.add_argument("--circling", choices=["clockwise", "anticlockwise"], help="as seen on the screen")
    parser.add_argument(
        "--centre", nargs=2, type=float, default=[0.5, 0.5], metavar=("X", "Y"), help="in fractions of the frame"
    )
    parser.add_argument(
        "--share", type=positive, default=SHARE, help=f"of departing motion that is abnormal (default: {SHARE})"
    )
    parser.add_argument("--out", type=absolute_path, metavar="FILE")


def main(arguments: Namespace) -> bool:
    """False if some video could not be read."""
    if bool(arguments.normal) == bool(arguments.circling):
        raise BustleError("Give the crowd's course in one way: --normal PATH, or --circling anticlockwise.")
    if (out := arguments.out or Path("labels.csv").absolute()).exists():
        raise BustleError(f"{out} is there already, and may hold corrections. Choose another --out.")
    videos, normal = videos_in(arguments.inputs), videos_in([arguments.normal]) if arguments.normal else []
    causes = unreadable_among([*videos, *normal])
    for path, cause in causes.items():
        say(f"Left out {path}: {cause}.")
    videos, normal = ([path for path in paths if path not in causes] for paths in (videos, normal))
    if not videos or (arguments.normal and not normal):
        raise BustleError("No video is left to work on.")

    rows, learned = [], None
    with one_torch_thread(), track("Labelling", len(videos)) as advance:
        for path in videos:
            sampling = Sampling.suiting([recording("", one) for one in normal or [path]], AnomalyTraining())
            if normal:
                on_course = learned = course.learned(sampling, normal) if learned is None else learned
            else:
                on_course = course.circling(sampling, arguments.centre, clockwise=arguments.circling == "clockwise")
            for start, end, share in course.departing_shares(path, sampling, on_course):
                verdict = ABNORMAL if share > arguments.share else NORMAL
                cells = os.path.relpath(path, out.parent), start, round(end, 3), verdict, round(share, 3), "model"
                rows.append(dict(zip(_COLUMNS, cells, strict=True)))
            advance()
    write_rows(out, _COLUMNS, rows)
    print(
        f"{sum(row['label'] == ABNORMAL for row in rows)} of {len(rows)} pieces are abnormal, model-labelled. "
        f"Correct them in {out}.\nThen: bustle train model=fcnn --data {shlex.quote(str(out))}"
    )
    return not causes
