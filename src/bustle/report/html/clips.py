"""What a page knows about each run's test samples: names, scores and pictures. Runs share what they can."""

import base64
import io
import re
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bustle.report.figures.plot import Panel, Plot
from bustle.report.tables.measures import samples
from bustle.runs.folder import Run
from bustle.support.files import subfolders
from bustle.support.formats import read_json
from bustle.tasks.clip.gallery import MISTAKES, OVERLAYS, THUMBNAILS

_ALL_UP_TO, _MOST_IN_A_CELL = 10_000, 500
_HEIGHT = 192
_BASE64 = re.compile(r"[A-Za-z0-9+/]*=*")


def _galleries(run: Run) -> Iterator[Path]:
    """Its own, and then its RGB stream's or, for an evaluation, that of the run evaluated."""
    sibling = run.folder.with_name(run.folder.name.replace("modality=two_stream", "modality=rgb"))
    named = run.folder.with_name(f"{run.folder.name},modality=rgb")
    places = [run.folder, sibling, named, *subfolders(run.folder), *run.folder.parents[1:2]]
    return (place / THUMBNAILS for place in places if (place / THUMBNAILS).is_file())


def _listed(run: Run) -> np.ndarray:
    """Most confident first. Of a very large run, only the first of each cell of the confusion matrix."""
    predictions = run.predictions
    order = np.argsort(-predictions.scores.max(1), kind="stable")
    if len(order) <= _ALL_UP_TO:
        return order
    cells = (predictions.labels * len(run.classes) + predictions.predicted)[order]
    return order[np.sort(np.concatenate([np.flatnonzero(cells == c)[:_MOST_IN_A_CELL] for c in np.unique(cells)]))]


def _overlays(run: Run) -> dict[str, Any]:
    return read_json(run.folder / OVERLAYS) if (run.folder / OVERLAYS).is_file() else {}


def _flattened(strip: Mapping[str, Any]) -> np.ndarray:
    size = round(_HEIGHT * np.clip(strip["aspect"], 0.5, 2)) * min(strip["moments"], 8), _HEIGHT
    frames, *heat = (
        Image.open(io.BytesIO(base64.b64decode(strip[layer])), formats=["WEBP"]).convert("RGBA").resize(size)
        for layer in ("webp", "heat")
        if layer in strip
    )
    return np.asarray((Image.alpha_composite(frames, *heat) if heat else frames).convert("RGB"))


def mistakes_plot(run: Run) -> Plot | None:
    predictions, panels = run.predictions, []
    for one, strip in list(_overlays(run).items())[:MISTAKES]:
        index = predictions.ids.index(one)
        truth, guess = (run.classes[classes[index]] for classes in (predictions.labels, predictions.predicted))
        panels.append(
            Panel(f"{truth} taken for {guess} ({predictions.scores[index].max():.2f})", image=_flattened(strip))
        )
    return Plot("Most confident mistakes", "mistakes", panels) if panels else None


class Clips:
    def __init__(self) -> None:
        self._names: dict[Hashable, int] = {}
        self._pictures: dict[Hashable, int] = {}
        self._runs: list[dict[str, Any]] = []
        self._places: dict[Path, tuple[int, dict[str, int]]] = {}

    def _picture(self, strip: Mapping[str, Any] | None) -> int:
        """The gallery may be a stranger's, so only two numbers and two base64 texts are taken from it."""
        if not strip:
            return -1
        picture = (int(strip["moments"]), float(strip["aspect"]), strip["webp"], strip.get("heat", ""))
        if picture not in self._pictures and not all(map(_BASE64.fullmatch, picture[2:])):
            return -1
        return self._pictures.setdefault(picture, len(self._pictures))

    def _name(self, row: Mapping[str, str]) -> int:
        start, end = int(row["start"] or 0), int(row["end"] or 0)
        name = (row["id"], re.split(r"[\\/]", row["path"])[-1], start, end)
        return self._names.setdefault(name, len(self._names))

    def add(self, name: str, run: Run) -> None:
        predictions, drawn = run.predictions, {row["id"] for row in run.rows("embedding")}
        # In the file's order, which runs on one dataset share, so that the page compresses well.
        listed = np.union1d(_listed(run), [i for i, one in enumerate(predictions.ids) if one in drawn]).astype(int)
        ids = [predictions.ids[index] for index in listed]
        rows = {row["id"]: row for row in run.rows("split")}
        gallery = next(_galleries(run), None)
        thumbnails = read_json(gallery) if gallery else {}
        sources = {row["id"]: row["source"] for row in run.rows("sources")} if thumbnails else {}
        overlays = _overlays(run)
        scores = predictions.scores[listed].max(1)
        order = np.argsort(-scores, kind="stable")
        worst = order[~predictions.correct[listed][order]]

        self._places[run.folder] = len(self._runs), {one: position for position, one in enumerate(ids)}
        self._runs.append(
            {
                "name": name,
                "classes": run.classes,
                "samples": samples(run),
                "counts": run.confusion.tolist(),
                "names": [self._name(rows[one]) for one in ids],
                "pictures": [self._picture(thumbnails.get(sources.get(one, ""))) for one in ids],
                "labels": predictions.labels[listed].tolist(),
                "predicted": predictions.predicted[listed].tolist(),
                "scores": np.nan_to_num(scores).round(3).tolist(),
                "mistakes": [[int(i), self._picture(overlays.get(ids[i]))] for i in worst[:MISTAKES]],
            }
        )

    def place_of(self, run: Run) -> tuple[int, dict[str, int]]:
        """The run's number on the page, and each sample's position in it."""
        return self._places[run.folder]

    def content(self) -> dict[str, Any]:
        return {"names": list(self._names), "pictures": list(self._pictures), "runs": self._runs}
