"""Prints a hash of what each family of kernels gives."""

import hashlib

import numpy as np
import torch

from bustle.acceleration.rewrite import FusedNetwork
from bustle.data.cache import frame_codec
from bustle.data.simulator.camera import film
from bustle.flow import lucas_kanade, tvl1
from bustle.models import cells
from bustle.models.aim import AIM
from bustle.models.x3d import x3d
from bustle.training.hardware import place


def show(name, arrays):
    print(name, hashlib.sha256(b"".join(np.asarray(array).tobytes() for array in arrays)).hexdigest())


# Many small clips, since a difference in rounding may tip only one pair in a thousand.
clips = [film(seed=0, scene=scene, behaviour=scene % 8, frames=32, size=32) for scene in range(100)]
greys = [np.stack([frame_codec.grey(frame_codec.encode(rgb), 32) for rgb in clip]) for clip in clips]
show("simulator", clips)
show("tvl1", (tvl1(grey, gpu=False) for grey in greys))
show("lucas_kanade", fields := [lucas_kanade(grey) for grey in greys])
show("cells", (cells.describe(*map(torch.from_numpy, pair)) for pair in zip(greys, fields, strict=True)))

torch.manual_seed(0)
for network in (AIM(classes=2, width=0.25), x3d(classes=2)):
    FusedNetwork(place(network, "cpu"))(torch.randn(2, 3, 16, 64, 64)).square().sum().backward()
    show(type(network).__name__, (parameter.grad for parameter in network.parameters()))
