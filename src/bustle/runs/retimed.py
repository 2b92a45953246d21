"""Evaluating a run on new clips whose frame rate is not that of its own."""

from functools import cached_property
from pathlib import Path
from typing import Any

from bustle.data.cache.ingest import Clip
from bustle.data.preprocessing import Preprocessing
from bustle.data.rates import differ, learned_from_repeats, too_slow
from bustle.training.weights import Weights


def _model_fps(header: dict[str, Any]) -> float | None:
    """The rate to which new clips are brought. None for a model that takes them as it took its own."""
    if "clip" not in header or (form := Preprocessing.stored(header["clip"])).frames == 1:
        return None
    fps = form.fps or header["pace"]["fps"]
    return None if not form.interpolated and learned_from_repeats(fps, header["pace"]["fps"]) else fps


def refusal(weights: Weights, clip: Clip) -> str:
    """Why a new clip is too slow for the model; empty if it is not."""
    fps = _model_fps(weights.header)
    return too_slow(clip.length.frames / clip.length.seconds, fps) if fps else ""


def needs_retiming(weights: Weights, clip: Clip) -> bool:
    """Whether the run's stored preprocessing would show that clip's motion at a wrong speed."""
    if not (fps := _model_fps(weights.header)):
        return False
    form, rate = Preprocessing.stored(weights.header["clip"]), clip.length.frames / clip.length.seconds
    return (not form.interpolated and rate < fps) if form.fps else differ(rate, fps)


class RetimedWeights(Weights):
    """The same weights, with preprocessing that brings any clip to the rate at which they learned."""

    @cached_property
    def headers(self) -> dict[Path, dict[str, Any]]:
        stored = Weights(self.run, self.trusted_targets, self.fold).headers
        return {
            file: header | {"clip": header["clip"] | {"fps": _model_fps(header), "interpolated": True}}
            for file, header in stored.items()
        }
