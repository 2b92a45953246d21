"""Thumbnails and overlays. Each is a few moments of a clip side by side, in one WebP picture."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from bustle.data.cache import frame_codec
from bustle.data.cache.entries import is_cached, open_entry
from bustle.data.cache.ingest import Clip
from bustle.data.cache.thumbnails import SIDE, thumbnails_of
from bustle.data.datasets import window_of
from bustle.data.preprocessing import Preprocessing
from bustle.data.splits.clips import Split
from bustle.tasks.clip.gallery import MISTAKES
from bustle.tasks.clip.gallery.activation import encoder_heat, network_heat
from bustle.training.fit import Fitted

Strip = dict[str, Any]
_MOMENTS, _MOST_MOMENTS = 4, 1600  # Of one clip, and of all thumbnails together.
_THUMBNAIL_SIDE, _OVERLAY_SIDE, _HEAT_SIDE = 112, 192, 48
_HEAT_COLOURS = np.array([(255, 40, 90, 0), (255, 40, 70, 95), (255, 130, 0, 150), (255, 235, 60, 175)])


def _spread(length: int, count: int) -> np.ndarray:
    count = min(count, length)
    return ((np.arange(count) + 0.5) * length / count).astype(int)


def _webp(frames: np.ndarray, side: int, quality: int) -> str:
    strip, side = Image.fromarray(np.hstack(list(frames))), min(side, frames.shape[1])
    strip = strip.resize((side * len(frames), side), Image.Resampling.HAMMING)
    strip.save(buffer := io.BytesIO(), "WEBP", quality=quality, method=1)
    return base64.b64encode(buffer.getvalue()).decode()


def _strip(clip: Clip, frames: np.ndarray, side: int, quality: int, form: Preprocessing | None = None) -> Strip:
    """The cache squeezes frames: as `form` says, or to a square. `aspect` lets a page undo that."""
    _, _, width, height = clip.sample.box_xywh or (0, 0, 1, 1)
    aspect = width * clip.length.width / (height * clip.length.height)
    if form:
        rows, columns = form.frame_shape((clip.length.height, clip.length.width), clip.sample.box_xywh)
        aspect *= rows / columns
    return {"moments": len(frames), "aspect": round(aspect, 3), "webp": _webp(frames, side, quality)}


def _cached_frames(clip: Clip, form: Preprocessing, choose: Callable[[int], np.ndarray]) -> np.ndarray:
    """`choose` turns the clip's length into an array of frame indices."""
    with open_entry(form.frames_entry(clip.source)) as entry:
        wanted = choose(len(entry))
        frames = np.empty((*wanted.shape, form.size, form.size, 3), np.uint8)
        for position, index in np.ndenumerate(wanted):
            frame_codec.decode_centre_into(frames[position], entry[index])
    return frames


def thumbnails(split: Split, folds: Sequence[Fitted]) -> dict[str, Strip]:
    """By each test clip's content hash. The more clips there are, the fewer and smaller their moments."""
    clips = [split.clips[index] for fold in range(len(folds)) for index in split.members(fold, "test")]
    form, moments = folds[0].classifier.model_spec.clip, int(np.clip(_MOST_MOMENTS // len(clips), 1, _MOMENTS))

    side = _THUMBNAIL_SIDE if len(clips) <= _MOST_MOMENTS else SIDE

    def strip(clip: Clip) -> Strip:
        if min(form.size, side) > SIDE and is_cached(form.frames_entry(clip.source)):
            return _strip(clip, _cached_frames(clip, form, lambda length: _spread(length, moments)), side, 55, form)
        sketched = thumbnails_of(clip.source)
        return _strip(clip, sketched[_spread(len(sketched), moments)], side, 55)

    return {clip.source: strip(clip) for clip in clips}


def _coloured(heat: np.ndarray) -> np.ndarray:
    """(moments, h, w) -> RGBA. One scale for all moments, so that they can be compared."""
    size = (_HEAT_SIDE, _HEAT_SIDE)
    smooth = np.stack([np.asarray(Image.fromarray(one).resize(size, Image.Resampling.BICUBIC)) for one in heat])
    levels = smooth / max(smooth.max(), 1e-12)
    stops = np.linspace(0.15, 1, len(_HEAT_COLOURS))
    return np.stack([np.interp(levels, stops, channel) for channel in _HEAT_COLOURS.T], -1).astype(np.uint8)


def _explained(fold: Fitted, clip: Clip, encoder: Any, classes: tuple[int, int]) -> Strip:
    model_spec, network = fold.classifier.model_spec, fold.classifier.network
    if encoder:
        frames = _cached_frames(clip, model_spec.clip, encoder.frames_wanted)
        heat = encoder_heat(encoder, network, frames, *classes)
        frames = frames[:, frames.shape[1] // 2] if frames.ndim == 5 else frames  # The middle of each snippet.
    else:
        window, _ = model_spec.dataset([clip], [0]).__getitems__([(0, None)])
        heat = network_heat(network, model_spec.to_input()(window.to(fold.machine.device)), *classes)
        with open_entry(model_spec.clip.frames_entry(clip.source)) as entry:
            frames = window_of(entry, model_spec.clip, "rgb")
    frames = frames[_spread(len(frames), _MOMENTS)]
    strip = _strip(clip, frames, _OVERLAY_SIDE, 65, model_spec.clip)
    if heat is None:
        return strip
    # Each moment shown stands for its part of the clip, so evidence between two of them is not lost.
    if len(heat) < len(frames):
        heat = heat[np.arange(len(frames)) * len(heat) // len(frames)]
    parts = np.stack([part.mean(0) for part in np.array_split(heat, len(frames))])
    return strip | {"heat": _webp(_coloured(parts), _HEAT_SIDE, 80)}


def overlays(split: Split, folds: Sequence[Fitted]) -> dict[str, Strip]:
    """The most confident mistakes by id, each explained by the network of the fold that tested it."""
    model_spec = folds[0].classifier.model_spec
    if model_spec.in_bags:  # Its crops are cut on the fly, and never cached.
        return {}
    mistakes = [
        (float(scores.max()), fold, split.clips[index], (int(scores.argmax()), label))
        for number, fold in enumerate(folds)
        for index, scores, label in zip(
            split.members(number, "test"), fold.test.scores, fold.test.labels.tolist(), strict=True
        )
        if scores.argmax() != label
    ]
    encoder = cache(lambda: model_spec.encoder.load(folds[0].machine.device) if model_spec.encoder else None)
    worst = sorted(mistakes, key=lambda mistake: -mistake[0])[:MISTAKES]
    return {clip.sample.id: _explained(fold, clip, encoder(), classes) for _, fold, clip, classes in worst}
