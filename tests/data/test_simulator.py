import numpy as np
import pytest
from scipy import stats

from bustle import video
from bustle.data.adapters.crowd11 import CLASSES
from bustle.data.adapters.synthetic import Synthetic
from bustle.data.simulator.behaviours import BEHAVIOURS
from bustle.data.simulator.camera import film
from bustle.flow import tvl1

TIMES = np.arange(65) / 24


def test_behaviours_are_in_crowd11s_order():
    assert [behaviour.__name__ for behaviour in BEHAVIOURS] == [name.lower().replace(" ", "_") for name in CLASSES]


def test_the_same_seed_writes_the_same_real_files(tmp_path, monkeypatch):
    contents = []
    for cache, seed in (("a", 0), ("b", 0), ("c", 1)):
        monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / cache))
        manifest = Synthetic(scenes=1, frames=4, size=32, seed=seed).read()
        contents.append([sample.path.read_bytes() for sample in manifest.samples])
    assert contents[0] == contents[1] != contents[2]
    assert manifest.synthetic
    assert video.read(manifest.samples[3].path).shape == (4, 32, 32, 3)


@pytest.mark.parametrize("flow_class", range(2, 7))
def test_any_single_frame_of_a_flow_is_an_even_scatter(flow_class):
    tracks = [BEHAVIOURS[flow_class](np.random.default_rng(seed), TIMES) for seed in range(40)]
    for frame in (0, 32, 64):
        people = np.concatenate([track[frame] for track in tracks])
        in_view = people[(np.abs(people) < 0.5).all(1)]
        assert len(in_view) / 40 == pytest.approx(60, rel=0.1)
        assert stats.chisquare(np.histogram2d(*in_view.T, bins=4)[0].ravel()).pvalue > 1e-3


@pytest.mark.parametrize(("flow_class", "sign"), [(5, -1), (6, 1)])
def test_merging_closes_in_and_diverging_spreads(flow_class, sign):
    track = BEHAVIOURS[flow_class](np.random.default_rng(0), TIMES)
    assert (np.sign(np.abs(track[-1, :, 1]) - np.abs(track[0, :, 1])) == sign).all()


def test_headings_go_all_round():
    clips = (film(seed=0, scene=scene, behaviour=2, frames=2, size=48)[..., 1] for scene in range(24))
    assert len({tuple(np.sign(tvl1(clip).mean((0, 1, 2)))) for clip in clips}) == 4
