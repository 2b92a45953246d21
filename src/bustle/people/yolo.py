"""YOLO models in ONNX form. The shape of a model's output tells which family it is from."""

from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bustle.people.detector import LEAST_CONFIDENCE, without_overlaps
from bustle.support.downloads import YOLOX_NANO
from bustle.support.errors import BustleError

if TYPE_CHECKING:
    from bustle.video import Frame

_STRIDES, _PADDING_GREY, _USUAL_SIDE = (8, 16, 32), 114, 640


@cache
def _cells(height: int, width: int) -> np.ndarray:
    """x, y and stride of each place that predicts a box."""
    return np.array([(x, y, s) for s in _STRIDES for y in range(height // s) for x in range(width // s)], np.float32)


def _run(session: Any, image: np.ndarray) -> np.ndarray:
    (entry,) = session.get_inputs()
    dtype = np.float16 if "float16" in entry.type else np.float32
    return session.run(None, {entry.name: image[None].astype(dtype, copy=False)})[0][0].astype(np.float32, copy=False)


def _for_any_size(content: bytes) -> bytes:
    import onnx

    model = onnx.load_from_string(content)
    for side in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        side.Clear()
    model.graph.output[0].type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    return model.SerializeToString()


class Yolo:
    """With no `path`, YOLOX-nano (Apache-2.0) from its makers. `person` is the index of that class."""

    def __init__(self, path: str | None = None, person: int = 0, threads: int = 1) -> None:
        self.path = Path(path).expanduser().absolute() if path else YOLOX_NANO.fetch()
        if not self.path.is_file():
            raise BustleError(f"detector.path={path}: there is no such file.")
        self._person, self._threads = person, threads

    def files(self, video: Path) -> list[Path]:
        return [self.path]

    def _open(self, content: bytes) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self._threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # The model may be a stranger's. Its tensors could otherwise be any file under the current folder.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(self.path))
        providers = [
            p for p in ("CUDAExecutionProvider", "CPUExecutionProvider") if p in onnxruntime.get_available_providers()
        ]
        try:
            return onnxruntime.InferenceSession(content, options, providers)
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise BustleError(f"{self.path} is not an ONNX model that runs: {error}") from error

    @cached_property
    def _session(self) -> Any:
        return self._open(self.path.read_bytes())

    @cached_property
    def _unpadded(self) -> Any | None:
        """A session for pictures of any shape, unless the model's size is built in. Padding is 40% of a 16:9 frame."""
        if self._family == "yolox":
            with suppress(Exception):
                session, shape = self._open(_for_any_size(self.path.read_bytes())), (_STRIDES[-1], 3 * _STRIDES[-1])
                if len(_run(session, np.zeros((3, *shape)))) == len(_cells(*shape)):
                    return session
        return None

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return tuple(side if isinstance(side, int) else _USUAL_SIDE for side in self._session.get_inputs()[0].shape[2:])

    @cached_property
    def _family(self) -> str:
        (rows, columns), cells = _run(self._session, np.zeros((3, *self._shape))).shape, len(_cells(*self._shape))
        families = {
            "ultralytics_end_to_end": columns == 6 and rows < cells,
            "ultralytics": columns == cells,
            "ultralytics_v5": rows == 3 * cells,
            "yolox": rows == cells,
        }
        if not any(families.values()):
            raise BustleError(f"{self.path}: an output of {rows}×{columns} is neither YOLOX's nor Ultralytics'.")
        return next(name for name, fits in families.items() if fits)

    def fitted(self, shape: tuple[int, int]) -> tuple[int, int]:
        """The size to which a frame is scaled."""
        scale = min(self._shape[0] / shape[0], self._shape[1] / shape[1])
        return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)

    def __call__(self, frame: "Frame", video: Path) -> np.ndarray:
        return self.in_image(frame.rgb(self.fitted(frame.shape)), frame.shape)

    def in_image(self, rgb: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """`rgb` is a frame of `shape`, scaled to `fitted(shape)`."""
        (height, width), yolox = rgb.shape[:2], self._family == "yolox"
        padded = [side + -side % _STRIDES[-1] for side in (height, width)] if self._unpadded else self._shape
        # YOLOX takes BGR bytes in the corner. Ultralytics takes RGB from 0 to 1 in the middle.
        top, left = (0, 0) if yolox else ((padded[0] - height) // 2, (padded[1] - width) // 2)
        canvas = np.full((3, *padded), _PADDING_GREY, np.float32)
        canvas[:, top : top + height, left : left + width] = np.moveaxis(rgb[..., ::-1] if yolox else rgb, 2, 0)
        boxes = self._decode(_run(self._unpadded or self._session, canvas if yolox else canvas / 255), _cells(*padded))
        boxes[:, :4] = (boxes[:, :4] - (left, top) * 2) * np.tile([shape[1] / width, shape[0] / height], 2)
        return without_overlaps(boxes)

    def _decode(self, output: np.ndarray, cells: np.ndarray) -> np.ndarray:
        if self._family == "ultralytics_end_to_end":
            return output[(output[:, 5] == self._person) & (output[:, 4] >= LEAST_CONFIDENCE), :5]
        rows = output.T if self._family == "ultralytics" else output
        scores = rows[:, 4 + self._person] if self._family == "ultralytics" else rows[:, 4] * rows[:, 5 + self._person]
        kept = scores >= LEAST_CONFIDENCE
        centres, sizes = rows[kept, :2], rows[kept, 2:4]
        if self._family == "yolox":
            corners, strides = cells[kept, :2], cells[kept, 2:]
            centres, sizes = (centres + corners) * strides, np.exp(sizes) * strides
        return np.column_stack([centres - sizes / 2, centres + sizes / 2, scores[kept]])
