import hashlib

import numpy as np
import onnx
import pytest
import torch
from footage import save
from onnx import helper, numpy_helper

from bustle import video
from bustle.people import yolo
from bustle.people.hugging_face import HuggingFaceDetector
from bustle.people.mot import MotFile
from bustle.people.yolo import Yolo
from bustle.support.downloads import Download
from bustle.support.errors import BustleError

CELLS = 8 * 8 + 4 * 4 + 2 * 2  # Of a 64×64 input.


@pytest.fixture
def red_frame(tmp_path):
    """128×64, so a 64×64 model sees it halved: in rows 0 to 32 (YOLOX) or 16 to 48 (Ultralytics)."""
    frames = np.zeros((2, 64, 128, 3), np.uint8)
    frames[..., 0] = 255
    return next(video.decode(path := save(tmp_path / "yard.mp4", frames))), path


def model_giving(path, output, confidence_at, looks_at, full_scale):
    """A model whose confidence is one value of its input, so that colour order, scale and padding all count."""
    gate = np.zeros_like(output, np.float32)
    gate[confidence_at] = 0.9 / full_scale
    constants = {"fixed": output.astype(np.float32)[None], "gate": gate[None], "where": np.array([[0, *looks_at]])}
    graph = helper.make_graph(
        [
            helper.make_node("GatherND", ["images", "where"], ["pixel"]),
            helper.make_node("Mul", ["gate", "pixel"], ["confidence"]),
            helper.make_node("Add", ["fixed", "confidence"], ["output"]),
        ],
        "stand-in",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, 64, 64])],
        [helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, [1, *output.shape])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path)
    return str(path)


def yolox():
    output = np.zeros((CELLS, 7))
    output[64 + 5] = [0.5, 0, np.log(0.5), 0, 0, 1, 0]  # Column 1 of row 1, at stride 16.
    output[1 * 8 + 3] = [0, 1, 0.01, np.log(2), 0.5, 1, 0]  # The same person again, less surely.
    output[0] = [0, 0, 1, 1, 1, 0, 1]  # Another class.
    return output, (64 + 5, 4), (2, 2, 2), 255


def ultralytics():
    output = np.zeros((6, CELLS))
    output[:, 7], output[:, 9] = [24, 32, 8, 16, 0, 0], [50, 30, 8, 8, 0, 1]
    return output, (4, 7), (0, 46, 2), 1


def ultralytics_v5():
    output = np.zeros((3 * CELLS, 7))
    output[100] = [24, 32, 8, 16, 0, 1, 0]
    return output, (100, 4), (0, 46, 2), 1


def ultralytics_end_to_end():
    output = np.zeros((30, 6))
    output[:2] = [20, 24, 28, 40, 0, 0], [0, 20, 9, 30, 1, 2]
    return output, (0, 4), (0, 46, 2), 1


@pytest.mark.parametrize("layout", [yolox, ultralytics, ultralytics_v5, ultralytics_end_to_end])
def test_each_yolo_layout_gives_the_person_in_the_frames_pixels(tmp_path, red_frame, layout):
    found = Yolo(model_giving(tmp_path / "m.onnx", *layout()))(*red_frame)
    assert found == pytest.approx(np.array([[40, 16, 56, 48, 0.9]]), abs=0.02)


class Convolutional(torch.nn.Module):
    """YOLOX's layout. A cell of stride 32 holds a person as large as itself, as surely as it is red."""

    def forward(self, images):
        redness = [torch.nn.functional.avg_pool2d(images[:, 2:], side).flatten(1) for side in (8, 16, 32)]
        sure = (torch.cat([0 * redness[0], 0 * redness[1], redness[2]], 1) / 255 - 0.5).relu() * 2
        return sure[..., None] * torch.tensor([0, 0, 0, 0, 1, 0]) + torch.tensor([0.5, 0.5, 0, 0, 0, 1])


