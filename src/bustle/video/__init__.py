"""Reading and writing video. Only this package uses PyAV."""

from bustle.video._frame import Box, Frame, crop, from_array
from bustle.video._live.source import LiveSource
from bustle.video._read import decode, read
from bustle.video._resample import Continuity, Resampler, unbroken
from bustle.video._seek import decode_parts
from bustle.video._survey import estimate_length, survey
from bustle.video._write import write

__all__ = [
    "Box",
    "Continuity",
    "Frame",
    "LiveSource",
    "Resampler",
    "crop",
    "decode",
    "decode_parts",
    "estimate_length",
    "from_array",
    "read",
    "survey",
    "unbroken",
    "write",
]
