"""The same scene, filmed at several rates, gets the same answer from every model; or is refused."""

import numpy as np
import pytest
import torch
from footage import save, texture

from bustle import video
from bustle.data.manifest import recording
from bustle.data.preprocessing import Preprocessing
from bustle.evaluation.scoring import ScoringOptions
from bustle.people.rules import Rules
from bustle.support.errors import BustleError, UnreadableVideo
from bustle.sweep.config import Configs
from bustle.tasks.anomaly.learn import learn
from bustle.tasks.anomaly.sampling import Sampling
from bustle.tasks.anomaly.scorer import VectorScorer
from bustle.tasks.anomaly.vectors import VectorModelSpec
from bustle.tasks.clip.scorer import ClipScorer
from bustle.tasks.group.model_spec import GroupModelSpec
from bustle.tasks.group.people import People
from bustle.tasks.group.scorer import GroupScorer
from bustle.training.classifier import Classifier
from bustle.training.model_spec import ModelSpec, Pace

FILE, STREAM = ScoringOptions(threads=1), ScoringOptions(live=True, threads=1)


def walkers(fps, seconds, running=(0, 0), start=0):
    """Three people who cross at 15 pixels a second, and three times as fast while `running`."""
    ground, person = texture(0, 64, 96) // 2, 255 - texture(1, 12, 12) // 2
    frames = np.tile(ground, (round(fps * seconds), 1, 1, 1))
    for index, frame in enumerate(frames):
        time = index / fps
        gone = round(15 * (start + time + 2 * (np.clip(time, *running) - running[0])))
        for lane in range(3):
            frame[10 + 16 * lane :][:12, (gone + 37 * lane + np.arange(12)) % 96] = person
    return frames


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    """It learns from a set of mixed rates."""
    folder = tmp_path_factory.mktemp("calm")
    paths = {save(folder / f"{at}.mp4", walkers(fps, 7, start=at), fps): 7 * fps for at, fps in enumerate((30, 5, 30))}
    stretches = [recording(path.name, path, end=end) for path, end in paths.items()]
    return learn(Configs().recipe(["task=anomaly"]), stretches[:2], stretches[2:], "cpu")[0]


@pytest.mark.parametrize("fps", [60, 30, 25, 12, 7, 5])
def test_the_same_running_is_found_at_any_rate_and_walking_is_not(detector, fps):
    found = list(detector.score_stream(video.from_array(walkers(fps, 6, running=(2, 4)), fps), FILE))
    assert min(one.score for one in found if 2.5 < one.start < 3.5) > 0.8
    assert np.median([one.score for one in found if not 1.2 < one.start < 4.8]) < 0.5


class Speedometer(torch.nn.Module):
    """Its logits are the least and the most that anything changes from one step to the next."""

    def __init__(self, flow, **facts):
        super().__init__()
        self.flow = flow

    def forward(self, clips):
        change = (clips - clips.median() if self.flow else clips.diff(dim=2)).abs().mean((1, 3, 4))
        return torch.stack([change.amin(1), change.amax(1)], 1).log()


def classifier(kind, modality="rgb", fps=10, frames=8, **more):
    model = {"_target_": f"{__name__}.Speedometer", "flow": modality == "flow"}
    form, loss = Preprocessing(48, fps, frames, None, 48, False), {"_target_": "bustle.losses.BinaryCrossEntropy"}
    spec = kind(["normal", "other"], modality, form, model, loss, pace=Pace(10, 1, 1), **more)
    return Classifier(spec, [3, frames, 48, 48])


def group_scorer(modality, fps):
    people = People({}, Rules(span=8), "normal", "crop")
    everyone = np.array([[0, 0, 96, 64, 1.0]])
    return GroupScorer([classifier(GroupModelSpec, modality, fps, people=people)], "cpu", lambda *_: everyone)


SCORERS = {
    "clip": lambda modality, fps: ClipScorer([classifier(ModelSpec, modality, fps)], "cpu"),
    "group": group_scorer,
}


@pytest.mark.parametrize("model_fps", [10, None])
@pytest.mark.parametrize("modality", ["rgb", "flow"])
@pytest.mark.parametrize("task", SCORERS)
def test_a_network_sees_the_same_steady_motion_at_any_rate(task, modality, model_fps):
    scorer = SCORERS[task](modality, model_fps)

    def motion(method, options, fps):
        scores = next(method(video.from_array(walkers(fps, 1.5, running=(0, 9)), fps), options)).scores
        return scores / (1 - scores)

    for method, options in ((scorer.score_clip, FILE), (scorer.score_unbroken, STREAM)):
        expected = motion(method, options, 10)
        for fps in (5, 7.5, 30):
            assert motion(method, options, fps) == pytest.approx(expected, rel=0.3), fps


def test_motion_vectors_come_at_the_models_rate_and_in_its_steps():
    spec = classifier(VectorModelSpec, sampling=Sampling(64, 96, 15, 30, interpolated=True)).model_spec
    fast, slow = (
        torch.stack([one.values for one in spec.vectors(video.from_array(walkers(fps, 1.2), fps), 16, 1)])[:15, ..., 0]
        for fps in (30, 5)
    )
    assert len(slow) == 15 and slow.float().mean((1, 2)) == pytest.approx(float(fast.float().mean()), rel=0.3)


def test_every_model_refuses_a_rate_that_is_too_low(detector, tmp_path):
    vectors = VectorScorer([classifier(VectorModelSpec, sampling=detector.sampling)], "cpu")
    frames = walkers(2, 6)
    path = save(tmp_path / "slow.mp4", frames, 2)
    for scorer in (detector, vectors, *(make("rgb", fps) for make in SCORERS.values() for fps in (10, None))):
        for method in (scorer.score_clip, scorer.score_stream):
            with pytest.raises(UnreadableVideo, match=r"slow\.mp4: .* is 2 fps, .* at least 4 fps"):
                list(method(video.decode(path), ScoringOptions(path, threads=1)))
        with pytest.raises(BustleError, match=r"is 2 fps, .* at least 4 fps"):
            list(scorer.score_unbroken(video.from_array(frames, 2), STREAM))
