"""`bustle predict` on many files: bad ones, ones that are passed over, and carrying on after an interruption."""

import shutil
import subprocess
import sys

import pytest
from footage import rows_of

from bustle import video
from bustle.cli import main
from bustle.data.simulator.circle import film_circle
from bustle.inference import batch, curve
from bustle.inference.model import Model
from bustle.support.locks import locked

SMALL = ["data.train=3", "data.test=2", "data.frames=24", "data.size=64", "wandb.mode=disabled", "machine.threads=1"]
ALARMED = "alarm.threshold=0"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("batch") / "run"
    assert main(["train", "task=anomaly", "--out", str(out), *SMALL]) == 0
    return out


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for take, name in enumerate(["a.mp4", "b/yard.mp4", "c/yard.mp4"]):
        video.write(folder / name, film_circle(seed=0, take=take, kind="runner", frames=16, size=64)[0], fps=12)
    (folder / "b/notes.doc").write_text("no video")
    return folder


@pytest.fixture(scope="module")
def undisturbed(run, inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    assert main(["predict", str(run), str(inputs), ALARMED, "--out", str(out)]) == 0
    assert len(rows_of(out / "labels.csv")) == 3 <= len(rows_of(out / "events.csv"))
    return contents(out)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def failing(monkeypatch, owner, name, call, error):
    """Makes that call of a function raise, and lists the calls."""
    calls, function = [], getattr(owner, name)

    def counted(*arguments, **options):
        calls.append(arguments)
        if len(calls) == call:
            raise error
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, counted)
    return calls


@pytest.mark.parametrize(
    ("out", "owner", "name", "again"), [("out", curve, "write_curve", 2), (None, batch, "append_rows", 1)]
)
def test_after_ctrl_c_the_same_command_carries_on(
    bustle, run, inputs, undisturbed, tmp_path, monkeypatch, out, owner, name, again
):
    words = ["predict", run, inputs, ALARMED, *(["--out", out] if out else [])]
    folder = tmp_path / (out or "runs/predictions")
    failing(monkeypatch, owner, name, 2, KeyboardInterrupt)
    assert "carries on from here" in bustle(*words, code=130)
    assert len(list(folder.glob("*.mp4"))) == len(list(folder.glob("*.png"))) == 3 - again

    before = sorted(folder.rglob("*"))
    for other in (["alarm.min_seconds=1"], ["--no-video"]):
        assert "unfinished work of another" in bustle(*words[:4], *other, "--out", folder, code=2)
    with locked(folder / ".unfinished/lock"):
        assert "Another Bustle process" in bustle(*words[:4], "--out", folder, code=2)
    assert sorted(folder.rglob("*")) == before

    predicted = failing(monkeypatch, Model, "predict", 0, None)
    bustle(*words)
    assert (len(predicted), contents(folder)) == (again, undisturbed)
    assert "already holds an events.csv" in bustle(*words[:4], "--out", folder, code=2)


def test_results_among_the_inputs_are_no_inputs_and_a_changed_video_is_done_again(
    bustle, run, inputs, tmp_path, monkeypatch
):
    folder = shutil.copytree(inputs, tmp_path / "in")
    (folder / "a.scores.csv").write_text("mine")
    failing(monkeypatch, Model, "predict", 3, KeyboardInterrupt)
    bustle("predict", run, folder, "--out", folder, code=130)
    video.write(folder / "a.mp4", video.read(folder / "a.mp4")[:12], fps=12)
    bustle("predict", run, folder, "--out", folder)
    assert sorted(row["path"] for row in rows_of(folder / "labels.csv")) == [
        str(folder / name) for name in ("a.mp4", "b/yard.mp4", "c/yard.mp4")
    ]
    assert len(video.read(folder / "a.annotated.mp4")) == 12
    assert (len(rows_of(folder / "skipped.csv")), (folder / "a.scores.csv").read_text()) == (2, "mine")


def test_no_error_in_one_file_stops_the_batch_but_a_full_disk_does(bustle, run, inputs, tmp_path, monkeypatch):
    (tmp_path / "empty.mp4").touch()
    words = ["predict", run, tmp_path / "empty.mp4", inputs, "--no-video", "--out"]
    failing(monkeypatch, Model, "predict", 1, ZeroDivisionError("odd"))
    assert "2 videos left out and 1 other file passed over" in bustle(*words, "out", code=1)
    skipped = {row["path"]: row["cause"] for row in rows_of(tmp_path / "out/skipped.csv")}
    assert list(skipped) == [str(path) for path in (tmp_path / "empty.mp4", inputs / "a.mp4", inputs / "b/notes.doc")]
    assert list(skipped.values())[:2] == ["the file is empty", "ZeroDivisionError: odd"]
    assert len(rows_of(tmp_path / "out/labels.csv")) == 2

    failing(monkeypatch, Model, "predict", 1, OSError(28, "No space left on device"))
    assert "No space left" in bustle(*words, "full", code=2)


KILLED = """
import os, sys
from bustle.cli import main
from bustle.inference.overlay import Overlay

draw, drawn = Overlay.draw, []
Overlay.draw = lambda *given: drawn.append(0) or (os._exit(9) if len(drawn) == 31 else draw(*given))
main(sys.argv[1:])
"""


@pytest.mark.slow
def test_after_a_kill_the_same_command_carries_on(bustle, run, inputs, undisturbed, tmp_path):
    words = ["predict", str(run), str(inputs), ALARMED]
    assert subprocess.run([sys.executable, "-c", KILLED, *words], check=False).returncode == 9
    assert list(tmp_path.glob("runs/predictions/.partial-*"))
    assert "after 1 finished video" in bustle(*words)
    assert contents(tmp_path / "runs/predictions") == undisturbed
