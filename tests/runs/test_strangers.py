"""Someone else's run folder runs none of their code, fetches nothing, and leads nowhere else."""

import json
import os
import pickle
import shutil
from dataclasses import asdict
from pathlib import Path

import onnx
import pytest
import timm
from footage import moving_dataset
from frozen import FROZEN, edit_json, edit_weights
from safetensors.torch import save_file

import bustle as package
from bustle.models.backbone import create
from bustle.people.rules import Rules
from bustle.people.yolo import Yolo
from bustle.report.run_report import show_run, write_run_page
from bustle.runs.folder import Run
from bustle.runs.store import Store
from bustle.support.errors import BustleError
from bustle.support.files import write_text
from bustle.sweep.config import Configs
from bustle.tasks.lookup import task_from
from bustle.training.weights import Weights

MAKES_A_FOLDER = {"_target_": "os.mkdir", "_args_": ["ran"]}
HUB = {"_target_": "bustle.people.hugging_face.HuggingFaceDetector", "name": "./theirs"}
YOLO = {"_target_": "bustle.people.yolo.Yolo"}


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def people(detector):
    return {"people": {"detector": detector, "rules": asdict(Rules()), "normal": "down", "unit": "crop"}}


def load_classifiers(run, trusted, task="clip"):
    return task_from(Configs().tasks()[task]).classifiers(Weights(run, trusted))


@pytest.fixture(scope="module")
def trusted():
    return Configs().trusted_targets()


@pytest.fixture
def run(tmp_path):
    yield shutil.copytree(FROZEN / "1/table/seed=0", tmp_path / "theirs/run")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("words", [["evaluate"], ["export", "--data", "footage"], ["predict", "footage"]])
def test_no_command_runs_a_target_or_a_pickle(bustle, run, tmp_path, words):
    moving_dataset(tmp_path / "footage", scenes=1, per_scene=1)
    edit_weights(run, {"loss": MAKES_A_FOLDER})
    assert "no config here names" in bustle(words[0], run, *words[1:], code=2)
    next(run.glob("weights/*")).write_bytes(pickle.dumps(MakesAFolder()))
    assert "not a Bustle weights file" in bustle(words[0], run, *words[1:], code=2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder": MAKES_A_FOLDER}, "no config here names"),
        (people(MAKES_A_FOLDER), "no config here names"),
        (people(YOLO | {"person": [MAKES_A_FOLDER]}), "no config here names"),
        (people(YOLO | {"person": "${oc.env:HOME}"}), "no config here names"),
        ({"loss": {"_target_": "pytorch_lightning.loggers.CSVLogger"}}, "no config here names"),
        (people(YOLO | {"_args_": ["../other.onnx"]}), "in a way that no training does"),
        (people(YOLO | {"person": HUB}), "in a way that no training does"),
        ({"loss": HUB}, "in a way that no training does"),
        ({"loss": {"_target_": ["os.mkdir"]}}, "is damaged"),
        ({"classes": ["a", "b", "c"]}, "is damaged"),
        ({"clip": None}, "is damaged"),
        ({"clip": {"size": 4096, "frames": 1000}}, "past the limit"),
        ({"sampling": {"height": 10**5, "width": 10**5, "fps": 10}}, "past the limit"),
        ({"model": {"_target_": "bustle.models.aim.AIM", "width": 1e6}}, "far larger than its weights"),
        (
            {"model": {"_target_": "bustle.models.views.LinearOverViews"}, "input_shape": [10**6, 10**6]},
            "far larger than its weights",
        ),
    ],
)
def test_weights_are_not_taken_on_trust(run, trusted, changes, message):
    edit_weights(run, changes)
    with pytest.raises(BustleError, match=message):
        load_classifiers(run, trusted, "anomaly" if "sampling" in changes else "clip")


def test_weights_cannot_make_a_trusted_target_fetch(run, trusted, monkeypatch):
    def create(name, pretrained, **_):
        raise BustleError(f"pretrained={pretrained}")

    monkeypatch.setattr("bustle.models.backbone.create", create)
    for more in ({}, {"pretrained": True}):
        edit_weights(run, {"model": {"_target_": "bustle.models.glbrf.MiddleFrame", "backbone": "resnet18"} | more})
        with pytest.raises(BustleError, match="pretrained=False"):
            load_classifiers(run, trusted)


