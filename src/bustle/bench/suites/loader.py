"""Training clips of 64×224×224 up to a normalised batch, from a cold and a warm page cache; and the cache's size."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from bustle.bench.common import Row, Setting, one_core
from bustle.bench.peers import loaders as other_loaders
from bustle.bench.peers.loaders import FORM
from bustle.bench.race import faster, timed
from bustle.data.cache.entries import open_entry
from bustle.data.cache.flow import fill_flow
from bustle.data.cache.ingest import Clip, Ingest
from bustle.data.datamodule import ClipDataModule
from bustle.data.datasets import CachedClips
from bustle.data.manifest import Manifest, Sample
from bustle.data.transforms import ToNetworkInput
from bustle.support.files import cache_root

_CLIPS, _BATCH, _EPOCHS, _CROWD11_FRAMES = 16, 4, 3, 620_000
Epoch = Callable[[], object]


def _ours(clips: Sequence[Clip], modality: str) -> Epoch:
    dataset = CachedClips([clip.source for clip in clips], [0] * len(clips), FORM, modality)
    loader = ClipDataModule({"train": dataset}, batch=_BATCH, step_batch=_BATCH, seed=0, workers=0).train_dataloader()
    to_input = ToNetworkInput(modality)
    return lambda: [to_input(batch).shape for batch, _ in loader]


def _forget(files: Iterable[Path]) -> None:
    """Drop them from the page cache, which keeps what is not yet on disk."""
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _seconds(epoch: Epoch, files: Sequence[Path]) -> dict[str, float]:
    """The median epoch, for each state of the page cache."""
    epoch()
    taken: dict[str, list[float]] = {"warm": []}
    for _ in range(_EPOCHS):
        if hasattr(os, "posix_fadvise"):
            _forget(files)
            taken.setdefault("cold", []).append(timed(epoch)[1])
        taken["warm"].append(timed(epoch)[1])
    return {state: float(np.median(own)) for state, own in taken.items()}


def _rows(clips: Sequence[Clip], modality: str, peers: Mapping[str, Epoch], files: Sequence[Path]) -> Iterator[Row]:
    entry = FORM.frames_entry if modality == "rgb" else FORM.flow_entry
    with one_core():
        ours = _seconds(_ours(clips, modality), [entry(clip.source) for clip in clips])
        theirs = {name: _seconds(epoch, files) for name, epoch in peers.items()}
    for state, taken in ours.items():
        what = f"{len(clips)} {modality} clips of 64×224×224 to normalised batches, {state} page cache, 1 thread"
        for rank, (other, name) in enumerate(sorted((own[state], name) for name, own in theirs.items())):
            yield faster(what, len(clips), "clips", taken, name, other, target=None if rank else 4)


def _gigabytes_for_crowd11(entries: Iterator[Path]) -> np.ndarray:
    """If all of Crowd-11 were like each clip."""
    sizes = []
    for path in entries:
        with open_entry(path) as entry:
            sizes.append(path.stat().st_size / len(entry) * _CROWD11_FRAMES / 1e9)
    return np.array(sizes)


def run(setting: Setting) -> Iterator[Row]:
    paths = setting.videos(_CLIPS, FORM.frames)
    _, clips = Ingest(Manifest("bench", [Sample(str(path), path, "") for path in paths], [""]), [FORM]).run()
    clips = clips[: len(clips) // _BATCH * _BATCH or None]  # Ours would drop a short last batch.
    fill_flow([clip.source for clip in clips], FORM)

    paths, readers = [clip.sample.path for clip in clips], {"decord": other_loaders.decord_clip}
    try:
        import torchcodec.decoders

        torchcodec.decoders.VideoDecoder(paths[0])
        readers["torchcodec"] = other_loaders.torchcodec_clip
    except (ImportError, OSError, RuntimeError):
        yield Row("torchcodec is left out: it is not installed, or finds no shared libraries of FFmpeg", "")
    peers = {name: other_loaders.epoch(reader, paths, _BATCH) for name, reader in readers.items()}
    yield from _rows(clips, "rgb", peers, paths)

    with tempfile.TemporaryDirectory(dir=cache_root()) as scratch:  # On the cache's own disk.
        folders = [other_loaders.flow_as_jpegs(clip.source, Path(scratch, str(n))) for n, clip in enumerate(clips)]
        jpegs = other_loaders.epoch(other_loaders.jpeg_flow_clip, folders, _BATCH)
        yield from _rows(clips, "flow", {"JPEG pairs": jpegs}, list(Path(scratch).rglob("*.jpg")))

    rgb, motion = (
        _gigabytes_for_crowd11(entry(clip.source) for clip in clips) for entry in (FORM.frames_entry, FORM.flow_entry)
    )
    worst = float((rgb + motion).max())
    yield Row(
        "Cache for Crowd-11's 620,000 frames, RGB + flow",
        f"{rgb.mean():.0f} + {motion.mean():.0f} GB",
        "",
        f"{worst:.0f} GB if all were like the largest clip (target 100)",
        worst <= 100,
    )
