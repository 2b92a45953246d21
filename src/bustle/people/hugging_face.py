"""Any object detector on Hugging Face that knows a `person`. Needs the `huggingface` extra."""

import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bustle.errors import BustleError
from bustle.people.detector import LEAST_CONFIDENCE, without_overlaps

if TYPE_CHECKING:
    from bustle.video import Frame


class HuggingFaceDetector:
    def __init__(self, name: str, person: str = "person") -> None:
        self._name, self._person, self._loading = name, person, threading.Lock()

    def files(self, video: Path) -> list[Path]:
        return sorted(Path(self._name).glob("*.safetensors"))

    @cached_property
    def _pipeline(self) -> Any:
        try:
            import transformers
        except ImportError as error:
            raise BustleError("detector=huggingface needs Bustle's `huggingface` extra.") from error
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        safely: dict[str, Any] = {"trust_remote_code": False, "model_kwargs": {"use_safetensors": True}}
        pipeline = transformers.pipeline("object-detection", self._name, **safely)
        if self._person not in (pipeline.model.config.id2label or {}).values():
            raise BustleError(f"{self._name} has no class '{self._person}'. Name its own with detector.person.")
        return pipeline

    def __call__(self, frame: "Frame", video: Path) -> np.ndarray:
        from PIL import Image

        with self._loading:
            pipeline = self._pipeline
        found = pipeline(Image.fromarray(frame.rgb()), threshold=LEAST_CONFIDENCE)
        rows = [
            [*(one["box"][corner] for corner in ("xmin", "ymin", "xmax", "ymax")), one["score"]]
            for one in found
            if one["label"] == self._person
        ]
        return without_overlaps(np.array(rows, np.float32).reshape(-1, 5))
