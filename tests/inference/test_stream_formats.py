"""Streams that come in bursts, or faster than they can be decoded; logins; and cameras that are plugged in."""

import base64
import hashlib
import io
import subprocess
import sys
import time
from types import SimpleNamespace
from urllib.request import parse_http_list, parse_keqv_list

import av
import pytest
from streaming import Hls, encode, live, mjpeg, serving, ticks, wait_for
from watching import FIRE, FPS, LOST, Brightness, Watch, bright, dark, first_frames, when

from bustle.support.errors import StreamLost
from bustle.video._live import source


@pytest.mark.slow
def test_hls_with_long_segments_is_neither_lost_nor_overload_and_is_timed_as_filmed(tmp_path, capsys):
    hls = Hls(lambda index: (bright if index >= 13 * FPS else dark)(index), FPS, 6)
    scorer = Brightness(lambda _: time.sleep(0.02))
    with serving(hls) as address, Watch(tmp_path, f"{address}/live.m3u8", scorer=scorer, lost_after=4) as watch:
        alarm = watch.until(FIRE)
    assert LOST not in watch.said and ", 0 skipped." in capsys.readouterr().err
    assert when(alarm) == pytest.approx(hls.began - 6 + 13, abs=2), "it arrived five seconds after that"


@pytest.mark.slow
def test_a_playlist_that_stands_still_is_lost_and_its_last_segment_is_watched_once(tmp_path, capsys):
    with serving(Hls(bright, FPS, 2, last=0)) as address, Watch(tmp_path, address, lost_after=1) as watch:
        printed = []
        wait_for(lambda: printed.append(capsys.readouterr().err) or "no new segment" in "".join(printed))
        assert watch.said[-3:] == [FIRE, ("end", "fire"), LOST] and watch.said.count(FIRE) == 1


@pytest.mark.parametrize("kind", ["redirected", "encrypted", "byte range"])
def test_kinds_of_hls(kind):
    hls, key = Hls(bright, FPS, 3), bytes(range(16))
    segment, tag = hls.segment(0), ""
    if kind == "encrypted":
        words = ["openssl", "aes-128-cbc", "-K", key.hex(), "-iv", "00" * 16]
        segment = subprocess.run(words, input=segment, capture_output=True, check=True).stdout
        tag = '#EXT-X-KEY:METHOD=AES-128,URI="key"\n'
    if kind == "byte range":
        segment, tag = Hls(dark, FPS, 3).segment(0)[:1880] + segment, f"#EXT-X-BYTERANGE:{len(segment)}@1880\n"
    files = {
        "/new/all.m3u8": b"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1000\none.m3u8\n",
        "/new/one.m3u8": hls.playlist().replace("#EXTINF", f"{tag}#EXTINF").encode(),
        "/new/0.ts": segment,
        "/new/key": key,
    }

    def respond(request):
        if request.path == "/old":
            return request.answer(302, b"", Location="/new/all.m3u8")
        first, last = map(int, request.headers.get("Range", f"bytes=0-{10**9}")[6:].split("-"))
        request.answer(body=files[request.path][first : last + 1])

    with serving(respond) as address:
        assert all(frame.rgb().mean() > 190 for frame in first_frames(f"{address}/old"))


