"""`bustle export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bustle.cli.arguments import absolute_path, add_data, add_run
from bustle.data.adapters.folder import videos_in
from bustle.data.adapters.synthetic import SyntheticStreet
from bustle.runs.folder import Run
from bustle.support.errors import BustleError
from bustle.support.files import cache_root, copy_file
from bustle.support.progress import quiet_libraries, say

_CHECKED = 8


def _to_check_on(run: Run, given: list[Path]) -> list[Path]:
    """The user's videos, or else the run's test videos, or else simulated ones."""
    tested = dict.fromkeys(Path(row["path"]) for row in run.rows("split") if row["split"] == "test")
    videos = videos_in(given) or [path for path in tested if path.exists()]
    videos = videos or [sample.path for sample in SyntheticStreet(scenes=1, takes=1).read().samples]
    return videos[:: -(-len(videos) // _CHECKED)]


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--out", type=absolute_path, metavar="FILE")
    add_data(parser)


def main(arguments: Namespace) -> bool:
    run = Run(arguments.run)
    out = arguments.out or run.folder / "model.onnx"
    detector = out.with_name(f"{out.stem}.detector.onnx")
    if taken := next((path for path in (out, detector) if path.exists()), None):
        raise BustleError(f"{taken} is there already. Remove it, or choose another --out.")
    videos = _to_check_on(run, arguments.data)
    with quiet_libraries():
        from bustle.inference.export import export as write
        from bustle.inference.model import Model
        from bustle.training.weights import DETECTOR_FILE

        say("Exporting. This can take a minute.")
        gap = write(Model(run.folder, "machine.device=cpu", config_dir=arguments.config_dir), out, videos)
    simulated = "simulated " if videos[0].is_relative_to(cache_root() / "simulated") else ""
    print(f"{out}: on {len(videos)} {simulated}clips, ONNX Runtime is within {gap:.0e} of PyTorch.")
    if (own := run.folder / "weights" / DETECTOR_FILE).exists():
        copy_file(own, detector)
        print(f"It scores one group. {detector} finds the people.")
    return True
