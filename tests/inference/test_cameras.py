"""A trained model on real servers. Ground that drifts across is normal, and ground that drifts down is an incident."""

import json
import signal
import subprocess
import sys
import time
from datetime import datetime

import numpy as np
import pytest
from footage import TINY, rows_of, save, sliding, texture
from streaming import MEDIAMTX, PASSWORD, Rtsp, mjpeg, serving, wait_for
from watching import Watch

import bustle as package
from bustle import video
from bustle.cli import main

FPS, ACROSS, DOWN = 8, (0, 2), (2, 0)


class Ground:
    def __init__(self, seed):
        self.image, self.step = texture(seed), ACROSS

    def __call__(self, _=None):
        self.image = np.roll(self.image, self.step, (0, 1))
        return self.image


@pytest.fixture(scope="module")
def run(footage, tmp_path_factory):
    out, recipe = tmp_path_factory.mktemp("cameras") / "run", ["model=resnet3d", "modality=flow", "train.epochs=8"]
    assert main(["train", "--data", str(footage), "--out", str(out), *TINY, *recipe, "normal=across"]) == 0
    return out


def lines_of(folder):
    path = folder / "events.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def said(folder):
    return [(line["event"], line["label"]) for line in lines_of(folder)]


@pytest.mark.skipif(not MEDIAMTX, reason="needs the mediamtx server")
@pytest.mark.slow
def test_an_overloaded_stream_that_is_cut_and_restored_raises_no_false_alarm(run, tmp_path, capsys):
    model, ground, out = package.load(run), Ground(8), tmp_path / "out"
    scores, stalls, scored = model.scorer.scores, [0, 0, 3], []

    def slow(inputs):
        time.sleep(stalls.pop(0) if stalls else 0)
        scored.append(1)
        return scores(inputs)

    def camera(index):
        if index == 0:
            ground.image = np.roll(ground.image, 4, 0)  # Across the cut, the ground seems to have slid.
        return ground()

    model.scorer.scores, server = slow, Rtsp(tmp_path, camera, FPS)
    server.start()
    try:
        with Watch(out, server.address, scorer=model.scorer, rule=model.rule) as watch:
            wait_for(lambda: len(scored) > 12)
            before = len(watch.said)
            server.cut()
            wait_for(lambda: watch.said[before:] == [("start", "video_lost")])
            server.start()
            count = len(scored)
            wait_for(lambda: watch.said[-1] == ("end", "video_lost") and len(scored) > count + 6)
    finally:
        server.cut()
    assert {label for _, label in watch.said} == {"video_lost"}
    assert "the model is too slow" in capsys.readouterr().err
    assert {path.name for path in out.iterdir()} == {"events.csv", "events.jsonl"}, "nothing is recorded"


@pytest.mark.skipif(not MEDIAMTX, reason="needs the mediamtx server")
@pytest.mark.slow
def test_two_cameras_from_the_command_line_until_ctrl_c(bustle, run, tmp_path):
    gate, yard, posted, out = Ground(8), Ground(9), [], tmp_path / "out"
    (server := Rtsp(tmp_path, gate, FPS)).start()

    def respond(request):
        if request.command == "GET":
            mjpeg(request, yard, FPS)
        posted.append(request.body())
        request.answer(204)

    with serving(respond) as http:
        words = ["predict", run, server.address, f"{http}/yard?pwd={PASSWORD}", "--out", out, "--webhook", http]
        words.insert(2, save(tmp_path / "file.mp4", sliding(7, dy=2, frames=64)))
        command = [sys.executable, "-m", "bustle", *words, "--record", "--frozen-after", "1"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        try:
            wait_for(lambda: len(list(out.glob("recordings/*"))) > 1 or process.poll() is not None, 120)
            gate.step, yard.step, began = DOWN, (0, 0), time.time()
            wait_for(lambda: {("start", "down"), ("start", "video_frozen")} <= set(said(out)))
            wait_for(lambda: list(out.glob("file.scores.png")))
            process.send_signal(signal.SIGINT)
            printed, messages = process.communicate(timeout=30)
            wrong = bustle("predict", run, server.address.replace(PASSWORD, "wrong1"), code=2)
        finally:
            process.kill()
            server.cut()
    assert process.returncode == 0, messages
    assert [json.loads(line) for line in printed.splitlines()] == lines_of(out) == posted
    alarm = next(line for line in posted if line["label"] == "down")
    assert alarm["camera"].endswith("/gate") and abs(datetime.fromisoformat(alarm["time"]).timestamp() - began) < 3
    assert len(video.read(alarm["clip"])) > 4 and all(len(video.read(file)) > 4 for file in out.glob("recordings/*"))
    assert {"down", "video_frozen"} <= {row["label"] for row in rows_of(out / "events.csv")}
    assert {row["path"].endswith("file.mp4") for row in rows_of(out / "events.csv") if not row["time"]} == {True}
    everything = [f"{file}{file.read_bytes()}" for file in out.rglob("*") if file.is_file()]
    assert PASSWORD not in "".join([printed, messages, *everything])
    assert "401" in wrong and "wrong1" not in wrong