def test_a_playlist_cannot_name_a_local_file(tmp_path):
    (tmp_path / "0.ts").write_bytes(Hls(bright, FPS, 3).segment(0))
    with serving(Hls(bright, FPS, 3, base=f"file:{tmp_path}/")) as address, pytest.raises(StreamLost):
        first_frames(address)


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "seconds"), [("frag_keyframe+empty_moov", 6), ("frag_keyframe", 1)])
def test_live_fragmented_mp4_is_watched(tmp_path, flags, seconds):
    def respond(request):
        live(
            request, "mp4", lambda i: (bright if i > seconds * FPS else dark)(i), FPS, gop=seconds * FPS, movflags=flags
        )

    with serving(respond) as address, Watch(tmp_path, address, lost_after=4) as watch:
        watch.until(FIRE)
    assert LOST not in watch.said


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["mjpeg", "mpegts"])
def test_slow_decoding_catches_up_says_so_and_events_keep_their_time(tmp_path, monkeypatch, capsys, kind):
    frames_in, filmed = source.frames_in, []

    def slowly(packets, *more):
        return frames_in((time.sleep(3 / FPS) or packet for packet in packets), *more)

    def picture(index):
        filmed.append(time.time())
        return (bright if index >= 6 else dark)(index)

    def respond(request):
        mjpeg(request, picture, FPS) if kind == "mjpeg" else live(request, kind, picture, FPS)

    monkeypatch.setattr(source, "frames_in", slowly)
    reached = []
    scorer = Brightness(lambda frames: reached.append(frames[-1].time))
    with serving(respond) as address, Watch(tmp_path, address, scorer=scorer) as watch:
        assert when(watch.until(FIRE)) == pytest.approx(filmed[6], abs=1), "it was decoded seconds later"
        wait_for(lambda: reached[-1] > 8)
    assert len(reached) * 3 < 0.7 * reached[-1] * FPS, "the rest was skipped"
    assert "decoding is too slow" in capsys.readouterr().err and LOST not in watch.said


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_a_camera_s_login_is_given_as_it_asks(scheme):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def respond(request):
        kind, _, given = request.headers.get("Authorization", "").partition(" ")
        kinds.add(kind)
        is_right = given == base64.b64encode(b"me:p@s/s").decode()
        if kind == "Digest":
            wanted = md5(md5("me", "yard", "p@s/s"), "once", md5("GET", "/a"))
            is_right = parse_keqv_list(parse_http_list(given))["response"] == wanted
        if is_right:
            mjpeg(request, bright, 50, lengths=False)
        request.answer(401, b"", WWW_Authenticate=f'{scheme} realm="yard", nonce="once"')

    kinds = set()
    with serving(respond) as address:
        assert len(first_frames(address.replace("//", "//me:p@s%2Fs@") + "/a")) == 3
    assert kinds == {"", scheme}


class Device:
    """A driver that, like AVFoundation's, raises EAGAIN whenever no frame is ready."""

    def __init__(self):
        encode(data := io.BytesIO(), "mpegts", bright, range(60), FPS)
        self._real = av.open(io.BytesIO(data.getvalue()))
        self._packets, self._ticks = self._real.demux(), ticks(100)

    def __getattr__(self, name):
        return getattr(self._real, name)

    def demux(self):
        if next(self._ticks) % 2 and (packet := next(self._packets, None)) is not None:
            yield packet
        raise av.BlockingIOError(35, "Resource temporarily unavailable")


@pytest.mark.parametrize(
    ("platform", "name", "opened"),
    [
        ("win32", "1", ("video=@device_pnp_b", "dshow")),
        ("win32", "USB Camera", ("video=USB Camera", "dshow")),
        ("darwin", "0", ("0", "avfoundation")),
        ("linux", "2", ("/dev/video2", "v4l2")),
    ],
)
def test_a_local_camera_is_opened_as_its_driver_wants_and_may_have_no_frame_ready(monkeypatch, platform, name, opened):
    listed = [("@device_cm_m", "audio"), ("@device_pnp_a", "video"), ("@device_pnp_b", "video")]
    devices, device, asked = [av.DeviceInfo(one, "USB Camera", False, [kind]) for one, kind in listed], Device(), []
    monkeypatch.setattr(av, "enumerate_input_devices", {"dshow": devices}.get)
    monkeypatch.setattr(av, "open", lambda file, format, **_: asked.append((file, format)) or device)
    monkeypatch.setattr(sys.modules[source.DeviceOpener.__module__], "sys", SimpleNamespace(platform=platform))
    assert [frame.index for frame in first_frames(f"camera:{name}", 5)] == [0, 1, 2, 3, 4] and asked == [opened]
    if platform == "win32":
        with pytest.raises(StreamLost, match=r"Found: camera:0 \(USB Camera\), camera:1"):
            first_frames("camera:2")
