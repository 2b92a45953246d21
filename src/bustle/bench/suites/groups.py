"""Video to events: the default recipe beside a plain loop over every frame with the paper's classifier."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from bustle.bench.common import Row, Setting, peer
from bustle.evaluation.events import AlarmRule
from bustle.evaluation.scoring import ScoringOptions
from bustle.inference.predict import Summary
from bustle.people.spans import Follower
from bustle.people.yolo import Yolo
from bustle.report.loggers import live_loggers
from bustle.runs.folder import Run
from bustle.runs.store import Store, exclusive
from bustle.support.errors import BustleError
from bustle.support.files import cache_root
from bustle.support.parallel import cores, one_torch_thread
from bustle.sweep.cell import Publisher
from bustle.sweep.folders import placed
from bustle.sweep.grid import expand
from bustle.sweep.runner import Sweep
from bustle.sweep.sources import Finder
from bustle.tasks.group.scorer import GroupScorer, clip_label, vote
from bustle.tasks.group.task import GroupTask
from bustle.training.hardware import choose_device
from bustle.training.weights import Weights
from bustle.video import decode

_FOLDS, _MOST_CLIPS = 5, 60


def plain_loop(scorer: GroupScorer, yolo: Yolo, path: Path) -> int:
    """OpenCV reads, the detector sees every frame, and each group costs one eager call. Gives the clip's label."""
    cv2, model_spec = peer("cv2"), scorer.model_spec
    assert scorer.encoder
    capture, follower, index = cv2.VideoCapture(str(path)), Follower(model_spec.people.rules), 0
    votes = defaultdict(list)
    while (bgr := capture.read()[1]) is not None:
        rgb, shape = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), bgr.shape[:2]
        found = yolo.in_image(cv2.resize(rgb, yolo.fitted(shape)[::-1]), shape)
        for name, group in follower.update(found, shape).items():
            left, top, right, bottom = group.box_xyxy.round().astype(int)
            crop = cv2.resize(rgb[top:bottom, left:right], (model_spec.clip.size,) * 2)
            with torch.inference_mode():
                features = scorer.encoder(torch.from_numpy(crop[None]))
            votes[name, index // model_spec.people.rules.span].append(scorer.scores({"rgb": features[None]})[0])
        index += 1
    span = model_spec.people.rules.span
    return clip_label((vote(np.stack(own), scorer.bystander, span) for own in votes.values()), scorer.bystander)


def _trained(setting: Setting, model: str, folds: int) -> Run:
    configs, finder = setting.configs, Finder(setting.configs, setting.paths)
    source, *others = finder.detected()
    if others or not setting.paths:
        raise BustleError("The groups benchmark takes one --data, of labelled clips.")
    wanted = ["task=group", f"model={model}", f"folds={folds}", "wandb.mode=disabled", *setting.overrides]
    sweep = Sweep(configs, expand(configs, configs.parse(wanted), [source], []))
    (job,) = sweep.plan()
    unpublished = Publisher(live_loggers, lambda run: None)
    with exclusive(out := cache_root() / "bench" / job.identity):
        (outcome,) = sweep.run([placed(job, out, out, "")], Store(out, out, fresh=False), unpublished)
    if outcome.error:
        raise BustleError(outcome.error)
    return Run(out)


def _accuracy(labels: Sequence[str], rows: Sequence[dict[str, str]]) -> float:
    return float(np.mean([label == row["label"] for label, row in zip(labels, rows, strict=True)]))


def run(setting: Setting) -> Iterator[Row]:
    paper, default = _trained(setting, "glbrf", 1), _trained(setting, "default", _FOLDS)
    trusted, device = setting.configs.trusted_targets(), choose_device()
    # Clips that neither has trained on: of the paper model's test scenes, each through the fold that tested it.
    unseen = {row["scene"] for row in paper.rows("split") if row["split"] == "test"}
    rows = [row for row in default.rows("split") if row["scene"] in unseen]
    rows = [rows[index] for index in np.unique(np.linspace(0, len(rows) - 1, _MOST_CLIPS).astype(int))]
    task, weights = GroupTask("group"), Weights(default.folder, trusted)
    plain = GroupScorer(task.classifiers(Weights(paper.folder, trusted)), device)
    folds = {fold: task.scorer(replace(weights, fold=fold), device) for fold in weights.folds}
    if not isinstance(ours := plain.model_spec.people.finder.detector, Yolo):
        raise BustleError("The groups benchmark needs detector=yolo.")
    theirs = Yolo(str(ours.path), threads=cores())

    def by_bustle(row: dict[str, str]) -> str:
        summary = Summary(scorer := folds[int(row["fold"])], AlarmRule())
        with one_torch_thread():
            for interval in scorer.score_clip(decode(row["path"]), ScoringOptions()):
                summary.add(interval)
        return summary.finish().label

    def by_loop(row: dict[str, str]) -> str:
        return paper.classes[plain_loop(plain, theirs, Path(row["path"]))]

    results = []
    for label in (by_bustle, by_loop):
        label(rows[0])
        start = time.perf_counter()
        results.append((_accuracy([label(row) for row in rows], rows), time.perf_counter() - start))
    (accuracy, taken), (plain_accuracy, plain_taken) = results
    frames = sum(int(row["end"]) - int(row["start"]) for row in rows)
    yield Row(
        f"Video to events: {len(rows)} held-out clips, {cores()} threads",
        f"{frames / taken:.0f} frames/s",
        f"plain loop {frames / plain_taken:.1f} frames/s",
        f"{plain_taken / taken:.1f}× (target 3×)",
        plain_taken / taken >= 3,
    )
    gain = 100 * (accuracy - plain_accuracy)
    outcome = f"{gain:+.1f} points (target -1)"
    yield Row("Clip accuracy on them", f"{accuracy:.1%}", f"plain loop {plain_accuracy:.1%}", outcome, gain >= -1)
