import copy
import json
import os
import signal
import zipfile
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from footage import clips_of
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from bustle.acceleration.cuda_graphs import Graphed
from bustle.data.preprocessing import Preprocessing
from bustle.models.i3d import I3D
from bustle.models.x3d import x3d
from bustle.support.errors import BustleError
from bustle.support.pytorchvideo import pytorchvideo
from bustle.training import hardware as machine
from bustle.training.callbacks.fused import fast_forward
from bustle.training.classifier import Classifier
from bustle.training.fit import fit
from bustle.training.model_spec import ModelSpec
from bustle.training.module import ClipClassifier
from bustle.training.optimization import cosine
from bustle.training.pieces import split
from bustle.training.pretrained import load_pretrained
from bustle.training.settings import MachineSettings, Training, TrainingSettings
from bustle.training.weights import read_header

AIM = {"_target_": "bustle.models.aim.AIM", "width": 0.1, "dropout": 0.2}
SEPARATION = {"_target_": "bustle.losses.SeparationLoss"}
MODEL_SPEC = ModelSpec(["across", "down"], "flow", Preprocessing(32, None, 4, None, 28), AIM, SEPARATION)
TRAINING = Training(epochs=4, batch=8, optimizer="adamw", lr=0.005)
FLAT = replace(MODEL_SPEC, model={"_target_": f"{__name__}.in_two_dimensions"})


def in_two_dimensions(*, classes, channels):
    body = nn.Conv2d(channels, 8, 3), nn.BatchNorm2d(8), nn.ReLU()
    return nn.Sequential(nn.Flatten(2, 3), *body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, classes))


@pytest.fixture(scope="module")
def train(footage):
    clips = clips_of(footage, [MODEL_SPEC.clip])
    MODEL_SPEC.fill_cache(clips, "cpu")

    def run(work, model_spec=MODEL_SPEC, training=TRAINING, parts=None, **requested):
        datasets = {}
        for part, scenes in (parts or {"train": "0123456", "test": "789"}).items():
            own = [clip for clip in clips if clip.sample.scene[-1] in scenes]
            datasets[part] = model_spec.dataset(own, [int(c.sample.label == "down") for c in own])
        return fit(
            model_spec,
            datasets,
            TrainingSettings(train=training, machine=MachineSettings(threads=1, **requested)),
            work=work,
        )

    return run


def accuracy(fitted):
    return (fitted.test.logits.argmax(1) == fitted.test.labels).float().mean()


@pytest.mark.parametrize("loss", ["SoftmaxLoss", "BinaryCrossEntropy", "FocalLoss", "SeparationLoss"])
def test_the_papers_optimiser_learns_under_each_loss(train, tmp_path, loss):
    model_spec = replace(MODEL_SPEC, loss={"_target_": f"bustle.losses.{loss}"})
    # Near the paper's batch of 16. With 8, a rate of 0.1 fails on about one seed in six.
    fitted = train(tmp_path, model_spec, Training(epochs=30, batch=14))
    assert accuracy(fitted) == 1


@pytest.mark.parametrize(("stop_at", "workers", "fused"), [((0, 1), 0, False), ((2, 1), 1, True)])
def test_an_interrupted_run_equals_an_undisturbed_one(train, tmp_path, monkeypatch, stop_at, workers, fused):
    train = partial(train, compile=fused, precision="float32")
    undisturbed, step, epochs = train(tmp_path / "a", device="cpu"), ClipClassifier.training_step, set()

    def interrupted(self, batch, index):
        if (self.current_epoch, index) == stop_at:
            raise RuntimeError("power cut")
        return step(self, batch, index)

    monkeypatch.setattr(ClipClassifier, "training_step", interrupted)
    with pytest.raises(RuntimeError, match="power cut"):
        train(tmp_path / "b", device="cpu")
    monkeypatch.setattr(ClipClassifier, "training_step", lambda s, *rest: epochs.add(s.current_epoch) or step(s, *rest))
    for _ in range(2):  # The second call finds all epochs done.
        resumed = train(tmp_path / "b", device="cpu", workers=workers)
        assert np.array_equal(resumed.test.scores, undisturbed.test.scores)
        assert resumed.history == undisturbed.history
    assert epochs == set(range(stop_at[0], 4))


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_weight(path):
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        largest = archive.read(
            max(archive.infolist(), key=lambda member: "/data/" in member.filename and member.file_size)
        )
    content[content.index(largest)] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "names", "redone"),
    [
        (cut_short, ["last.ckpt", "machine.json"], {2}),
        (flip_a_weight, ["last.ckpt"], {2}),
        (cut_short, ["last.ckpt", "previous.ckpt"], {0, 1, 2}),
    ],
)
def test_a_damaged_checkpoint_costs_one_epoch(train, tmp_path, monkeypatch, damage, names, redone):
    work, step, epochs = tmp_path / "a::b [c]", ClipClassifier.training_step, set()
    settings = {"training": replace(TRAINING, epochs=3, batch=28), "device": "cpu"}
    undisturbed = train(work, **settings)
    for name in names:
        damage(work / name)
    monkeypatch.setattr(ClipClassifier, "training_step", lambda s, *rest: epochs.add(s.current_epoch) or step(s, *rest))
    assert np.array_equal(train(work, **settings).test.scores, undisturbed.test.scores)
    assert epochs == redone


