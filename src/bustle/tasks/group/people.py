"""How a run finds its groups. It is stored with the weights."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from bustle.data.cache.detections import CachedDetector
from bustle.data.cache.entries import key_of
from bustle.data.cache.ingest import Clip
from bustle.data.normal import sounds_normal
from bustle.people.detector import Detector
from bustle.people.rules import Rules
from bustle.support.downloads import YOLOX_NANO
from bustle.support.errors import BustleError, unknown
from bustle.tasks.recipe import Recipe
from bustle.training.code_key import code_key
from bustle.training.settings import Spec


def _normal_class(wished: str | None, classes: Sequence[str]) -> str:
    if wished is not None:
        if wished not in classes:
            raise unknown("group.normal", wished, classes)
        return wished
    likely = [name for name in classes if sounds_normal(name)]
    if len(likely) != 1:
        raise BustleError(
            f"Which of {', '.join(classes)} is the class in which nothing happens? Pass group.normal=NAME."
        )
    return likely[0]


def detector_of(spec: Spec) -> Detector:
    try:
        # A path is text, which Hydra would search for interpolations.
        options = dict(spec)
        place = {"path": options.pop("path")} if "path" in options else {}
        return instantiate(options, _partial_=True)(**place)
    except InstantiationException as error:
        raise BustleError(str(error.__cause__ or error)) from error


@dataclass(frozen=True)
class People:
    detector: Spec
    rules: Rules
    normal: str  # The class of bystanders, and of a clip with nobody in it.
    unit: str  # What training took as a sample: a crop, or a clip.

    @classmethod
    def of(cls, recipe: Recipe, classes: Sequence[str]) -> "People":
        assert recipe.detector and recipe.people and recipe.group
        return cls(recipe.detector, recipe.people, _normal_class(recipe.group.normal, classes), recipe.group.unit)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Without `finder`, whose loaded network cannot be sent to another process."""
        return People, (self.detector, self.rules, self.normal, self.unit)

    @cached_property
    def finder(self) -> CachedDetector:
        # A file counts by its content, wherever it lies.
        return CachedDetector(detector_of(self.detector), [self.detector | {"path": None}, code_key(self.detector)])

    def model_file(self) -> Path | None:
        """The ONNX file that goes into the run. Training from ready crops does not fetch one."""
        if self.detector["_target_"] != "bustle.people.yolo.Yolo":
            return None
        path = Path(self.detector.get("path") or YOLOX_NANO.path).expanduser()
        return path if path.is_file() else None

    def key(self, clip: Clip) -> str:
        """Names the groups that are found in a clip."""
        return key_of(self.finder.key(clip), asdict(self.rules))
