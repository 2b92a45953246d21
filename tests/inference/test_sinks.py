"""Where a stream's events go, and what they show of its address."""

import base64
import json
import random
import string
import subprocess
import sys
import threading
import uuid
from types import SimpleNamespace

import pytest
from streaming import mjpeg, serving, wait_for
from watching import FIRE, FPS, Watch, bright

from bustle.evaluation.events import Event
from bustle.inference.sinks import webhook
from bustle.inference.sinks.base import Alert
from bustle.inference.sinks.dispatcher import Dispatcher
from bustle.inference.sinks.sheet import whole_lines
from bustle.inference.sinks.terminal import TerminalSink
from bustle.inference.sinks.webhook import WebhookSink
from bustle.support.addresses import without_secrets
from bustle.support.errors import BustleError

ALERT = Alert("start", "rtsp://gate/live", Event("싸움", 1, 2, 0.93), "2027-01-02T14:03:11.250+00:00")
BODY = {"event": "start", "label": "싸움", "camera": "rtsp://gate/live", "time": ALERT.time, "confidence": 0.93}
LOGIN = "Basic " + base64.b64encode("me:p@ß/s".encode()).decode()


class Hook:
    """Takes posts at /new, and answers any other with `status`."""

    def __init__(self, status=204, location="/new"):
        self.taken, self.asked, self._status, self._location = [], 0, status, location

    def __call__(self, request):
        body, self.asked = request.body(), self.asked + 1
        if request.path != "/new":
            return request.answer(self._status, b"", Location=self._location)
        self.taken.append((body, request.headers["Authorization"]))
        request.answer(204)


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr(webhook, "time", SimpleNamespace(sleep=lambda _: None))


def logged_in(address):
    return WebhookSink(address.replace("//", "//me:p@ß%2Fs@") + "/old")


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirected_post_keeps_its_body_and_its_login_stays_with_its_server(status):
    with serving(near := Hook(status)) as first, serving(Hook(status, f"{first}/new")) as second:
        logged_in(first).send(ALERT)
        logged_in(second).send(ALERT)
    assert near.taken == [(BODY, LOGIN), (BODY, None)]


@pytest.mark.parametrize(
    ("status", "location", "cause"),
    [(500, "", "status 500"), (303, "/new", "status 303"), (302, "/old", "without end")],
)
def test_a_post_that_is_not_delivered_is_reported_without_the_address(capsys, status, location, cause):
    with serving(hook := Hook(status, location)) as address:
        (dispatcher := Dispatcher([logged_in(address)])).send(ALERT)
        dispatcher.close()
    printed = capsys.readouterr().err
    assert cause in printed and "missed 1 " in printed and "127" not in printed and hook.asked >= 3 and not hook.taken
    with pytest.raises(BustleError, match=r"^Connection refused, in 3 tries$"):
        logged_in(address).send(ALERT)


def test_a_sink_that_hangs_or_fails_holds_up_no_other(capsys):
    free = threading.Event()
    hanging, failing = SimpleNamespace(name="A", send=lambda _: free.wait(90)), SimpleNamespace(name="B", send=len)
    dispatcher, printed = Dispatcher([hanging, failing, TerminalSink()], {"site": 1}), []
    for _ in range(3):
        dispatcher.send(ALERT)
    wait_for(lambda: printed.append(capsys.readouterr()) or "".join(out for out, _ in printed).count("\n") == 3)
    free.set()
    dispatcher.close()
    out, err = map("".join, zip(*printed, capsys.readouterr(), strict=True))
    assert list(map(json.loads, out.splitlines())) == [BODY | {"site": 1}] * 3
    assert err.count("B did not take") == 1 and "B missed 3 " in err