def test_resuming_starts_from_the_last_epoch_and_remembers_the_best(train, tmp_path, monkeypatch):
    """The checkpoint holds plain values only, and is read once."""
    from torchmetrics.classification import MulticlassAccuracy

    loads, load, accuracies = [], torch.load, iter([0.9] * 3 + [0.1] * 6)
    monkeypatch.setattr(MulticlassAccuracy, "compute", lambda _: torch.tensor(next(accuracies)))
    parts = {"train": "01", "val": "5", "test": "7"}
    train(tmp_path, training=replace(TRAINING, epochs=2), parts=parts)
    monkeypatch.setattr(torch, "load", lambda *given, **options: loads.append(options) or load(*given, **options))
    resumed = train(tmp_path, training=replace(TRAINING, epochs=3), parts=parts)
    assert (resumed.epoch, len(resumed.history), next(accuracies, None)) == (1, 9, None)
    assert loads == [{"weights_only": True}]


def test_a_resumed_run_keeps_its_first_choices_but_for_those_that_the_user_changes(train, tmp_path):
    settings = {"model_spec": FLAT, "training": replace(TRAINING, epochs=1), "parts": {"train": "01", "test": "7"}}
    train(tmp_path, **settings, step_batch=6, precision="bfloat16")
    resumed = train(tmp_path, **settings, step_batch=4).machine
    assert (resumed.step_batch, resumed.precision) == (4, "bfloat16")


def test_ctrl_c_stays_an_interruption(train, tmp_path, monkeypatch):
    handler = signal.getsignal(signal.SIGINT)
    monkeypatch.setattr(ClipClassifier, "training_step", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path)
    assert signal.getsignal(signal.SIGINT) is handler


def test_test_clips_do_not_touch_the_weights(train, tmp_path):
    one, other = (train(tmp_path / s, parts={"train": "01234", "test": s}, device="cpu") for s in ("567", "9"))
    torch.testing.assert_close(
        one.classifier.network.state_dict(), other.classifier.network.state_dict(), atol=0, rtol=0
    )
    assert one.epoch == 4


def test_a_validation_set_chooses_the_epoch(train, tmp_path):
    fitted = train(tmp_path, parts={"train": "01234", "val": "56", "test": "789"})
    by_epoch = {row["epoch"]: row["accuracy"] for row in fitted.history if row["part"] == "val"}
    assert by_epoch[fitted.epoch] == max(by_epoch.values())


def without_batch_norm(*, classes, channels):
    return torch.nn.Sequential(torch.nn.Conv3d(channels, classes, 3), torch.nn.AdaptiveAvgPool3d(1), torch.nn.Flatten())


def test_a_batch_that_does_not_fit_is_accumulated_exactly(train, tmp_path, monkeypatch):
    model_spec = replace(MODEL_SPEC, model={"_target_": f"{__name__}.without_batch_norm"})
    training = Training(epochs=2, batch=11)
    whole = train(tmp_path / "a", model_spec, training, precision="float32")
    monkeypatch.setattr(machine, "free_memory", lambda device: 200_000)
    pieces = train(tmp_path / "b", model_spec, training, precision="float32")
    assert 2 <= pieces.machine.step_batch < 6 < whole.machine.step_batch
    torch.testing.assert_close(pieces.test.logits, whole.test.logits, atol=1e-4, rtol=1e-4)
    for fitted in (whole, pieces):  # The 12 test clips come as 11 and 1, or in small pieces.
        expected = float(fitted.classifier.loss(fitted.test.logits, fitted.test.labels))
        assert fitted.history[-1]["loss"] == pytest.approx(expected, rel=1e-5)


def test_no_piece_of_a_batch_is_a_single_clip():
    for size in range(2, 20):
        pieces = [len(labels) for _, labels in split((torch.zeros(size), torch.zeros(size)), 2)]
        assert sum(pieces) == size
        assert set(pieces) <= {2, 3}


def test_fusing_is_chosen_where_it_pays_and_gives_the_same_result(train, tmp_path):
    model_spec = replace(MODEL_SPEC, model={"_target_": f"{__name__}.without_batch_norm"})
    plain, fused = (
        train(
            tmp_path / str(wish),
            model_spec,
            Training(epochs=1, batch=14),
            device="cpu",
            precision="float32",
            compile=wish,
        )
        for wish in (None, True)
    )
    assert (plain.machine.compile, fused.machine.compile) == (False, True)
    assert fused.classifier.network.state_dict().keys() == plain.classifier.network.state_dict().keys()
    torch.testing.assert_close(fused.test.logits, plain.test.logits, atol=1e-4, rtol=1e-4)

    def chosen(threads):
        requested = MachineSettings("cpu", precision="float32", threads=threads)
        return machine.suit(requested, plain.classifier.network, torch.ones(2, 2, 4, 8, 8), 2, 10**6).compile

    assert (chosen(2), chosen(16)) == (True, False)


