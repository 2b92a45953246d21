"""Importing pytorchvideo 0.1.5, which is older than the PyTorch and the torchvision that it runs on."""

import importlib
import sys
from functools import cache
from types import ModuleType

import torch


@cache
def pytorchvideo(module: str) -> ModuleType:
    """One of its modules, such as `models.x3d`. After this call, plain imports from that subpackage work too."""
    if module.startswith("transforms"):
        from torchvision.transforms import _functional_tensor

        # Its name before torchvision made it private.
        sys.modules.setdefault("torchvision.transforms.functional_tensor", _functional_tensor)
    # It and fvcore script a few functions as they are imported. PyTorch has removed that, and they run as Python.
    removed = [name for name in ("script", "script_method") if not hasattr(torch.jit, name)]
    vars(torch.jit).update(dict.fromkeys(removed, lambda function: function))
    try:
        return importlib.import_module(f"pytorchvideo.{module}")
    finally:
        for name in removed:
            delattr(torch.jit, name)
