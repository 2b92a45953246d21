"""Reading and writing video. Only this package uses PyAV."""

from bustle.video._read import Box, Frame, Resampler, crop, decode, estimate_length, read
from bustle.video._write import write

__all__ = ["Box", "Frame", "Resampler", "crop", "decode", "estimate_length", "read", "write"]
