import numpy as np
import pytest
import torch
from footage import TINY, clips_of, metrics_of, rows_of

from bustle.bench.suites.gpu_step import errors
from bustle.data.datasets import in_order
from bustle.data.preprocessing import Preprocessing
from bustle.data.transforms import ToNetworkInput
from bustle.sweep.config import Configs
from bustle.training.fit import fit
from bustle.training.model_spec import ModelSpec
from bustle.training.module import ClipClassifier
from bustle.training.settings import MachineSettings, Training, TrainingSettings

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

AIM = {"_target_": "bustle.models.aim.AIM", "width": 0.25, "dropout": 0.2}
SEPARATION = {"_target_": "bustle.losses.SeparationLoss"}
MODEL_SPEC = ModelSpec(["across", "down"], "flow", Preprocessing(32, None, 4, None, 28), AIM, SEPARATION)


@pytest.fixture(scope="module")
def parts(footage):
    clips = clips_of(footage, [MODEL_SPEC.clip])
    MODEL_SPEC.fill_cache(clips, "cuda")
    own = {part: [c for c in clips if (c.sample.scene[-1] in "789") == (part == "test")] for part in ("train", "test")}
    return {part: MODEL_SPEC.dataset(some, [int(c.sample.label == "down") for c in some]) for part, some in own.items()}


def train(parts, work, model_spec=MODEL_SPEC, **requested):
    training = Training(epochs=6, batch=8, optimizer="adamw", lr=0.005)
    return fit(
        model_spec, parts, TrainingSettings(train=training, machine=MachineSettings(workers=2, **requested)), work=work
    )


@pytest.mark.parametrize(
    "requested", [{}, {"compile": True}, {"compile": True, "step_batch": 4}, {"precision": "float16"}], ids=str
)
def test_it_learns_and_the_cpu_gives_the_same_logits(parts, tmp_path, requested):
    fitted = train(parts, tmp_path, **requested)
    assert fitted.machine.device == "cuda"
    assert (fitted.test.logits.argmax(1) == fitted.test.labels).all()
    on_cpu = fitted.classifier.score(in_order(parts["test"], 4), "cpu")
    torch.testing.assert_close(fitted.test.logits, on_cpu.logits, atol=2e-5, rtol=2e-5)  # TF32 would be 1e-3 off.


def test_an_interrupted_run_equals_an_undisturbed_one(parts, tmp_path, monkeypatch):
    undisturbed, step = train(parts, tmp_path / "a", compile=True), ClipClassifier.training_step

    def interrupted(self, batch, index):
        if (self.current_epoch, index) == (2, 1):
            raise RuntimeError("power cut")
        return step(self, batch, index)

    with monkeypatch.context() as patch:
        patch.setattr(ClipClassifier, "training_step", interrupted)
        with pytest.raises(RuntimeError, match="power cut"):
            train(parts, tmp_path / "b", compile=True)
    resumed = train(parts, tmp_path / "b")
    assert resumed.history == undisturbed.history
    assert np.array_equal(resumed.test.scores, undisturbed.test.scores)


@pytest.mark.parametrize("step_batch", [8, 4])
def test_replaying_a_graph_equals_running_the_python(parts, tmp_path, monkeypatch, step_batch):
    replayed = train(parts, tmp_path / "replayed", compile=True, step_batch=step_batch)
    monkeypatch.setattr("bustle.training.callbacks.fused.can_replay", lambda _: False)
    run = train(parts, tmp_path / "run", compile=True, step_batch=step_batch)
    torch.testing.assert_close(replayed.test.logits, run.test.logits)


@pytest.mark.parametrize("model", ["aim", "i3d", "x3d", "cnn3d", "resnet3d"])
def test_the_fused_step_is_as_close_to_float32_as_the_plain_one(model):
    recipe = Configs().recipe([f"model={model}", "scale=small", "machine.compile=true"])
    ours, plain = errors(recipe)
    assert ours.no_worse_than(plain), (ours, plain)


@pytest.mark.parametrize(("modality", "dtype", "least"), [("rgb", torch.uint8, 0), ("flow", torch.int16, -256)])
def test_normalisation_is_the_cpus(modality, dtype, least):
    clips, to_input = torch.randint(least, 256, (2, 3, 4, 5, 3), dtype=dtype), ToNetworkInput(modality)
    torch.testing.assert_close(to_input(clips.cuda()).cpu(), to_input(clips))


def test_a_sweep_runs_on_the_gpu(bustle, footage, tmp_path):
    grid = ["model=i3d", "loss=bce,separation", "modality=two_stream", *TINY, "train.epochs=12", "machine.workers=2"]
    bustle("train", "-m", "--data", footage, "--out", out := tmp_path / "sweep", *grid, "machine.compile=true")
    assert len(rows_of(out / "results.csv")) == 2
    assert all(metrics_of(run.parent)["accuracy"] > 0.7 for run in out.glob("*flow*/metrics.json"))
