"""Run folders written without any training."""

import base64
import io

import numpy as np
from PIL import Image

from bustle.support.formats import write_json
from bustle.support.sheets import write_rows
from bustle.tasks.clip.gallery import OVERLAYS, THUMBNAILS

AWKWARD = ["<script>window.injected=1</script>", "=1+1", "50%_a&b $x^", "군중", '<a href="//x.invalid">_a</a>']


def shade_of(index):
    """Each clip's picture is one grey, from which a test can tell whose it is."""
    return 20 + 5 * index % 220


def strip(index):
    Image.new("L", (32, 16), shade_of(index)).save(buffer := io.BytesIO(), "WEBP", lossless=True)
    return {"moments": 2, "aspect": 1.5, "webp": base64.b64encode(buffer.getvalue()).decode()}


def write(folder, name, rows):
    write_rows(folder / f"{name}.csv", list(rows[0]), rows)


def fabricate(folder, classes=("calm", "fight"), count=40, *, skill=1.5, seed=0, bare=False, record=(), metrics=()):
    """With `bare`, it has no history, embedding or gallery. Returns the true and the predicted classes."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % len(classes)
    scores = np.exp(rng.normal(size=(count, len(classes))) + skill * np.eye(len(classes))[labels])
    scores = (scores / scores.sum(1, keepdims=True)).round(6)
    predicted, accuracy = scores.argmax(1), float((scores.argmax(1) == labels).mean())
    clips = [
        {"id": f"c{i}", "path": f"/data/clip{i}.mp4", "start": 0, "end": 8, "fold": 0, "label": classes[label]}
        for i, label in enumerate(labels)
    ]
    columns = [f"score_{name}" for name in classes]
    write(folder, "split", [clip | {"scene": f"s{i // 2}", "split": "test"} for i, clip in enumerate(clips)])
    scored = zip(clips, predicted, scores.tolist(), strict=True)
    write(
        folder,
        "predictions",
        [c | {"predicted": classes[p]} | dict(zip(columns, s, strict=True)) for c, p, s in scored],
    )
    interval = {"accuracy_low": max(accuracy - 0.1, 0), "accuracy_high": min(accuracy + 0.1, 1)}
    facts = {"n_test": count, "n_test_scenes": count // 2, "protocol": "by_scene", "synthetic": False}
    write_json(folder / "metrics.json", {"accuracy": accuracy} | interval | facts | dict(metrics))
    about = {"format": 1, "identity": f"{seed}{skill}", "finished": True, "files": [], "name": folder.name, "notes": []}
    about |= {"dataset": "yard", "classes": list(classes), "group": "", "axes": {}}
    write_json(folder / "run.json", about | dict(record))
    (folder / "config.yaml").write_text(f"seed: {seed}\nwandb: {{mode: offline, project: bustle, entity: null}}")
    if not bare:
        points = rng.normal(size=(len(classes), 2))[labels] * 9 + rng.normal(size=(count, 2))
        places = zip(clips, points.tolist(), strict=True)
        write(folder, "embedding", [{"id": c["id"], "label": c["label"], "x": x, "y": y} for c, (x, y) in places])
        epochs = [(epoch, part) for epoch in (1, 2, 3) for part in ("train", "test")]
        history = [
            {"fold": 0, "epoch": e, "part": p, "loss": 1 / e, "bce": 1 / e, "accuracy": e / 4} for e, p in epochs
        ]
        write(folder, "history", history)
        write(folder, "sources", [{"id": clip["id"], "source": f"hash{i}"} for i, clip in enumerate(clips)])
        write_json(folder / THUMBNAILS, {f"hash{i}": strip(i) for i in range(count)})
        wrong = np.flatnonzero(predicted != labels).tolist()
        write_json(folder / OVERLAYS, {f"c{i}": strip(i) | {"heat": strip(0)["webp"]} for i in wrong})
    return labels, predicted


def fabricate_anomaly(folder, count=400, frames=6000, **settings):
    """Its score has one narrow peak, at frame 1234."""
    record = {
        "samples": "frames",
        "tables": [
            {"file": "tables/events.csv", "title": "Events found", "caption": "Counts."},
            {"file": "tables/scores.csv", "show": False},
        ],
        "charts": [
            {"file": "tables/scores.csv", "title": "Score by frame", "x": "frame", "y": ["score"], "kind": "line"}
            | {"level": 0.5, "shade": "abnormal", "panel": "video"},
            {"file": "events.csv", "title": "Events", "x": "event", "y": ["found", "missed"], "kind": "bar"},
        ],
    }
    metrics = {"auc": 0.912, "auc_low": 0.85, "auc_high": 0.95, "pixel_auc": None, "false_alarms_per_hour": 12.5}
    fabricate(folder, ("normal", "abnormal"), count, bare=True, record=record, metrics=metrics, **settings)
    events = [{"event": "wrong way", "found": 9, "missed": 1}, {"event": "<b>", "found": 1 / 3, "missed": None}]
    write(folder / "tables", "events", events)
    rows = [
        {"video": f"v{2 * i // frames}", "frame": i, "score": 0.2 + 0.1 * np.sin(i / 50) + 0.7 * (i == 1234)}
        | {"abnormal": int(1200 <= i < 1300)}
        for i in range(frames)
    ]
    write(folder / "tables", "scores", rows)
