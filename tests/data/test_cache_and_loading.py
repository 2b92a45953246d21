import os
import shutil

import numpy as np
import pytest
import torch
from footage import clips_of, numbered, numbers, save, sliding

from bustle import video
from bustle.data.cache import flow_codec
from bustle.data.cache.flow import fill_flow
from bustle.data.cache.ingest import Ingest
from bustle.data.datamodule import ClipDataModule
from bustle.data.datasets import CachedClips
from bustle.data.manifest import Manifest, Sample
from bustle.data.preprocessing import Preprocessing
from bustle.data.transforms import ToNetworkInput

FORM = Preprocessing(size=32, frames=4, crop=28)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def decoded_files(monkeypatch):
    paths, decode = [], video.decode
    monkeypatch.setattr(video, "decode", lambda path: paths.append(path) or decode(path))
    return paths


def ingest(samples, form=FORM):
    return Ingest(Manifest("test", samples, ["a"]), [form]).run()


def window(path, form=FORM, modality="rgb", moment=None):
    (clip,) = ingest([Sample("clip", path, "a")], form)[1]
    if modality == "flow":
        fill_flow([clip.source], form)
    return CachedClips([clip.source], [0], form, modality).__getitems__([(0, moment)])[0][0].numpy()


@pytest.mark.parametrize(
    ("length", "form", "expected"),
    [
        (10, FORM, [3, 4, 5, 6]),
        (3, Preprocessing(32, None, 7, None, 32), [0, 1, 2, 0, 1, 2, 0]),
        (16, Preprocessing(32, None, 16, 4, 32), [0, 5, 10, 15]),
        (16, Preprocessing(32, 2, 4, None, 32), [0, 4, 8, 12]),
    ],
)
def test_the_window_is_central_looped_thinned_or_resampled(tmp_path, length, form, expected):
    assert numbers(window(save(tmp_path / "a.mp4", numbered(length)), form)) == expected


def test_flow_is_scaled_by_each_axis_own_factor(tmp_path):
    path = save(tmp_path / "wide.mp4", sliding(0, dx=2, dy=1, frames=70, height=48, width=128))
    form = Preprocessing(size=64, frames=69, crop=40)
    mean = flow_codec.to_pixels(window(path, form, "flow")).mean((1, 2))
    assert mean == pytest.approx(np.tile([2 * 64 / 128, 1 * 64 / 48], (69, 1)), abs=0.08)


def test_one_frame_has_no_flow(tmp_path):
    assert not window(save(tmp_path / "a.mp4", numbered(1)), modality="flow").any()


def test_augmentation_follows_seed_and_epoch(tmp_path):
    path = save(tmp_path / "a.mp4", sliding(0, dx=2, frames=12))
    windows = [window(path, modality="flow", moment=(0, epoch)) for epoch in range(12)]
    assert {np.sign(np.median(codes[..., 0])) for codes in windows} == {-1, 1}
    assert len({codes.tobytes() for codes in windows}) > 9
    assert np.array_equal(windows[5], window(path, modality="flow", moment=(0, 5)))


def test_clips_cut_from_one_video_cost_one_decoding(tmp_path, monkeypatch):
    decoded_files, decode = [], video.decode_parts
    monkeypatch.setattr(video, "decode_parts", lambda path, *rest: decoded_files.append(path) or decode(path, *rest))
    frames = numbered(30, 32, 64)
    frames[:, :, :32] = 0
    path, right_half = save(tmp_path / "a.mp4", frames), (0.6, 0, 0.45, 1.02)
    ranges = [(20, 24), (2, 6), (4, 8), (26, 99), (40, 50)]
    manifest, clips = ingest([Sample(str(span), path, "a", "", "", *span, right_half) for span in ranges])
    windows, _ = CachedClips([c.source for c in clips], [0] * 4, FORM, "rgb").__getitems__(
        [(i, None) for i in range(4)]
    )
    assert [numbers(frames) for frames in windows] == [list(range(start, start + 4)) for start, _ in ranges[:4]]
    assert [entry.cause for entry in manifest.skipped] == ["the video ends before frame 40"]
    assert decoded_files == [path]


def test_a_moved_video_is_not_decoded_again_and_a_replaced_one_is(tmp_path, decoded_files):
    window(first := save(tmp_path / "a.mp4", numbered(4)))
    window(moved := first.rename(tmp_path / "b.mp4"))
    assert len(decoded_files) == 1
    before = moved.stat()
    shutil.copyfile(save(tmp_path / "other.mp4", numbered(4)[::-1]), moved)
    os.utime(moved, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert numbers(window(moved)) == [3, 2, 1, 0]


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_truncated_entries_are_made_again(tmp_path, kept):
    whole = window(path := save(tmp_path / "a.mp4", sliding(0, dx=1)), modality="flow")
    for entry in (tmp_path / "cache").glob("*/*/*"):
        os.truncate(entry, int(entry.stat().st_size * kept))
    assert np.array_equal(window(path, modality="flow"), whole)


def test_flow_settings_are_part_of_the_key(monkeypatch):
    from bustle import flow

    usual, other = FORM.flow_entry("source"), flow.TVL1Settings(warps=2)
    monkeypatch.setattr(flow, "TVL1Settings", lambda: other)
    assert FORM.flow_entry("source") != usual


def test_workers_give_the_same_batches_and_none_is_short(footage):
    clips = clips_of(footage, [FORM])[:17]
    dataset = CachedClips([clip.source for clip in clips], range(17), FORM, "rgb")
    alone, shared = (
        list(ClipDataModule({"train": dataset}, batch=8, step_batch=8, seed=3, workers=workers).train_dataloader())
        for workers in (0, 2)
    )
    assert [len(labels) for _, labels in alone] == [8, 8]
    torch.testing.assert_close(alone, shared)


def test_normalisation_matches_its_formula_and_stays_channels_last():
    clips = torch.randint(256, (2, 3, 4, 5, 3), dtype=torch.uint8)
    normalised = ToNetworkInput("rgb")(clips)
    torch.testing.assert_close(normalised, (clips.permute(0, 4, 1, 2, 3) / 255 - 0.45) / 0.225)
    torch.testing.assert_close(normalised, ToNetworkInput("rgb").normalized(clips.float()).permute(0, 4, 1, 2, 3))
    assert normalised.is_contiguous(memory_format=torch.channels_last_3d)
