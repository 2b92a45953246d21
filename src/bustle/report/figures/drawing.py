"""A frame as a figure's picture: at one height, with marks on it."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bustle.evaluation.marks import Mark

_HEIGHT, _LETTERS = 360, 17  # In pixels.
_COLOURS = {None: "#2563c9", False: "#148246", True: "#d71e1e"}  # By `Mark.alert`.


def picture_of(rgb: np.ndarray, marks: Sequence[Mark] = ()) -> np.ndarray:
    scale = _HEIGHT / len(rgb)
    picture = Image.fromarray(rgb).resize((max(round(scale * rgb.shape[1]), 1), _HEIGHT))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(_LETTERS)
    for mark in sorted(marks, key=lambda mark: bool(mark.alert)):
        (left, top, right, bottom), colour = (scale * mark.box_xyxy).tolist(), _COLOURS[mark.alert]
        pen.rectangle((left, top, right, bottom), outline=colour, width=3)
        if mark.alert is None:
            pen.circle(((left + right) / 2, (top + bottom) / 2), 4, colour, "white")
        width, height = pen.textlength(mark.text, font) + 4, _LETTERS + 4
        x, y = max(min(left, picture.width - width), 0), max(top - height, 0)
        pen.rectangle((x, y, x + width, y + height), colour)
        pen.text((x + 2, y), mark.text, "white", font)
    return np.asarray(picture)


def plotly_picture(image: np.ndarray) -> dict[str, Any]:
    """A Plotly figure that holds only that picture."""
    Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG", quality=85, subsampling=0)
    source = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    place = {"x": 0.5, "y": 1, "sizex": 1, "sizey": 1, "xanchor": "center"}
    hidden = {"visible": False, "fixedrange": True}
    margin = dict.fromkeys("lrtb", 0)
    layout = {"images": [{"source": source, **place}], "xaxis": hidden, "yaxis": hidden, "margin": margin}
    return {"data": [], "layout": layout, "aspect": image.shape[1] / image.shape[0]}
