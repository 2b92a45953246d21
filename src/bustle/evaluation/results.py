"""What a training or an evaluation has found, before it is written into a run folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bustle.data.manifest import Manifest
from bustle.data.splits.clips import Split


@dataclass
class RunResults:
    """A split's test scores, with further metrics and facts."""

    manifest: Manifest
    split: Split
    scores: np.ndarray  # A row for each test sample, fold after fold.
    metrics: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)  # What `run.json` should add.

    def show(self, exhibits: Mapping[str, list[dict[str, Any]]]) -> None:
        """List tables and charts for the run's report."""
        for kind, more in exhibits.items():
            self.record[kind] = [*self.record.get(kind, []), *more]
