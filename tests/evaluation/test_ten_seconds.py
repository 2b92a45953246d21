import numpy as np
import pytest

from bustle import video
from bustle.data.manifest import Sample
from bustle.evaluation.predictions import Predictions
from bustle.evaluation.ten_seconds import piece_ends, ten_second_metrics


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    """Of twenty seconds at 5 fps, from the frames that are abnormal, those called so, and those tested."""
    video.write(path := tmp_path_factory.mktemp("ten") / "a.mp4", np.zeros((100, 16, 16, 3), np.uint8), fps=5)

    def metrics(abnormal, called, tested=range(100)):
        tested = np.random.default_rng(0).permutation(tested)
        frames = [Sample(str(index), path, "", start=index, end=index + 1) for index in tested]
        labels, answers = (np.isin(tested, own).astype(int) for own in (abnormal, called))
        return ten_second_metrics(frames, Predictions([], 0 * labels, 0 * labels, labels, np.eye(2)[answers]))

    return metrics


def test_a_last_piece_of_under_five_seconds_joins_the_one_before():
    assert [piece_ends(seconds) for seconds in (3, 14, 26)] == [[3], [14], [10, 20, 26]]


def test_ten_seconds_are_abnormal_from_over_a_fifth_of_their_frames(judge):
    assert judge(range(50), range(11)) == {"ten_second_accuracy": 1, "n_ten_seconds": 2}
    assert judge(range(50), range(10))["ten_second_accuracy"] == 0.5
    assert judge([], range(40, 60))["ten_second_accuracy"] == 1, "each piece has only a fifth"
    assert judge([], range(39, 61))["ten_second_accuracy"] == 0


def test_thinning_the_normal_frames_does_not_make_a_short_incident_long(judge):
    assert judge(range(21, 25), [], [*range(0, 100, 5), *range(21, 25)])["ten_second_accuracy"] == 1
