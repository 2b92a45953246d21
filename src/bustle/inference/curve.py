"""A video's score over time, as a sheet and a picture."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from bustle.inference.predict import Prediction
from bustle.support.files import atomic
from bustle.support.sheets import write_rows


def write_curve(sheet: Path, picture: Path, prediction: Prediction, threshold: float, title: str) -> None:
    points = zip(prediction.times.round(3).tolist(), prediction.curve.round(4).tolist(), strict=True)
    write_rows(sheet, ["time", "score"], ({"time": time, "score": score} for time, score in points))
    with mpl.rc_context({"text.parse_math": False}), atomic(picture) as partial:
        figure = Figure((9, 2.8), layout="constrained")
        axes = figure.add_subplot(title=title, xlabel="seconds", ylabel="score", ylim=(0, 1), xmargin=0)
        axes.step(prediction.times, prediction.curve, where="post", linewidth=1)
        axes.axhline(threshold, color="grey", linestyle="--", linewidth=1)
        for event in prediction.events:
            axes.axvspan(event.start, event.end, color="#d71e1e", alpha=0.15, linewidth=0)
        figure.savefig(partial, dpi=110)
