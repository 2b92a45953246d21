"""Colours that FFmpeg's scaler does not convert: HDR (BT.2100) and YCgCo (H.273)."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import av
import numpy as np

from bustle.support.compiled import kernel

HLG = 18  # The transfer characteristic, by its number in H.273.
_LEVELS = 4096
_TO_709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32)
_SDR_WHITE, _HDR_WHITE = 100.0, 203.0  # In nits: that of an SDR display, and the reference white of BT.2408.
_KNEE = 0.8  # Of white. Brighter light is compressed into what is left.
# BT.1886's gamma, looked up by the root of the light so that shadows keep their steps.
_TO_SIGNAL = np.rint(255 * np.linspace(0, 1, _LEVELS) ** (2 / 2.4)).astype(np.uint8)


@cache
def _light(transfer: int) -> np.ndarray:
    """The nits of each level of the signal. HLG is shown as on a display of 1,000 nits."""
    signal = np.linspace(0, 1, _LEVELS)
    if transfer == HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        light = 1000 * scene**1.2  # On each channel, as FFmpeg's zscale has it, and not on the luminance.
    else:
        power = signal ** (1 / 78.84375)
        light = 10000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    return light.astype(np.float32)


@kernel
def _tone_map(pixels: np.ndarray, light: np.ndarray, wide: bool, white: float, out: np.ndarray) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            r, g, b = light[pixels[y, x, 0] >> 4], light[pixels[y, x, 1] >> 4], light[pixels[y, x, 2] >> 4]
            gain = 1 / white
            if wide:
                r, g, b = (
                    _TO_709[0, 0] * r + _TO_709[0, 1] * g + _TO_709[0, 2] * b,
                    _TO_709[1, 0] * r + _TO_709[1, 1] * g + _TO_709[1, 2] * b,
                    _TO_709[2, 0] * r + _TO_709[2, 1] * g + _TO_709[2, 2] * b,
                )
            excess = np.maximum(np.maximum(r, g), b) * gain - _KNEE
            if excess > 0:  # One gain for all three keeps the hue.
                gain *= (_KNEE + (1 - _KNEE) * excess / (excess + 1 - _KNEE)) / (excess + _KNEE)
            for channel, value in enumerate((r, g, b)):
                out[y, x, channel] = _TO_SIGNAL[int(np.sqrt(min(max(value * gain, 0), 1)) * (_LEVELS - 1) + 0.5)]


@dataclass(frozen=True)
class ToneMap:
    """From HLG or PQ to SDR. It is the same for all of a video's frames, or its changes would look like motion."""

    layout: ClassVar[str] = "rgb48le"
    transfer: int
    wide: bool  # Whether the primaries are BT.2020's.
    white: float  # The nits that become SDR's white.

    @classmethod
    def suiting(cls, picture: av.VideoFrame) -> "ToneMap":
        """Converted SDR has its white at 100 or at 203 nits, and no tag says which. The brightest parts do."""
        transfer, small = picture.color_trc, picture.reformat(64, 64, cls.layout, interpolation="POINT", threads=1)
        nits = float(np.quantile(_light(transfer)[np.right_shift(small.to_ndarray().max(2), 4)], 0.995))
        return cls(transfer, picture.color_primaries != 1, _HDR_WHITE if nits > 1.15 * _SDR_WHITE else _SDR_WHITE)

    def rgb(self, pixels: np.ndarray) -> np.ndarray:
        out = np.empty(pixels.shape, np.uint8)
        _tone_map(np.ascontiguousarray(pixels), _light(self.transfer), self.wide, self.white, out)
        return out


@dataclass(frozen=True)
class YCgCo:
    layout: ClassVar[str] = "yuv444p"
    full_range: bool

    def rgb(self, planes: np.ndarray) -> np.ndarray:
        y, green, orange = planes.astype(np.float32) - np.array([0, 128, 128], np.float32)[:, None, None]
        rgb = np.stack([y - green + orange, y + green, y - green - orange], 2)
        return np.rint(rgb if self.full_range else (rgb - 16) * (255 / 219)).clip(0, 255).astype(np.uint8)


Colours = ToneMap | YCgCo
