"""How `freeze=true` turns a network into an encoder. It imports no PyTorch; `frozen.py` has the module."""

from typing import Any

from bustle.data.preprocessing import Preprocessing
from bustle.training.groups import Spec

FROZEN_NETWORK = "bustle.training.frozen.FrozenNetwork"


def as_encoder(network: Spec, form: Preprocessing) -> Spec:
    """It holds all that decides the features of cached frames, since their key follows from it."""
    clip: dict[str, Any] = {name: getattr(form, name) for name in ("size", "frames", "keep", "crop", "segments")}
    clip |= {name: list(own) for name in ("mean", "std") if (own := getattr(form, name))}
    return {"_target_": FROZEN_NETWORK, "_recursive_": False, "network": network, "clip": clip}


def frozen_network(encoder: Spec | None) -> Spec | None:
    """The network that an encoder was made from, if it was."""
    return encoder["network"] if encoder and encoder["_target_"] == FROZEN_NETWORK else None


def takes_any_length(form: Preprocessing, encoder: Spec | None) -> bool:
    """Whether a model picks its frames from all of a clip. Else it sees a window of `clip.frames`."""
    return form.segments or bool(encoder and not frozen_network(encoder))
