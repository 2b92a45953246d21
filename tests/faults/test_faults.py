"""What goes wrong in a week, done to real runs."""

import errno
import json
import os
import resource
import shutil
import socket
import sys
import time
from collections import Counter

import pytest
from footage import TINY, moving_dataset, rows_of, save, sliding
from processes import contents_of, exit_code, forked, predictions_in

from bustle.runs import store

AIM = [*TINY, "model=aim"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("bustle.sweep.runner.forecast", lambda *_, **__: None)  # It times a network for seconds.


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return moving_dataset(tmp_path_factory.mktemp("faults") / "data", scenes=5)


def predictions_of(run):
    return (run / "predictions.csv").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("outs", [("one", "other"), ("one", "one")])
def test_two_sweeps_at_once_share_the_cache_and_take_turns_in_one_folder(bustle, data, tmp_path, outs):
    words = ["train", "-m", "--data", data, *AIM, "modality=flow", "seed=0"]

    def note_writes():
        log = os.open(tmp_path / "writes", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        sys.addaudithook(lambda event, given: event == "os.rename" and os.write(log, f"{given[1]}\n".encode()))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUSTLE_CACHE", str(tmp_path / "calm cache"))
        bustle(*words, "--out", tmp_path / "calm")
    both = [forked([*words, "--out", out], tmp_path / f"log{n}", note_writes) for n, out in enumerate(outs)]
    assert [exit_code(process) for process in both] == [0, 0]
    assert all(predictions_in(tmp_path / out) == predictions_in(tmp_path / "calm") != {} for out in outs)
    writes = Counter((tmp_path / "writes").read_text().splitlines())
    assert [count for path, count in writes.items() if "/frames/" in path or "/flow/" in path] == [1] * 40
    assert [count for path, count in writes.items() if path.endswith("last.ckpt")] == [2] * len(set(outs))


def test_a_table_that_waited_for_a_folder_does_not_overwrite_the_one_that_had_it(bustle, data, tmp_path, monkeypatch):
    def after_another_table(folder):
        folder.mkdir()
        (folder / "table.json").write_text('{"name": "aim/table2"}')
        return store.exclusive(folder)

    monkeypatch.setattr("bustle.cli.grid.exclusive", after_another_table)
    assert "holds the results of aim/table2" in bustle("train", "-m", "--data", data, "--out", "out", *AIM, code=2)


@pytest.mark.slow
def test_a_full_disk_is_named_and_the_command_finishes_once_there_is_room(bustle, data, tmp_path):
    """The system refuses writes past a size, as it does on a full disk: first in the cache, then in the run."""
    words = ["train", "--data", data, *AIM, "--out"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUSTLE_CACHE", str(tmp_path / "calm cache"))
        bustle(*words, tmp_path / "calm")
    for most, code, place in ((3000, 2, "cache"), (60_000, 1, "run/checkpoints")):

        def limit(most=most):
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))

        assert exit_code(forked([*words, "run"], log := tmp_path / "log", limit)) == code
        assert f"{os.strerror(errno.EFBIG)}: '{tmp_path / place}" in log.read_text()
        assert "Traceback" not in log.read_text()
        assert not list(tmp_path.rglob(".partial-*"))
    bustle(*words, "run")
    assert predictions_of(tmp_path / "run") == predictions_of(tmp_path / "calm")


@pytest.mark.slow
def test_a_read_only_dataset_and_no_network_and_then_a_truncated_cache(bustle, data, tmp_path, monkeypatch):
    data, calls = shutil.copytree(data, tmp_path / "data"), []

    def unreachable(*given, **_):
        calls.append(given)
        raise OSError(errno.ENETUNREACH, os.strerror(errno.ENETUNREACH))

    def state():
        """Permissions do not bind root, so any change is looked for."""
        return {path: path.stat().st_ctime_ns for path in (data, *data.rglob("*"))}

    monkeypatch.setattr(socket, "getaddrinfo", unreachable)
    monkeypatch.setattr(socket.socket, "connect", unreachable)
    for path in state():
        path.chmod(0o555)
    before, words = state(), ["train", "--data", data, *AIM, "modality=flow", "--out"]
    bustle(*words, "first")
    assert (state(), calls) == (before, [])

    for entry in (tmp_path / "cache").glob("*/??/*"):
        os.truncate(entry, entry.stat().st_size // 2)
    bustle(*words, "second")
    assert predictions_of(tmp_path / "second") == predictions_of(tmp_path / "first")

    printed = bustle(*words, "third", "model=x3d", "pretrained=kinetics", code=2)
    assert "Cannot download" in printed
    assert "Put that file at" in printed
    for path in state():
        path.chmod(0o755)


def replace_a_video(data):
    before = (video := data / "down/s0_0.mp4").stat()
    save(video, sliding(99, dy=1))
    os.utime(video, ns=(before.st_atime_ns, before.st_mtime_ns))


def add_a_video(data):
    save(data / "down/s0_2.mp4", sliding(0, dy=2, start=5))
    with (data / "scenes.csv").open("a") as scenes:
        scenes.write("\ndown/s0_2.mp4,scene0")


def relabel_a_video(data):
    (data / "down/s0_0.mp4").rename(data / "across/s0_9.mp4")
    (data / "scenes.csv").write_text((data / "scenes.csv").read_text().replace("down/s0_0", "across/s0_9"))


@pytest.mark.slow
def test_a_replaced_added_or_relabelled_video_gives_what_a_clean_start_gives(bustle, data, tmp_path):
    data = shutil.copytree(data, tmp_path / "data")
    words = ["train", "--data", data, *AIM, "modality=flow", "train.epochs=1", "train.batch=32"]
    bustle(*words)
    seen = list(predictions_in(tmp_path / "runs/data").values())
    for change in (replace_a_video, add_a_video, relabel_a_video):
        change(data)
        bustle(*words)
        (new,) = set(predictions_in(tmp_path / "runs/data").values()) - set(seen)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("BUSTLE_CACHE", str(tmp_path / f"clean{len(seen)}"))
            bustle(*words, "--out", change.__name__)
        assert new == predictions_of(tmp_path / change.__name__)
        seen.append(new)


@pytest.mark.slow
def test_each_failure_is_told_with_its_log_and_a_new_value_moves_no_cell(bustle, data, tmp_path):
    words = ["train", "-m", "--data", data, "--out", out := tmp_path / "out", *AIM, "train.batch=4"]
    printed = bustle(*words, "train.lr=1e30,0.01,1e31", code=1)
    assert [row["status"] for row in rows_of(out / "results.csv")] == ["failed", "done", "failed"]
    assert printed.count("FAILED. The loss became nan in epoch 1") == 2
    assert printed.index("FAILED") < printed.index("train.lr=0.01: accuracy")
    failed = [log.parent for log in out.glob("*/error.log")]
    assert [str(folder / "error.log") in printed for folder in failed] == [True, True]
    assert not [file for folder in failed for file in folder.rglob("*") if file.suffix in {".ckpt", ".safetensors"}]

    kept = contents_of(out / "train.lr=0.01")
    assert "[1/1] train.lr=0.02" in bustle(*words, "train.lr=0.02,0.01")
    assert contents_of(out / "train.lr=0.01") == kept


@pytest.mark.parametrize(
    ("flags", "name", "content"),
    [
        ([], "metrics.json", "{}"),
        ([], "checkpoints/best.pt", "mine"),
        ([], "table.json", '{"name": "sweep"}'),
        ([], "run.json", '{"mine": 1}'),
        (["-m"], "results.csv", "mine"),
        (["-m"], "table.json", "[1]"),
        (["-m"], "table.json", '{"name": "aim/table2"}'),
        (["-m"], "run.json", "{}"),
        (["-m"], "run/report.html", "mine"),
    ],
)
def test_nothing_in_another_folder_is_overwritten(bustle, data, tmp_path, flags, name, content):
    (file := tmp_path / "out" / name).parent.mkdir(parents=True)
    file.write_text(content)
    assert str(tmp_path / "out") in bustle("train", *flags, "--data", data, "--out", "out", *AIM, code=2)
    assert file.read_text() == content


@pytest.mark.slow
def test_a_command_waits_for_a_cell_that_a_killed_commands_worker_still_has(bustle, data, tmp_path):
    words = ["train", "-m", "--data", data, *AIM, "--out"]
    bustle(*words, "done")
    with store.working_in(cell := tmp_path / "out/run"):
        (log := tmp_path / "log").touch()
        command = forked([*words, "out"], log)
        while command.is_alive() and "Waiting for another" not in log.read_text():
            time.sleep(0.05)
        shutil.copytree(tmp_path / "done/run", cell, dirs_exist_ok=True)
        written = (cell / "predictions.csv").stat().st_mtime_ns
    assert exit_code(command) == 0
    assert (cell / "predictions.csv").stat().st_mtime_ns == written


def test_half_a_copy_is_copied_again_and_not_trained(tmp_path):
    record = {"format": 1, "identity": "same", "finished": True, "files": ["metrics.json"]}
    for name, finished in (("whole", True), ("half", False)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "run.json").write_text(json.dumps(record | {"finished": finished}))
    (tmp_path / "whole/metrics.json").write_text("{}")
    assert store.Store(tmp_path, tmp_path, fresh=False).claim(tmp_path / "half", "same")
    assert contents_of(tmp_path / "half")["metrics.json"] == b"{}"
