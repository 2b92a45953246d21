"""The file that holds a model: safetensors, with all else that is needed to use it as JSON in the header."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException
from safetensors import SafetensorError, safe_open

from bustle.support.errors import BustleError
from bustle.support.files import atomic
from bustle.support.formats import FORMATS, reading, require_format
from bustle.training.settings import Spec

if TYPE_CHECKING:
    from torch import Tensor, nn

ENCODER_FILE, DETECTOR_FILE = "encoder.safetensors", "detector.onnx"
_OWN, _DETECTORS = "bustle.", "bustle.people."


def write_weights(path: Path, module: "nn.Module", about: dict[str, Any]) -> None:
    """Save a module's state, with `about` as the header."""
    from safetensors.torch import save_file

    state = {name: value.cpu().contiguous().clone() for name, value in module.state_dict().items()}
    with atomic(path) as partial:
        save_file(state, partial, {"bustle": json.dumps({"format": FORMATS["weights"], **about})})


def read_header(path: Path, trusted_targets: Collection[str]) -> dict[str, Any]:
    """A file's header, checked: a stranger's can name only code that configs here name, and cannot make ours fetch."""
    from bustle.training.building import parameters_of

    try:
        with safe_open(path, "pt") as stored:
            about = json.loads((stored.metadata() or {})["bustle"])
    except (SafetensorError, KeyError, ValueError, RecursionError) as error:
        raise BustleError(f"{path} is damaged, or is not a Bustle weights file.") from error
    with reading(path):
        require_format(path, "weights", about.get("format"))
        encoder, detector = about.get("encoder"), (about.get("people") or {}).get("detector")
        specs = [node for node in _nodes(about) if isinstance(node, dict) and "_target_" in node]
        for node in _nodes([about.get("model"), about.get("loss"), encoder, detector, specs]):
            if isinstance(node, str) and "${" in node:
                raise _untrusted(path, node)
            if isinstance(node, dict) and "_target_" in node:
                if node["_target_"] not in trusted_targets:
                    raise _untrusted(path, node["_target_"])
                if node["_target_"].startswith(_OWN):
                    _check_own(path, node, is_detector=node is detector)
                    # An encoder is always loaded so, and its spec is part of its features' key.
                    node |= {"pretrained": False} if node is not encoder and "pretrained" in parameters_of(node) else {}
    return about


def _untrusted(path: Path, name: object) -> BustleError:
    return BustleError(f"{path} needs {name!r}, which no config here names. If you trust it, pass --config-dir.")


def _check_own(path: Path, spec: Spec, *, is_detector: bool) -> None:
    """Detectors take paths and addresses. Loading replaces those, but only by name and in the detector's place."""
    if "_args_" in spec or spec["_target_"].startswith(_DETECTORS) != is_detector:
        raise BustleError(f"{path} uses {spec['_target_']} in a way that no training does.")


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    for inner in list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []:
        yield from _nodes(inner)


@dataclass(frozen=True)
class Weights:
    """The weights files of a run: those of one fold, or of all."""

    run: Path
    trusted_targets: Collection[str]  # The code that their headers may name.
    fold: int | None = None

    @cached_property
    def folds(self) -> dict[int, list[Path]]:
        """Each fold's files: one, or for two-stream two."""
        folds = defaultdict(list)
        for file in sorted((self.run / "weights").glob("[!.]*-fold*.safetensors")):
            with reading(file):
                folds[int(file.stem.rpartition("fold")[2])].append(file)
        if not folds:
            raise BustleError(f"{self.run} has no weights.")
        return dict(folds)

    @property
    def files(self) -> list[Path]:
        return [file for fold, files in self.folds.items() if self.fold in {None, fold} for file in files]

    @cached_property
    def headers(self) -> dict[Path, dict[str, Any]]:
        return {file: read_header(file, self.trusted_targets) for file in self.files}

    @property
    def header(self) -> dict[str, Any]:
        """The first file's."""
        return self.headers[self.files[0]]

    def states(self) -> list[dict[str, "Tensor"]]:
        """Each file's tensors."""
        from safetensors.torch import load_file

        return [load_file(file) for file in self.headers]

    def loading(self) -> AbstractContextManager[None]:
        """Inside it, weights that do not fit their header give a message and no traceback."""
        return reading(self.run / "weights", RuntimeError, SafetensorError, HydraException, OmegaConfBaseException)
