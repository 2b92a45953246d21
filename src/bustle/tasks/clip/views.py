"""Scoring cached clips from several views each."""

from collections.abc import Iterator, Sequence

import torch

from bustle.data.cache.ingest import Clip
from bustle.data.datasets import CachedClips
from bustle.data.view_batches import CountedViews, batches_of, views_of
from bustle.data.views import Views
from bustle.support.progress import track
from bustle.training.classifier import Classifier, Scored


def score_views(classifier: Classifier, clips: Sequence[Clip], views: Views, device: str, batch: int) -> Scored:
    """Each clip's mean over its views."""
    spec, sources = classifier.model_spec, [clip.source for clip in clips]
    labels = [spec.classes.index(clip.sample.label) for clip in clips]
    spec.fill_cache(clips, device)
    each = views_of(CachedClips(sources, labels, spec.clip, spec.modality), views, device)
    with track(f"Scoring {views} views", len(clips)) as advance:

        def counted() -> Iterator[CountedViews]:
            for own in each:
                yield own
                advance()

        return classifier.score_views(batches_of(counted(), batch), torch.tensor(labels), device)
