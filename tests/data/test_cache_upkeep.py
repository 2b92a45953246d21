import os
import shutil
import signal
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest
from footage import TINY, clips_of
from processes import exit_code, forked, names_in

from bustle.data.cache import upkeep
from bustle.data.cache.entries import create_entry, entry_path, is_cached
from bustle.data.cache.flow import fill_flow
from bustle.data.cache.sharing import fill
from bustle.data.preprocessing import Preprocessing
from bustle.support.errors import BustleError
from bustle.support.files import write_text

DAY = 86400


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def aged(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)
    return path


def entry(name, days, size=100_000, stage="frames"):
    with create_entry(path := entry_path(stage, name)) as made:
        made.append(bytes(size))
    return aged(path, days)


def test_the_cache_is_listed_and_pruned_by_age_and_by_size(bustle, root):
    assert "Nothing is cached" in bustle("cache")
    old, used, middle, new = entry(1, 40), entry(2, 50), entry(3, 10, stage="flow"), entry(4, 1)
    others = [root / "downloads/weights.pyth", root / "photos/me/cat.jpg", root / "frames/notes.txt"]
    for file in others:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        aged(file, 99)
    assert is_cached(used)
    rows = {line.split()[0]: line.split()[1:] for line in bustle("cache").splitlines() if line.strip()}
    assert rows["frames"] == ["3", "300.1", "kB", "40", "days", "ago"]
    assert "photos" not in rows

    def left():
        return [path for path in (old, used, middle, new) if path.exists()]

    assert "Removed 1 entry (100.0 kB)" in bustle("cache", "prune")
    assert left() == [used, middle, new]
    bustle("cache", "prune", "--max-gb", "0.00025")
    assert left() == [used, new]
    bustle("cache", "prune", "--unused-days", "0")
    assert left() == []
    assert all(file.exists() for file in others)
    assert "go with" in bustle("cache", "--max-gb", "1", code=2)


def test_an_entry_asked_for_in_the_midst_of_pruning_is_never_promised_and_then_removed(monkeypatch):
    path, answers, contents = entry(1, 40), [], upkeep.contents
    asker = threading.Thread(target=lambda: answers.append(is_cached(path)))

    def then_ask():
        seen = contents()
        asker.start()
        asker.join(0.1)
        return seen

    monkeypatch.setattr(upkeep, "contents", then_ask)
    upkeep.prune(unused_seconds=DAY, most_bytes=1e9)
    asker.join()
    assert answers == [False] == [path.exists()]


@pytest.mark.slow
def test_pruning_everything_again_and_again_does_not_disturb_a_sweep(bustle, footage, root, tmp_path):
    words = ["--data", footage, *TINY, "model=aim", "modality=flow"]
    bustle("prepare", *words)
    for path in root.glob("*/??/*"):
        aged(path, 40)
    unneeded, printed = entry("of another dataset", 40), ""
    sweep = forked(["train", "-m", *words, "--out", "out"], tmp_path / "log")
    while sweep.is_alive():
        time.sleep(0.05)
        if (tmp_path / "out").exists() and not (tmp_path / "out/report.html").exists():
            printed += bustle("cache", "prune", "--max-gb", "0")
    assert exit_code(sweep) == 0, (tmp_path / "log").read_text()
    assert "that a running command may need" in printed
    assert not unneeded.exists()
    bustle("cache", "prune", "--max-gb", "0")
    assert not list(root.glob("*/??/*"))


def test_what_a_killed_command_had_half_written_goes_and_a_running_ones_stays(root):
    with upkeep.using_cache(), create_entry(path := entry_path("flow", "living")):
        if not (child := os.fork()):
            with upkeep.using_cache(), create_entry(entry_path("flow", "killed")):
                os.kill(os.getpid(), signal.SIGKILL)
        os.waitpid(child, 0)
        assert len(list(root.rglob(".partial-*"))) == 2
        with upkeep.using_cache():
            assert [file.parent for file in root.rglob(".partial-*")] == [path.parent]
    assert is_cached(path)
    assert names_in(root / "locks/commands") == []


def test_in_any_other_folder_a_half_written_file_goes_after_a_day(tmp_path):
    old, recent, mine = (tmp_path / f".partial-{name}.mp4" for name in ("0123456789ab-1", "0123456789ab-2", "notes"))
    for file, days in ((old, 2), (recent, 0.5), (mine, 2)):
        file.touch()
        aged(file, days)
    write_text(tmp_path / "events.csv", "")
    assert [file.exists() for file in (old, recent, mine)] == [False, True, True]


def test_workers_share_out_entries_and_finish_those_of_one_that_fails():
    wanted, made = {entry_path("flow", number): number for number in range(12)}, []

    def work(name):
        def compute(number):
            time.sleep(0.01)
            if name == "failing":
                raise OSError
            made.append((number, name))
            entry(number, 0, 1, "flow")

        try:
            fill("Filling", wanted, compute)
        except OSError:
            return
        complete.append(all(map(is_cached, wanted)))

    complete, workers = [], [threading.Thread(target=work, args=[name]) for name in ("failing", "a", "b")]
    for act in (threading.Thread.start, threading.Thread.join):
        for worker in workers:
            act(worker)
    assert Counter(number for number, _ in made) == Counter(range(12))
    assert complete == [True, True]


def test_room_is_checked_before_each_stage_and_the_estimate_is_near(footage, root, monkeypatch):
    form, free = Preprocessing(size=32, frames=4, crop=28), SimpleNamespace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: free)
    with pytest.raises(BustleError, match=r"frames will take about 37\d.\d kB, .* has only 100.0 kB free"):
        clips_of(footage, [form])
    assert not (root / "frames").exists()
    free.free = 400_000
    sources = [clip.source for clip in clips_of(footage, [form])]
    assert sum(path.stat().st_size for path in root.glob("frames/*/*")) == pytest.approx(375_000, rel=0.4)
    free.free = 10_000
    with pytest.raises(BustleError, match="flow will take"):
        fill_flow(sources, form, "cpu")
    assert not (root / "flow").exists()
    assert len(clips_of(footage, [form])) == 40, "what is cached needs no room"
