"""A camera is never blind without an event, and its faults stay its own."""

import io
import socket
import threading
import time

import pytest
from streaming import Hls, encode, live, mjpeg, serving, wait_for
from watching import BACK, FIRE, FPS, LOST, Brightness, Watch, bright, dark, when

from bustle.video import Frame


def burning(request):
    mjpeg(request, bright, FPS)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["only sound", "undecodable"])
def test_video_is_lost_when_no_frame_decodes_whatever_else_arrives(tmp_path, fault):
    broken = threading.Event()

    def respond(request):
        if fault == "only sound":
            live(request, "mpegts", lambda index: None if broken.is_set() else dark(index), FPS, sound=True)
        mjpeg(request, lambda index: b"no picture" * 50 if broken.is_set() else dark(index), FPS)

    with serving(respond) as address, Watch(tmp_path, address, lost_after=2) as watch:
        wait_for(lambda: watch.scorer.windows > 5)
        before, stopped = watch.said.count(LOST), time.time()
        broken.set()
        assert when(watch.until(LOST, before + 1)) == pytest.approx(stopped, abs=1.5)
        broken.clear()
        assert watch.until(BACK, before + 1)["seconds"] >= 1.5


@pytest.mark.slow
def test_a_camera_that_never_answers_is_lost(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        addresses = [
            f"{kind}://127.0.0.1:{one.getsockname()[1]}/a" for kind in ("rtsp", "http") for one in (mute, closed)
        ]
        with Watch(tmp_path, *addresses, lost_after=0.5) as watch:
            watch.until(LOST, 4)
    causes = {alert["camera"]: alert["cause"] for alert in watch.alerts if "cause" in alert}
    assert [causes[address] for address in addresses] == ["no video arrived in time", "Connection refused"] * 2
    assert watch.result is True


def finished(container, sized=True):
    encode(data := io.BytesIO(), container, bright, range(20), FPS)

    def respond(request):
        request.answer(body=data.getvalue() if sized else None)
        request.wfile.write(b"" if sized else data.getvalue())

    return respond


def ended_playlist(request):
    hls = Hls(bright, FPS, 1)
    request.answer(body=hls.segment(0) if request.path.endswith(".ts") else f"{hls.playlist()}#EXT-X-ENDLIST".encode())


@pytest.mark.parametrize(
    ("respond", "cause"),
    [
        (lambda request: request.answer(401, b""), "401"),
        *[(finished(container), "finished video") for container in ("mp4", "mpegts")],
        *[(finished(container, sized=False), "finished video") for container in ("mp4", "matroska")],
        (ended_playlist, "finished video"),
    ],
)
def test_when_every_camera_has_failed_for_good_it_ends_with_the_cause(tmp_path, respond, cause):
    with serving(respond) as address, Watch(tmp_path, address) as watch:
        assert cause in str(wait_for(lambda: watch.result))
    assert watch.said == [LOST, BACK] and cause in watch.alerts[0]["cause"]


@pytest.mark.slow
def test_a_refused_password_is_tried_once_and_stops_no_other_camera(tmp_path):
    tries, fire = [], threading.Event()

    def refuse(request):
        tries.append(request.headers["Authorization"])
        request.answer(401, b"", WWW_Authenticate='Basic realm="camera"')

    def burn(request):
        mjpeg(request, lambda index: (bright if fire.is_set() else dark)(index), FPS)

    with (
        serving(refuse) as bad,
        serving(burn) as good,
        Watch(tmp_path, bad.replace("//", "//admin:wrong@"), good) as watch,
    ):
        assert watch.until(LOST)["camera"] == bad
        wait_for(lambda: watch.scorer.windows > 6)
        fire.set()
        assert watch.until(FIRE)["camera"] == good
    assert len(list(filter(None, tries))) == 1 and watch.result is False


@pytest.mark.slow
@pytest.mark.parametrize("part", ["model", "reader"])
@pytest.mark.parametrize("failures", [1, 1000])
def test_a_thread_that_fails_gives_an_event_and_starts_again_or_gives_up(tmp_path, monkeypatch, part, failures):
    left = iter(range(failures))

    def fail(*_):
        for _ in left:
            raise RuntimeError("out of memory")

    if part == "reader":
        monkeypatch.setattr(Frame, "repeats", fail)
    scorer = Brightness(fail) if part == "model" else None
    with serving(burning) as address, Watch(tmp_path, address, scorer=scorer) as watch:
        assert "out of memory" in watch.until(LOST)["cause"]
        if failures == 1:
            watch.until(FIRE)
            assert watch.said == [LOST, BACK, FIRE]
        else:
            assert "out of memory" in str(wait_for(lambda: watch.result))


@pytest.mark.slow
def test_a_model_that_hangs_gives_an_event(tmp_path):
    free = threading.Event()
    scorer = Brightness(lambda _: free.wait(60))
    with serving(burning) as address, Watch(tmp_path, address, scorer=scorer, stalled_after=1) as watch:
        assert watch.until(LOST)["cause"] == "the model does not answer"
        free.set()
        watch.until(BACK)
