"""Finding the file that `pretrained` names, and downloading it if need be. It imports no PyTorch."""

import re
from pathlib import Path
from typing import Any

from bustle.models.hub import weights_file
from bustle.support.downloads import KINETICS_X3D_M, Download
from bustle.support.errors import BustleError

KINETICS = "kinetics"
_FILES = (".safetensors", ".pt", ".pth", ".pyth", ".bin", ".ckpt")


def pretrained_file(name: str | None, kinetics: Any, network: dict[str, Any]) -> Path | None:
    """`kinetics` says where the makers' weights are: a `url` with its `sha256`, or a name on Hugging Face's hub."""
    if not name:
        return None
    on_hub, path = isinstance(kinetics, str), Path(name).expanduser()
    if name != KINETICS:
        if path.is_file():
            return path.absolute()
        if on_hub and (path.is_dir() or (re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and path.suffix not in _FILES)):
            return weights_file(name)
        raise BustleError(f"pretrained={name}: there is no such file.")
    if on_hub:
        return weights_file(kinetics)
    if kinetics:
        if not isinstance(kinetics, dict) or kinetics.keys() != {"url", "sha256"}:
            raise BustleError("kinetics must be a name on Hugging Face's hub, or hold a url and its sha256.")
        return Download(kinetics["url"], str(kinetics["sha256"])).fetch()
    if network["_target_"].startswith("bustle.") and not network["_target_"].endswith(".x3d"):
        raise BustleError("pretrained=kinetics: this model has no Kinetics weights. Name a file of weights instead.")
    return KINETICS_X3D_M.fetch()