@pytest.mark.parametrize("turned", [False, True])
def test_a_convolutional_yolox_is_spared_the_padding(tmp_path, monkeypatch, turned):
    torch.onnx.export(Convolutional(), (torch.zeros(1, 3, 64, 64),), tmp_path / "m.onnx", dynamo=False)
    rgb, seen, run = np.zeros((32, 64, 3), np.uint8), [], yolo._run
    rgb[:, 32:, 0] = 255
    rgb = rgb.swapaxes(0, 1) if turned else rgb
    monkeypatch.setattr(yolo, "_run", lambda session, image: seen.append(image.shape[1:]) or run(session, image))
    found = Yolo(str(tmp_path / "m.onnx")).in_image(rgb, rgb.shape[:2])
    assert found.tolist() == [[0, 32, 32, 64, 1] if turned else [32, 0, 64, 32, 1]]
    assert seen[-1] == rgb.shape[:2]


def test_other_models_are_refused_by_name(tmp_path, red_frame):
    with pytest.raises(BustleError, match="10×10 is neither"):
        Yolo(model_giving(tmp_path / "m.onnx", np.zeros((10, 10)), (0, 0), (0, 0, 0), 1))(*red_frame)
    with pytest.raises(BustleError, match=r"yard\.mp4 is not an ONNX model"):
        Yolo(str(red_frame[1]))(*red_frame)


@pytest.mark.parametrize(
    "text",
    [
        "2,1,0,0,5,5,1\n1,-1,10.5,20,30,40,-1,-1,-1,-1\n",
        "\ufeffFrame;ID;Left;Top;Width;Height\r\n\r\n1;7;10,5;20;30;40\r\n;;;;;\r\n",
        "1 7 10.5 20 30 40 1",
    ],
)
def test_mot_files(red_frame, text):
    red_frame[1].with_suffix(".txt").write_text(text, encoding="utf-8")
    assert MotFile()(*red_frame).tolist() == [[10.5, 20, 40.5, 60, 1]]


def test_bad_mot_files(red_frame):
    with pytest.raises(BustleError, match=r"yard\.txt is missing"):
        MotFile()(*red_frame)
    red_frame[1].with_suffix(".txt").write_text("1,1,0,0,5,5\n0,1,0,0,5,5")
    with pytest.raises(BustleError, match="row 2: frames count from 1"):
        MotFile()(*red_frame)
    red_frame[1].with_suffix(".txt").write_text("1,1,,20,30,40,1")
    with pytest.raises(BustleError, match="row 1: '' is not a number"):
        MotFile()(*red_frame)


def test_a_hugging_face_detector(tmp_path, red_frame):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.YolosConfig(
        **sizes, image_size=[32, 32], num_detection_tokens=3, id2label={0: "cat", 1: "person"}
    )
    model = transformers.YolosForObjectDetection(config)
    for head, answer in (
        (model.class_labels_classifier, [0.05, 0.9, 0.05]),
        (model.bbox_predictor, [0.5, 0.5, 0.25, 0.5]),
    ):
        head.layers[-1].weight.data.zero_()
        head.layers[-1].bias.data = torch.tensor(answer).logit() if len(answer) == 4 else torch.tensor(answer).log()
    model.save_pretrained(tmp_path / "model")
    transformers.YolosImageProcessor(size={"shortest_edge": 32, "longest_edge": 64}).save_pretrained(tmp_path / "model")
    assert HuggingFaceDetector(str(tmp_path / "model"))(*red_frame) == pytest.approx(
        np.array([[48, 16, 80, 48, 0.9]]), abs=0.01
    )


def test_downloads_are_checked_and_say_where_a_file_goes(tmp_path, monkeypatch):
    monkeypatch.setenv("BUSTLE_CACHE", str(cache := tmp_path / "cache"))
    (source := tmp_path / "weights.bin").write_bytes(b"weights")
    with pytest.raises(BustleError, match="not the expected file"):
        Download(source.as_uri(), "0" * 64).fetch()
    assert not list((cache / "downloads").iterdir())
    assert Download(source.as_uri(), hashlib.sha256(b"weights").hexdigest()).fetch().read_bytes() == b"weights"
    with pytest.raises(BustleError, match=f"Put that file at {cache}/downloads/gone.bin"):
        Download((tmp_path / "gone.bin").as_uri(), "0" * 64).fetch()