def test_a_network_without_fused_kernels_is_compiled_on_request(monkeypatch):
    graphs, real, network = [], torch.compile, nn.Linear(3, 2)
    monkeypatch.setattr(torch, "compile", lambda net: real(net, backend=lambda graph, _: graphs.append(graph) or graph))
    forward = fast_forward(network, nn.Identity(), machine.Machine("cpu", "float32", 1, 0, 4, True))
    logits = forward(x := torch.randn(4, 3))
    assert graphs
    torch.testing.assert_close(logits, network(x))


def test_recording_a_graph_leaves_no_trace_and_each_mode_has_its_own(monkeypatch):
    """PyTorch's recorder needs a GPU, so this one only rehearses."""
    recorded, network, clips = [], nn.Sequential(nn.BatchNorm1d(3), nn.Dropout()), torch.randn(4, 3)

    def record(module, samples, **_):
        module(*samples)
        recorded.append(network.training)
        return module

    monkeypatch.setattr(torch.cuda, "make_graphed_callables", record)
    outcomes = []
    for forward in (plain := copy.deepcopy(network), Graphed(network, nn.Identity(), nullcontext)):
        torch.manual_seed(0)
        outcomes.append([forward(clips), forward(clips[:2]), forward(clips)])
    torch.testing.assert_close((outcomes[1], network.state_dict()), (outcomes[0], plain.state_dict()))
    network.eval()
    torch.testing.assert_close(forward(clips), plain.eval()(clips))
    assert recorded == [True, False]


def test_training_in_bfloat16(train, tmp_path):
    assert accuracy(train(tmp_path, FLAT, replace(TRAINING, epochs=12, batch=14, lr=0.05), precision="bfloat16")) > 0.9


def test_a_cpu_trains_3d_networks_in_float32_only(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    given = without_batch_norm(classes=2, channels=2), torch.ones(2, 2, 4, 8, 8), 2
    assert machine.suit(MachineSettings("cpu"), *given).precision == "float32"
    with pytest.raises(BustleError, match="wrong gradients"):
        machine.suit(MachineSettings("cpu", precision="bfloat16"), *given)


def test_a_loss_that_turns_nan_stops_the_run(train, tmp_path):
    with pytest.raises(BustleError, match="The loss became nan in epoch 1"):
        train(tmp_path, training=Training(epochs=3, batch=4, lr=1e30))


def test_the_cosine_schedule_is_pytorchs():
    """At the middle of each step."""
    ours, theirs = (torch.optim.SGD([torch.zeros(1)], lr=0.1) for _ in range(2))
    schedule, half_steps = cosine(ours, 10), torch.optim.lr_scheduler.CosineAnnealingLR(theirs, 20)
    ours.step(), theirs.step()
    for _ in range(10):
        half_steps.step()
        assert schedule.get_last_lr() == pytest.approx(half_steps.get_last_lr())
        schedule.step(), half_steps.step()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": {"_target_": "collections.OrderedDict"}}, "no config here names"),
        ({"model": AIM | {"rates": [{"_target_": "collections.OrderedDict"}]}}, "no config here names"),
        ({"model": AIM | {"width": "${oc.env:HOME}"}}, "no config here names"),
        ({"format": 2}, "needs a newer Bustle"),
    ],
)
def test_weights_name_only_trusted_code(tmp_path, change, message):
    path, trusted = tmp_path / "w.safetensors", {AIM["_target_"], SEPARATION["_target_"]}
    Classifier(MODEL_SPEC, (2, 4, 28, 28)).save(path)
    header = read_header(path, trusted)
    loaded = Classifier.load(path, ModelSpec.from_header(header, tmp_path), header["input_shape"])
    assert loaded.model_spec == replace(MODEL_SPEC, mean_and_std=[0.0, 36.0])
    with safe_open(path, "pt") as file:
        about = json.loads(file.metadata()["bustle"])
    save_file(load_file(path), other := tmp_path / "other.safetensors", {"bustle": json.dumps(about | change)})
    with pytest.raises(BustleError, match=message):
        read_header(other, trusted)


def test_a_pytorchvideo_checkpoint_starts_a_flow_network(tmp_path):
    source, network = pytorchvideo("models.hub").x3d_m(), x3d(classes=5, channels=2)
    torch.save({"model_state": source.state_dict(), "epoch": 299}, path := tmp_path / "X3D_M.pyth")
    load_pretrained(network, path)
    grey = torch.randn(1, 1, 4, 32, 32)
    ours, theirs = network.eval().blocks[0], source.eval().blocks[0]
    torch.testing.assert_close(ours(grey.expand(-1, 2, -1, -1, -1)), theirs(grey.expand(-1, 3, -1, -1, -1)))
    torch.testing.assert_close(network.blocks[4].state_dict(), source.blocks[4].state_dict())

    with pytest.raises(BustleError, match="does not fit this model"):
        load_pretrained(I3D(classes=5, width=0.1), path)
    torch.save({"model_state": source.blocks[0].conv.conv_t}, path)
    with pytest.raises(BustleError, match="Pickled code is never run"):
        load_pretrained(network, path)