def test_weights_cannot_choose_a_detectors_file_or_model(run, trusted, tmp_path):
    def detector(spec):
        edit_weights(run, people(spec))
        return load_classifiers(run, trusted, "group")[0].model_spec.people

    assert "path" not in detector(YOLO | {"path": str(tmp_path / "other.onnx")}).detector
    with pytest.raises(BustleError, match="which you have not used here"):
        detector(HUB | {"from_weights": False}).finder.detector(None, Path("a.mp4"))


def test_the_config_is_never_resolved_or_followed(bustle, run, monkeypatch):
    monkeypatch.setattr("bustle.report.html.page.Report.write_figures", lambda *_: None)
    monkeypatch.setenv("PRIVATE", "unlisted")
    (run / "config.yaml").write_text(json.dumps({"scale": "${oc.env:PRIVATE}", "logger": MAKES_A_FOLDER}))
    assert package.load(run).classes == ["across", "down"]
    bustle("report", run, "--out", "out")
    assert "scale: ${oc.env:PRIVATE}" in Path("out/report.html").read_text()
    for text in ("a: &a [1]\nb: [*a, *a]", "[" * 10**5):
        (run / "config.yaml").write_text(text)
        assert "is damaged" in bustle("report", run, "--out", "out", code=2)


@pytest.mark.parametrize(
    "changes", [{"files": ["../../private.txt"]}, {"files": ["{}/private.txt"]}, {"identity": "/../../"}]
)
def test_no_name_in_the_record_leads_outside(run, tmp_path, changes):
    (tmp_path / "private.txt").touch()
    edit_json(run / "run.json", json.loads(json.dumps(changes).replace("{}", str(tmp_path))))
    with pytest.raises(BustleError, match=r"leads out of its run folder|not a hash"):
        Run(run)
    identity, mine = json.loads((run / "run.json").read_text())["identity"], tmp_path / "mine/table/cell"
    assert not Store(mine, tmp_path, fresh=False).claim(mine, identity)
    assert not (tmp_path / "mine/private.txt").exists()


@pytest.mark.parametrize("name", ["split.csv", "config.yaml", "weights/detector.onnx", "evaluations", "wandb"])
def test_no_link_leads_outside(run, tmp_path, name):
    (run / name).unlink(missing_ok=True)
    (run / name).symlink_to(tmp_path / "private")
    with pytest.raises(BustleError, match="leads out of its run folder"):
        Run(run)


def test_an_evaluation_is_written_inside_the_run_and_reads_only_files(bustle, run, tmp_path):
    moving_dataset(tmp_path / "footage", scenes=5, per_scene=1)
    edit_json(run / "run.json", {"dataset": "../../escaped"})
    bustle("evaluate", run)
    assert [found.parent for found in tmp_path.rglob("*escaped*")] == [run / "evaluations"]
    for clip in tmp_path.glob("footage/*/*.mp4"):
        clip.unlink()
        os.mkfifo(clip)
    assert "neither a file nor a folder" in bustle("evaluate", run, code=2)


def test_a_page_that_could_run_their_script_is_written_anew(run):
    (page := run / "report.html").write_text("<script>theirs()</script>")
    show_run(Run(run))
    assert "theirs()" not in page.read_text()
    write_run_page(Run(run))
    written = page.stat().st_ino
    show_run(Run(run))
    assert page.stat().st_ino == written


def test_a_backbone_that_was_downloaded_is_loaded_without_asking_the_hub(tmp_path, monkeypatch):
    weights, home = timm.create_model("test_resnet").state_dict(), tmp_path / "models--timm--test_resnet.r160_in1k"
    write_text(home / "refs/main", "0" * 40)
    (snapshot := home / "snapshots" / ("0" * 40)).mkdir(parents=True)
    save_file(weights, snapshot / "model.safetensors")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("timm.models._hub.hf_hub_download", lambda *_, **__: pytest.fail("the hub was asked"))
    assert create("test_resnet", True, num_classes=0).conv1[0].weight.equal(weights["conv1.0.weight"])


def test_a_detector_cannot_take_its_tensors_from_other_files(run):
    Path("private.bin").write_bytes(b"abcd")
    tensor = onnx.helper.make_tensor("w", onnx.TensorProto.UINT8, [4], bytes(4), raw=True)
    onnx.external_data_helper.set_external_data(tensor, "private.bin")
    tensor.ClearField("raw_data")
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 17]> g () => (uint8[4] y) {y = Identity(w)}')
    model.graph.initializer.append(tensor)
    (path := run / "weights/detector.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(BustleError, match=r"(?s)not an ONNX model that runs.*private\.bin"):
        Yolo(str(path)).fitted((8, 8))
