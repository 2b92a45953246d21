"""How a run finds its groups. It is stored with the weights."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from bustle.data.cache.detections import CachedDetector
from bustle.data.cache.entries import key_of
from bustle.data.cache.ingest import Clip
from bustle.data.manifest import NORMAL
from bustle.data.normal import is_among, sounds_normal
from bustle.people.detector import Detector
from bustle.people.rules import Rules
from bustle.support.code_key import code_key
from bustle.support.downloads import YOLOX_NANO
from bustle.support.errors import BustleError, unknown
from bustle.tasks.group.settings import GroupRecipe
from bustle.training.settings import Spec
from bustle.training.weights import DETECTOR_FILE


def _bystander_class(recipe: GroupRecipe, classes: Sequence[str]) -> str:
    """`group.normal`, or else the first normal class."""
    if (named := recipe.group.normal) is not None:
        if named not in classes:
            raise unknown("group.normal", named, classes)
        if recipe.normal and not is_among(named, [*recipe.normal, NORMAL]):
            raise BustleError(f"group.normal={named} is the class of bystanders, so normal= must list it.")
        return named
    asked = [name for one in recipe.normal or [] for name in classes if is_among(name, [one])]
    if not (likely := asked or [name for name in classes if sounds_normal(name)]):
        if recipe.normal:
            raise unknown("normal class", recipe.normal[0], classes)
        raise BustleError(f"Which of {', '.join(classes)} is the class in which nothing happens? Pass normal=NAME.")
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
    def of(cls, recipe: GroupRecipe, classes: Sequence[str]) -> "People":
        assert recipe.detector
        return cls(recipe.detector, recipe.people, _bystander_class(recipe, classes), recipe.group.unit)

    @classmethod
    def from_header(cls, stored: dict[str, Any], folder: Path) -> "People":
        """The detector's file is the one beside the weights, whatever the header says."""
        detector = {name: value for name, value in stored["detector"].items() if name != "path"}
        detector |= {"path": str(file)} if (file := folder / DETECTOR_FILE).exists() else {}
        detector |= {"from_weights": True} if detector["_target_"].endswith(".HuggingFaceDetector") else {}
        return cls(detector, Rules(**stored["rules"]), stored["normal"], stored["unit"])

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
