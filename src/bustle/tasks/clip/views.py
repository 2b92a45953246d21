"""Scoring cached clips from several views each."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch

from bustle.data.cache.ingest import Clip
from bustle.data.cache.view_features import Encode, view_features
from bustle.data.datasets import CachedClips
from bustle.data.transforms import ToNetworkInput
from bustle.data.view_batches import CountedViews, batches_of, views_of
from bustle.data.views import Views
from bustle.support.progress import track
from bustle.training.classifier import Classifier, Scored
from bustle.training.model_spec import ModelSpec


def _frozen_network(spec: ModelSpec, device: str) -> Encode:
    """Of `freeze=true`, for windows that are cropped already."""
    assert spec.encoder
    encoder: Any = spec.encoder.load(device)
    to_input = ToNetworkInput("rgb", spec.clip.mean_and_std)
    return lambda window: encoder.network(to_input(window[None].to(device))).flatten(1).cpu()


def score_views(classifier: Classifier, clips: Sequence[Clip], views: Views, device: str, batch: int) -> Scored:
    """Each clip's mean over its views."""
    spec, sources = classifier.model_spec, [clip.source for clip in clips]
    labels = [spec.classes.index(clip.sample.label) for clip in clips]
    if spec.encoder:
        each = view_features(sources, spec.clip, views, spec.encoder.key(), partial(_frozen_network, spec, device))
    else:
        spec.fill_cache(clips, device)
        each = views_of(CachedClips(sources, labels, spec.clip, spec.modality), views, device)
    with track(f"Scoring {views} views", len(clips)) as advance:

        def counted() -> Iterator[CountedViews]:
            for own in each:
                yield own
                advance()

        return classifier.score_views(batches_of(counted(), batch), torch.tensor(labels), device)
