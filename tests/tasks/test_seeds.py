"""`split.seed` makes every choice of data, and `seed` makes none."""

import shutil
from pathlib import Path

import pytest
from footage import TINY, save, sliding

from bustle.support.errors import BustleError
from bustle.sweep.plan import plan
from bustle.sweep.request import cells_for


def splits(data, *words):
    jobs = plan(cells_for(words, [Path(data).absolute()]), lambda cells, manifest: None)
    return [([clip.sample.id for clip in job.split.clips], job.split.folds) for job in jobs]


@pytest.fixture
def sheet(tmp_path):
    for day in range(5):
        save(tmp_path / f"{day}.mp4", sliding(day, frames=64, height=32, width=32))
    (path := tmp_path / "a.csv").write_text("path,start,end\n" + "".join(f"{day}.mp4,1,3\n" for day in range(5)))
    return path


@pytest.mark.parametrize("words", ["split.val=0.2", "protocol=paper folds=3"])
def test_only_the_splits_seed_deals_the_clips(footage, words):
    first, same, other, same_other = splits(footage, *TINY, "model=i3d", *words.split(), "split.seed=0,1", "seed=0,1")
    assert first == same != other == same_other


@pytest.mark.slow
@pytest.mark.parametrize("words", [[*TINY, "model=i3d"], ["task=anomaly"], ["model=fcnn", "folds=2"]])
def test_only_the_splits_seed_deals_recordings_and_cuts_windows(sheet, words):
    first, same, other, same_other = splits(sheet, *words, "split.seed=0,1", "seed=0,1")
    assert first == same != other == same_other


@pytest.mark.slow
def test_the_split_can_follow_the_seed(footage):
    words = [*TINY, "model=i3d"]
    assert splits(footage, *words, "seed=0,1", "split.seed=${seed}") == splits(footage, *words, "split.seed=0,1")


@pytest.mark.slow
def test_a_datasets_own_split_leaves_the_seed_only_its_validation_scenes(footage, tmp_path):
    for video in footage.glob("*/*_0.mp4"):
        (folder := tmp_path / "data" / ("test" if video.name < "s2" else "train") / video.parent.name).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(video, folder)
    with pytest.raises(BustleError, match=r"split\.seed would have no effect"):
        splits("data", *TINY, "model=i3d", "split.seed=1")
    first, other = splits("data", *TINY, "model=i3d", "split.seed=0,1", "split.val=0.2")
    assert first != other
