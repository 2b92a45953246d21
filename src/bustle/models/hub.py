"""Video models as transformers saves them, in a folder or on Hugging Face's hub: their files and their settings."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bustle.support.errors import BustleError

XCLIP, CONFIG = "xclip", "config.json"
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")  # The last is read as plain data.
_PROCESSORS = ("video_preprocessor_config.json", "preprocessor_config.json")


def transformers() -> Any:
    """The library, kept quiet. It takes seconds to import."""
    try:
        import transformers
    except ImportError as error:
        raise BustleError("This model needs Bustle's `huggingface` extra.") from error
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    return transformers


def _first_file(name: str, candidates: Sequence[str]) -> Path:
    """The first of those files that a folder or a repository has. The hub is asked only if none is here already."""
    from huggingface_hub import hf_hub_download

    def in_folder(file: str) -> Path:
        (path := folder / file).stat()
        return path

    tries: list[Callable[[str], Any]] = [in_folder]
    if not (folder := Path(name).expanduser().absolute()).is_dir():
        tries = [lambda file: hf_hub_download(name, file, local_files_only=True), lambda f: hf_hub_download(name, f)]
    causes: list[str] = []
    for get in tries:
        causes.clear()
        for file in candidates:
            try:
                return Path(get(file))
            except Exception as error:  # The hub's client has many kinds of its own.
                causes.append(str(error).strip().partition("\n")[0])
    where = name if folder.is_dir() else f"huggingface.co/{name}"
    raise BustleError(f"Cannot get {candidates[0]} from {where}: {causes[0]}")


def weights_file(name: str) -> Path:
    """It lies beside its config. Of weights in several files, this is their index."""
    _first_file(name, [CONFIG])
    if (file := _first_file(name, WEIGHTS)).suffix == ".json":
        for shard in set(json.loads(file.read_bytes())["weight_map"].values()):
            _first_file(name, [shard])
    return file


def settings_of(config: Any) -> dict[str, Any]:
    """A network's kind and its own settings, without those that every config of the library has."""
    if config.model_type == XCLIP:
        return settings_of(config.vision_config) | {"model_type": XCLIP, "projection_dim": config.projection_dim}
    own = vars(type(config)()).keys() - vars(transformers().PreTrainedConfig()).keys()
    return {"model_type": config.model_type} | {key: getattr(config, key) for key in sorted(own) if key[0] != "_"}


def _processor(name: str) -> Any:
    library, file = transformers(), _first_file(name, _PROCESSORS)
    with suppress(ValueError, OSError):
        if file.name != _PROCESSORS[0]:
            return library.AutoImageProcessor.from_pretrained(file.parent, trust_remote_code=False)
    return library.AutoVideoProcessor.from_pretrained(file.parent, trust_remote_code=False)


def _clip_of(processor: Any) -> dict[str, Any]:
    """Its normalisation is measured, on black and on white, since each processor words it in its own way."""
    shown = [processor([np.full((32, 32, 3), value, np.uint8)] * 2, return_tensors="pt") for value in (0, 255)]
    black, white = (next(iter(one.values()))[0, 0].double() for one in shown)
    std = 1 / (white - black)[:, 0, 0]
    size = processor.size.get("shortest_edge") or processor.size.get("height")
    return {
        "size": size + size % 2,
        "aspect": None if processor.size.get("shortest_edge") else 1.0,
        "crop": black.shape[-1],
        "mean": (-black[:, 0, 0] * std).round(decimals=5).abs().tolist(),
        "std": std.round(decimals=5).tolist(),
    }


@cache
def published(name: str) -> dict[str, Any]:
    """A model's `config`, and the `clip` settings that it was trained with."""
    try:
        config = transformers().AutoConfig.from_pretrained(_first_file(name, [CONFIG]).parent, trust_remote_code=False)
        settings = json.loads(json.dumps(settings_of(config)))
        if not (frames := settings.get("num_frames") or settings.get("frames_per_clip")):
            raise BustleError(f"{name} is no video classifier: its kind is {config.model_type}.")
        return {"config": settings, "frames": frames, **_clip_of(_processor(name))}
    except (ValueError, OSError) as error:
        raise BustleError(f"transformers cannot read {name}: {str(error).strip().splitlines()[0]}") from error
