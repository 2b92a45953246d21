"""The runs that are kept in `tests/formats/`, and changing copies of them."""

import json
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file
from safetensors.torch import save as to_bytes

FROZEN = Path(__file__).with_name("formats")
SMALLEST = ["model=aim", "model.width=0.125", "model.stem=[64,64]", "model.modules=[128]", "model.strides=[[1,2,2]]"]


def edit_json(path, changes):
    path.write_text(json.dumps(json.loads(path.read_text(encoding="utf-8")) | changes))


def edit_weights(run, changes):
    """Gives the header as it was."""
    (path,) = run.glob("weights/*-fold0.safetensors")
    with safe_open(path, "pt") as stored:
        header = json.loads(stored.metadata()["bustle"])
    path.write_bytes(to_bytes(load_file(path), {"bustle": json.dumps(header | changes)}))
    return header
