"""Any object detector on Hugging Face that knows a `person`. Needs the `huggingface` extra."""

import hashlib
import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bustle.people.detector import LEAST_CONFIDENCE, without_overlaps
from bustle.support.errors import BustleError
from bustle.support.files import cache_root, write_text

if TYPE_CHECKING:
    from bustle.video import Frame


class HuggingFaceDetector:
    """A run's weights may be a stranger's, so they can name only a model that the user has chosen here before."""

    def __init__(self, name: str, person: str = "person", *, from_weights: bool = False) -> None:
        self._name, self._person, self._loading = name, person, threading.Lock()
        place = str(Path(name).resolve()) if Path(name).exists() else name
        self._chosen = cache_root() / "downloads" / f"chosen-{hashlib.sha256(place.encode()).hexdigest()[:32]}"
        self._allowed = not from_weights or self._chosen.exists()

    def _require_allowed(self) -> None:
        if not self._allowed:
            raise BustleError(
                f"This run finds people with {self._name!r}, which you have not used here. If you trust that model, "
                "run `bustle predict` once with detector=huggingface and that detector.name."
            )

    def files(self, video: Path) -> list[Path]:
        self._require_allowed()
        return sorted(Path(self._name).glob("*.safetensors"))

    def _place(self) -> str:
        """Once downloaded, its folder. Given a name, the hub is asked for news on every load."""
        from huggingface_hub import try_to_load_from_cache

        downloaded = self._chosen.exists() and not Path(self._name).exists()
        config = try_to_load_from_cache(self._name, "config.json") if downloaded else None
        return str(Path(config).parent) if isinstance(config, str) else self._name

    @cached_property
    def _pipeline(self) -> Any:
        try:
            import transformers
        except ImportError as error:
            raise BustleError("detector=huggingface needs Bustle's `huggingface` extra.") from error
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        safely: dict[str, Any] = {"trust_remote_code": False, "model_kwargs": {"use_safetensors": True}}
        pipeline = transformers.pipeline("object-detection", self._place(), **safely)
        write_text(self._chosen, self._name)
        if self._person not in (pipeline.model.config.id2label or {}).values():
            raise BustleError(f"{self._name} has no class '{self._person}'. Name its own with detector.person.")
        return pipeline

    def __call__(self, frame: "Frame", video: Path) -> np.ndarray:
        from PIL import Image

        with self._loading:
            self._require_allowed()
            pipeline = self._pipeline
        found = pipeline(Image.fromarray(frame.rgb()), threshold=LEAST_CONFIDENCE)
        rows = [
            [*(one["box"][corner] for corner in ("xmin", "ymin", "xmax", "ymax")), one["score"]]
            for one in found
            if one["label"] == self._person
        ]
        return without_overlaps(np.array(rows, np.float32).reshape(-1, 5))
