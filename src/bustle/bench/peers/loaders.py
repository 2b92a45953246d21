"""Training clips as other toolkits load them: decoded from the video each time, with flow in pairs of JPEG files."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bustle.bench.common import peer
from bustle.data.cache import flow_codec
from bustle.data.cache.entries import open_entry
from bustle.data.preprocessing import Preprocessing

FORM = Preprocessing(size=256, frames=64, crop=224)
_BOUND = 20  # The pixels of motion at which a JPEG is white.
Reader = Callable[[Path, np.random.Generator], Tensor]  # A random window: uint8 (T, size, size, C).


def _window(length: int, rng: np.random.Generator) -> list[int]:
    return ((rng.integers(max(length - FORM.frames, 0) + 1) + np.arange(FORM.frames)) % length).tolist()


def decord_clip(path: Path, rng: np.random.Generator) -> Tensor:
    """It resizes as it decodes, and hands its memory over without a copy."""
    reader = peer("decord").VideoReader(str(path), width=FORM.size, height=FORM.size, num_threads=1)
    return torch.from_dlpack(reader.get_batch(_window(len(reader), rng)).to_dlpack())


def torchcodec_clip(path: Path, rng: np.random.Generator) -> Tensor:
    """It resizes as it decodes, and seeks by the header in place of a scan."""
    decoder = peer("torchcodec.decoders").VideoDecoder(
        path,
        dimension_order="NHWC",
        num_ffmpeg_threads=1,
        seek_mode="approximate",
        transforms=[peer("torchcodec.transforms").Resize((FORM.size, FORM.size))],
    )
    return decoder.get_frames_at(_window(len(decoder), rng)).data


def write_flow_jpegs(folder: Path, index: int, flow: np.ndarray) -> None:
    """`flow` is (H, W, 2), in pixels."""
    for axis, plane in zip("uv", np.moveaxis(flow, 2, 0), strict=True):
        grey = np.rint(127.5 + 127.5 * (plane / _BOUND).clip(-1, 1)).astype(np.uint8)
        peer("cv2").imwrite(f"{folder}/{axis}{index}.jpg", grey)


def flow_as_jpegs(source: str, folder: Path) -> Path:
    folder.mkdir()
    codes = np.empty((FORM.size, FORM.size, 2), np.int16)
    with open_entry(FORM.flow_entry(source)) as entry:
        for index in range(len(entry)):
            flow_codec.decode_into(codes, entry[index], FORM.size)
            write_flow_jpegs(folder, index, flow_codec.to_pixels(codes))
    return folder


def jpeg_flow_clip(folder: Path, rng: np.random.Generator) -> Tensor:
    cv2, clip = peer("cv2"), np.empty((2, FORM.frames, FORM.size, FORM.size), np.uint8)
    for position, index in enumerate(_window(len(list(folder.iterdir())) // 2, rng)):
        for planes, axis in zip(clip, "uv", strict=True):
            planes[position] = cv2.imread(f"{folder}/{axis}{index}.jpg", cv2.IMREAD_GRAYSCALE)
    return torch.from_numpy(clip).permute(1, 2, 3, 0)


def epoch(read: Reader, paths: Sequence[Path], batch: int) -> Callable[[], list[torch.Size]]:
    """Crop, flip and stack as bytes, then normalise the batch in place."""
    rng = np.random.default_rng(0)

    def clip(path: Path) -> Tensor:
        top, left = rng.integers(FORM.size - FORM.crop + 1, size=2)
        cropped = read(path, rng)[:, top : top + FORM.crop, left : left + FORM.crop]
        return (cropped.flip(2) if rng.integers(2) else cropped).permute(3, 0, 1, 2)

    def normalised(own: Sequence[Path]) -> Tensor:
        return torch.stack(list(map(clip, own))).float().sub_(0.45 * 255).div_(0.225 * 255)

    return lambda: [normalised(paths[start : start + batch]).shape for start in range(0, len(paths), batch)]
