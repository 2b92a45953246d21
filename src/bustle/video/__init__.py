"""Reading and writing video. Only this package uses PyAV."""

from bustle.video._clock import Continuity, Resampler, unbroken
from bustle.video._frame import Box, Frame, crop, from_array
from bustle.video._live import live
from bustle.video._read import decode, estimate_length, read
from bustle.video._seek import decode_parts, survey
from bustle.video._write import write

__all__ = [
    "Box",
    "Continuity",
    "Frame",
    "Resampler",
    "crop",
    "decode",
    "decode_parts",
    "estimate_length",
    "from_array",
    "live",
    "read",
    "survey",
    "unbroken",
    "write",
]
