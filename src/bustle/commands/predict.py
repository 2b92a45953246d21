"""`bustle predict`."""

import itertools
import math
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from bustle.data.adapters.folder import clips_in
from bustle.errors import BustleError, UnreadableVideo
from bustle.files import cache_root, images_in
from bustle.progress import say, track
from bustle.runs.config import Configs
from bustle.runs.folder import Run
from bustle.runs.sweep import quiet_libraries
from bustle.sheets import write_rows


def _videos(inputs: list[Path]) -> list[Path]:
    videos = []
    for path in inputs:
        if not path.exists():
            raise BustleError(f"{path}: there is no such folder or file.")
        if not (found := [path] if path.is_file() else list(clips_in(path)) or ([path] if images_in(path) else [])):
            raise BustleError(f"{path} holds no video.")
        videos += found
    return list(dict.fromkeys(videos))


def _unused(path: Path) -> Path:
    """`path`, or with a number added if that is taken."""
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def predict(arguments: Namespace) -> bool:
    """False if some video could not be read."""
    is_override = [word.lstrip("+").startswith(("detector=", "detector.")) for word in arguments.inputs]
    overrides = list(itertools.compress(arguments.inputs, is_override))
    run, configs = Run(arguments.run), Configs(arguments.config_dir)
    videos = _videos([Path(word).expanduser().absolute() for word in arguments.inputs if word not in overrides])
    out = arguments.out or _unused(Path("runs", "predictions").absolute())
    if (out / "events.csv").exists():
        raise BustleError(f"{out} already holds an events.csv. Choose another --out.")

    with quiet_libraries():
        from bustle.inference.events import COLUMNS
        from bustle.inference.predict import predict_video
        from bustle.runs.evaluate import load_classifiers
        from bustle.tasks.group.blueprint import GroupBlueprint
        from bustle.tasks.group.score import GroupScorer
        from bustle.tasks.machine import choose_device
        from bustle.video import estimate_length

        classifiers = [one for fold in load_classifiers(run, configs.trusted_targets()).values() for one in fold]
        if not isinstance(blueprint := classifiers[0].blueprint, GroupBlueprint):
            raise BustleError(f"predict takes a run of task=group. To score clips with {run.folder}, use evaluate.")
        configs.parse(overrides)
        people = replace(blueprint.people, detector=configs.recipe(["task=group", *overrides]).detector or {})
        detector = (people if overrides else blueprint.people).finder.detector
        for path in videos:
            detector.files(path)
        scorer, rows, unreadable = GroupScorer(classifiers, choose_device()), [], 0

        for path in videos:
            stamp = "Trained on simulated footage" if run.metrics["synthetic"] else ""
            stamp = "Simulated footage" if path.is_relative_to(cache_root() / "simulated") else stamp
            annotated = _unused(out / f"{path.stem}.annotated.mp4")
            try:
                frames, fps = estimate_length(path)
                spans = math.ceil(frames * (blueprint.clip.fps or fps) / fps / people.rules.span)
                with track(path.name, spans) as advance:
                    events = predict_video(scorer, detector, path, annotated, stamp=stamp, on_span=advance)
            except UnreadableVideo as error:
                say(f"Left out {error}.")
                unreadable += 1
                continue
            for event in events:
                figures = {name: round(getattr(event, name), 3) for name in ("start", "end", "confidence")}
                rows.append({"path": str(path), "label": event.label, "group": event.group, **figures})
            write_rows(out / "events.csv", COLUMNS, rows)
            say(f"{path}: {len(events)} event{'' if len(events) == 1 else 's'}, drawn in {annotated}")
    if unreadable < len(videos):
        print(
            f"Events: {out / 'events.csv'}"
            + (" (from a model trained on simulated footage)" if run.metrics["synthetic"] else "")
        )
    return not unreadable
