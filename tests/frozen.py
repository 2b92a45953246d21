"""The runs that are kept in `tests/formats/`, and changing copies of them."""

import json
from pathlib import Path

import numpy as np
from footage import moving_dataset, save, sliding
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


def footage_of_every_task(root):
    """What the runs in `tests/formats/*/tasks` were trained on, and `probe.mp4`, in which the motion turns."""
    moving_dataset(root / "footage", ("normal", "down"), scenes=5, per_scene=1)
    for day, name in enumerate(["0", "1", "2", "probe"]):
        parts = [sliding(day, *motion, frames=48) for motion in [(1, 0), (0, 2), (1, 0)]]
        save(root / f"{name}.mp4", np.concatenate(parts), fps=12)
    (root / "incidents.csv").write_text("path,start,end,label\n" + "".join(f"{day}.mp4,4,8,down\n" for day in range(3)))
    for video in root.rglob("*.mp4"):
        video.with_suffix(".txt").write_text("".join(f"{frame},1,8,6,24,36\n" for frame in range(1, 145)))
