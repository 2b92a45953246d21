"""Tiny videos and datasets, made on the spot."""

import csv
import json

import numpy as np
from scipy import ndimage

from bustle import video

TINY = [
    *("scale=small", "clip.size=32", "clip.crop=28", "clip.frames=4", "clip.fps=null"),
    *("train.epochs=2", "train.batch=8", "machine.threads=1", "wandb.mode=disabled"),
]
TINY_ENCODED = [
    word for word in TINY if not word.startswith(("clip.crop", "clip.frames"))
]  # A frozen encoder has neither.


def texture(seed, height=48, width=48):
    """Smooth colours that wrap around, with a palette of their own."""
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=(height, width, 1)), (2, 2, 0), mode="wrap")
    return np.clip(rng.uniform(50, 205, 3) + 25 * noise / noise.std(), 0, 255).astype(np.uint8)


def sliding(seed, dx=0, dy=0, frames=8, height=48, width=48, start=0):
    image = np.roll(texture(seed, height, width), (start, start), (0, 1))
    return np.stack([np.roll(image, (dy * t, dx * t), (0, 1)) for t in range(frames)])


def numbered(frames, height=32, width=48):
    """Frame t is a flat grey that `numbers` reads back."""
    return np.broadcast_to(
        (10 + 6 * np.arange(frames, dtype=np.uint8))[:, None, None, None], (frames, height, width, 3)
    ).copy()


def numbers(frames):
    return np.rint((np.asarray(frames).reshape(len(frames), -1).mean(1) - 9.5) / 6).astype(int).tolist()


def save(path, frames, fps=8):
    video.write(path, frames, fps=fps, crf=12)
    return path


def moving_dataset(root, classes=("across", "down"), scenes=10, per_scene=2, named=True, first_seed=0):
    rows = []
    for scene in range(scenes):
        for index, name in enumerate(classes):
            for take in range(per_scene):
                path = f"{name}/s{scene}_{take}.mp4"
                motion = [(2, 0), (0, 2), (0, 0)][index]
                save(root / path, sliding(first_seed + scene, *motion, start=17 * take + 7 * index))
                rows.append(f'"{path}",scene{scene}')
    if named:
        (root / "scenes.csv").write_text("\n".join(["path,scene", *rows]), encoding="utf-8")
    return root


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def scores_of(run):
    rows = rows_of(run / "predictions.csv")
    return np.array([[float(value) for name, value in row.items() if name.startswith("score_")] for row in rows])


def clips_of(root, formats=()):
    from bustle.data.adapters.folder import Folder
    from bustle.data.cache.ingest import Ingest

    return Ingest(Folder().read(root), formats).run()[1]
