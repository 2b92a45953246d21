"""An option has its effect, or is refused before any work."""

from dataclasses import replace

import pytest
from footage import TINY, clips_of, save, sliding
from frozen import FROZEN

import bustle as package
from bustle.data.splits.clips import Shares, split_clips
from bustle.data.splits.scenes import find_scenes
from bustle.support.errors import BustleError

CLIPS, SHEET, CALM = "--data clips", "--data a.csv", "--data 0.mp4"
UNUSED = {
    f"{CLIPS}": "clip.augment=true clip.crop=100 clip.keep=2 clip.frames=9 pretrained=kinetics machine.workers=2 "
    "windows.most=9 detector=mot",
    f"{CLIPS} model=aim": "clip.keep=999 windows.seconds=3",
    f"{CLIPS} model=aim folds=2": "split.test=0.5",
    f"{CLIPS} task=group normal=down": "clip.augment=true group.crops=50 windows.seconds=3",
    f"{CLIPS} model=glbrf normal=down people.together=false": "clip.augment=true people.reach=2",
    f"{SHEET} model=aim": "windows.seconds=3 protocol=paper",
    f"{SHEET} false_alarms_per_hour=5000": "alarm.threshold=0.9",
    f"{CALM} task=anomaly": "loss=bce train.epochs=3 train.lr=1 clip.size=512 clip.augment=true pretrained=kinetics "
    "anomaly.search=true machine.compile=true machine.step_batch=4 windows.most=9 protocol=paper",
    f"{CALM} model=cascade": "loss=focal clip.fps=5 machine.precision=float16 train.balance=weights",
    f"{SHEET} model=fcnn": "clip.augment=true clip.frames=4 clip.fps=5 anomaly.smoothing=1 "
    "anomaly.false_alarm_share=0.1",
}


@pytest.fixture
def desk(footage, tmp_path):
    (tmp_path / "clips").symlink_to(footage)
    for day in range(2):
        save(tmp_path / f"{day}.mp4", sliding(day, frames=24))
    (tmp_path / "a.csv").write_text("path,start,end\n0.mp4,1,2\n1.mp4,1,2\n")


@pytest.mark.parametrize(("command", "options"), UNUSED.items())
@pytest.mark.slow
def test_an_option_without_effect_is_refused(bustle, desk, tmp_path, command, options):
    for option in options.split():
        printed = bustle("train", *command.split(), option, "--out", "run", code=2)
        assert f"{option.partition('=')[0]} would have no effect" in printed
    assert not (tmp_path / "run").exists()


def test_a_grid_says_which_cells_an_option_passes_by(bustle, footage):
    printed = bustle("prepare", "--data", footage, *TINY, "model=i3d", "clip.keep=2,9")
    assert "clip.keep does not apply to clip.keep=9" in printed


@pytest.mark.parametrize("option", ["machine.threads=2", "detector=mot", "clip.size=64", "seed=1"])
def test_a_finished_run_refuses_what_it_cannot_change(option):
    with pytest.raises(BustleError, match="option of this finished run"):
        package.load(FROZEN / "1/table/seed=0", option)


def test_split_val_takes_whole_training_scenes_where_the_datasets_split_has_no_validation_set(footage):
    clips = clips_of(footage)
    parts = ["test" if clip.sample.scene in {"scene0", "scene1"} else "train" for clip in clips]
    clips = [replace(clip, sample=replace(clip.sample, split=part)) for clip, part in zip(clips, parts, strict=True)]
    split = split_clips(clips, find_scenes(clips), protocol="by_scene", folds=1, shares=Shares(val=0.2), seed=0)
    scenes = {part: {split.scenes[index] for index in split.members(0, part)} for part in ("train", "val", "test")}
    assert scenes["test"] == {"scene0", "scene1"} and (len(scenes["val"]), len(scenes["train"])) == (2, 6)
