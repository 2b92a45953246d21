"""`cpu` and `cuda` offer the same kernels. Each is imported only when its device asks for it."""

import importlib
from functools import cache
from types import ModuleType

from torch import Tensor

PACKAGES = {"cpu": "bustle.acceleration.cpu", "cuda": "bustle.acceleration.cuda"}
_imported = cache(importlib.import_module)


def kernels_for(x: Tensor) -> ModuleType:
    return _imported(PACKAGES[x.device.type])