@pytest.mark.slow
def test_closed_outputs_stop_nothing(tmp_path):
    script = """
import sys
from pathlib import Path
from bustle.evaluation.events import Event
from bustle.inference.sinks import base, dispatcher, files, terminal
sys.stdin.read()
sinks = dispatcher.Dispatcher([terminal.TerminalSink(), files.JsonLinesSink(Path("events.jsonl"))])
for _ in range(3):
    sinks.send(base.Alert("start", "gate", Event("fire", 1, 2), "now"))
sinks.close()
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        for pipe in (process.stdout, process.stderr, process.stdin):
            pipe.close()
    assert process.returncode == 0 and len((tmp_path / "events.jsonl").read_text().splitlines()) == 3


def test_a_line_that_only_partly_fits_is_taken_back(tmp_path):
    (path := tmp_path / "events.jsonl").write_text("whole\n")
    with pytest.raises(OSError), whole_lines(path), path.open("a") as file:
        file.write("ha")
        raise OSError
    assert path.read_text() == "whole\n"


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/AbC123xyz", "/***"),
        ("/AbC123xyz?enableSrtp", "/***?***"),
        ("/live/sk_us-west-2_9fKq2LmZ", "/live/***"),
        ("/live/mychannelpassphrase.flv", "/live/***.flv"),
        ("/live2/a1b2-c3d4-e5f6-g7h8", "/live2/***"),
        ("/hls/0123456789abcdef/index.m3u8", "/hls/***/index.m3u8"),
        ("/token/opensesame/video", "/token/***/video"),
        ("/video;jsessionid=1A530637289A", "/video;jsessionid=***"),
        ("/video?stream=AbC123xyz&channel=1", "/video?stream=***&channel=1"),
        ("/dG9rZW4xMjM0NQ==/main", "/***/main"),
    ],
)
def test_a_token_in_the_path_is_masked(path, shown):
    assert without_secrets(f"rtsps://nvr:7441{path}") == f"rtsps://nvr:7441{shown}"


ORDINARY = """/live /Streaming/Channels/101 /cam/realmonitor?channel=1&subtype=0 /h264Preview_01_main /live/ch00_0
/axis-media/media.amp /ISAPI/Streaming/channels/102/httpPreview /live1s1.sdp /videoMain /MediaInput/h264/stream_1 /av0_0
/mjpg/video.mjpg /cgi-bin/mjpg/video.cgi /profile2/media.smp /live/stream1.m3u8 /hls/front_door/index.m3u8 /live/lobby
/parking-lot-northwest /warehouse2 /unicast/c1/s0/live /onvif1 /11 /ch01.264 /live/1080p /%EC%A0%95%EB%AC%B8 /downstairs
/rtsp_tunnel /videostream.cgi /defaultPrimary /Building_A_entrance /api/stream.mp4 /cam1/mpeg4 /backyard_sub"""


def test_ordinary_paths_stay_readable():
    addresses = [f"rtsp://x7k2q9.example:554{path}" for path in ORDINARY.split()]
    assert list(map(without_secrets, addresses)) == addresses


def test_random_tokens_are_masked():
    draw, letters = random.Random(0), string.ascii_letters + string.digits
    kinds = [
        (letters, 16),
        (letters + "-_", 22),
        (string.hexdigits[:16], 32),
        (string.ascii_lowercase + "0123456789", 20),
    ]
    tokens = ["".join(draw.choices(alphabet, k=length)) for alphabet, length in kinds for _ in range(500)]
    tokens += [str(uuid.UUID(int=draw.getrandbits(128))) for _ in range(500)]
    assert {without_secrets(f"rtsps://nvr/{token}") for token in tokens} == {"rtsps://nvr/***"}


@pytest.mark.slow
def test_no_token_is_shown_or_stored_and_two_cameras_stay_apart(tmp_path, capsys):
    tokens = "AbC123xyz", "Zk9Qw7Rt2"
    with serving(lambda request: mjpeg(request, bright, FPS)) as address, serving(hook := Hook()) as posts:
        sinks = TerminalSink(), WebhookSink(f"{posts}/new")
        with Watch(tmp_path, *(f"{address}/{token}" for token in tokens), sinks=sinks, record=True) as watch:
            watch.until(FIRE, 2)
    assert {body["camera"] for body, _ in hook.taken} == {f"{address}/*** #1", f"{address}/*** #2"}
    files = [f"{file}{file.read_bytes()}" for file in tmp_path.rglob("*.*")]
    assert len(files) == 6 and not any(token in str([files, hook.taken, capsys.readouterr()]) for token in tokens)
