"""Training clips of 64×224×224 from the cache, beside decord and pytorchvideo's dataset; and the cache's size."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from bustle.bench.common import Row, Setting, one_core, peer, seconds
from bustle.data.cache import open_entry
from bustle.data.clip_format import ClipFormat
from bustle.data.flow_stage import fill_flow
from bustle.data.ingest import Clip, Ingest
from bustle.data.loading import CachedClips, ClipDataModule
from bustle.data.manifest import Manifest, Sample
from bustle.data.transforms import ToNetworkInput

_CLIPS, _CROWD11_FRAMES = 16, 620_000
_FORM = ClipFormat(size=256, frames=64, crop=224)
Epoch = Callable[[], object]


def _ours(clips: Sequence[Clip], modality: str, *, normalised: bool) -> Epoch:
    dataset = CachedClips([clip.source for clip in clips], [0] * len(clips), _FORM, modality)
    loader = ClipDataModule({"train": dataset}, batch=1, step_batch=1, seed=0, workers=0).train_dataloader()
    to_input = ToNetworkInput(modality)
    return lambda: [(to_input(batch) if normalised else batch).shape for batch, _ in loader]


def _decord(paths: Sequence[Path]) -> Epoch:
    """It resizes as it decodes, as its documentation advises, and stops at uint8."""
    decord, rng = peer("decord"), np.random.default_rng(0)

    def clip(path: Path) -> np.ndarray:
        reader = decord.VideoReader(str(path), width=256, height=256, num_threads=1)
        start, top, left = rng.integers([max(len(reader) - 63, 1), 33, 33])
        frames = reader.get_batch((start + np.arange(64)) % len(reader)).asnumpy()
        return np.ascontiguousarray(frames[:, top : top + 224, left : left + 224])

    return lambda: [clip(path).shape for path in paths]


def _pytorchvideo(clips: Sequence[Clip]) -> Epoch:
    """The training pipeline of its tutorial."""
    from pytorchvideo import transforms
    from pytorchvideo.data import LabeledVideoDataset, make_clip_sampler
    from torchvision.transforms import Compose, RandomCrop, RandomHorizontalFlip

    steps = [
        transforms.UniformTemporalSubsample(64),
        transforms.Div255(),
        transforms.Normalize([0.45] * 3, [0.225] * 3),
        transforms.ShortSideScale(256),
        RandomCrop(224),
        RandomHorizontalFlip(),
    ]

    def dataset(clip: Clip) -> LabeledVideoDataset:
        return LabeledVideoDataset(
            [(str(clip.sample.path), {"label": 0})],
            make_clip_sampler("random", 64 * clip.length.seconds / clip.length.frames),
            transform=transforms.ApplyTransformToKey("video", Compose(steps)),
            decode_audio=False,
        )

    return lambda: [item["video"].shape for item in itertools.chain.from_iterable(map(dataset, clips))]


def _gigabytes_for_crowd11(entries: Iterator[Path]) -> np.ndarray:
    """If all of Crowd-11 were like each clip."""
    sizes = []
    for path in entries:
        with open_entry(path) as entry:
            sizes.append(path.stat().st_size / len(entry) * _CROWD11_FRAMES / 1e9)
    return np.array(sizes)


def run(setting: Setting) -> Iterator[Row]:
    paths = setting.videos(_CLIPS, 64)
    _, clips = Ingest(Manifest("bench", [Sample(str(path), path, "") for path in paths], [""]), [_FORM]).run()
    fill_flow([clip.source for clip in clips], _FORM)

    with one_core():
        plain, normalised, flow = (
            len(clips) / seconds(_ours(clips, modality, normalised=normalise), 7)
            for modality, normalise in (("rgb", False), ("rgb", True), ("flow", False))
        )
        decord = len(clips) / seconds(_decord([clip.sample.path for clip in clips]))
        pytorchvideo = len(clips) / seconds(_pytorchvideo(clips), 1)
    for what, ours, name, theirs, target in (
        ("uint8", plain, "decord", decord, 3),
        ("normalised float32", normalised, "pytorchvideo", pytorchvideo, 30),
    ):
        yield Row(
            f"64×224×224 RGB training clips as {what}: {len(clips)} clips, 1 thread",
            f"{ours:.0f} clips/s",
            f"{name} {theirs:.1f} clips/s",
            f"{ours / theirs:.1f}× (target {target}×)",
            ours / theirs >= target,
        )
    yield Row("64×224×224 flow training clips, 1 thread", f"{flow:.0f} clips/s")

    rgb, motion = (
        _gigabytes_for_crowd11(entry(clip.source) for clip in clips) for entry in (_FORM.frames_entry, _FORM.flow_entry)
    )
    worst = float((rgb + motion).max())
    yield Row(
        "Cache for Crowd-11's 620,000 frames, RGB + flow",
        f"{rgb.mean():.0f} + {motion.mean():.0f} GB",
        "",
        f"{worst:.0f} GB if all were like the largest clip (target 100)",
        worst <= 100,
    )
