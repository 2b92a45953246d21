"""Streams over TLS."""

import shutil

import pytest
from streaming import MEDIAMTX, Hls, Rtsp, certificate, mjpeg, serving, wait_for
from watching import FPS, bright, first_frames

from bustle.support.errors import StreamLost

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    authority = certificate(folder, "authority")
    return {
        "authority": authority,
        "signed": certificate(folder, "signed", authority, "127.0.0.1"),
        "elsewhere": certificate(folder, "elsewhere", authority, "127.0.0.2"),
        "own": certificate(folder, "own"),
        "stranger": certificate(folder, "stranger"),
    }


# The server's certificate: the system's authority, the named files, and why it is refused.
CASES = {
    "signed": [("authority", [], None), ("stranger", ["authority"], None), ("authority", ["stranger"], None)],
    "own": [("authority", ["stranger", "own"], None), ("authority", ["stranger"], "self.signed")],
    "elsewhere": [("authority", [], "mismatch"), ("own", ["authority"], "mismatch"), ("own", ["elsewhere"], None)],
}


def check(address, cases, issued, monkeypatch):
    for system, named, refusal in cases:
        monkeypatch.setenv("SSL_CERT_FILE", str(issued[system][0]))
        files = [issued[name][0] for name in named]
        if refusal:
            with pytest.raises(StreamLost, match=f"certificate was not accepted.*{refusal}.*--certificate"):
                first_frames(address, certificates=files)
        else:
            assert len(first_frames(address, certificates=files)) == 3


@pytest.mark.parametrize("name", CASES)
def test_https_trusts_the_system_and_named_certificates_and_says_why_not(issued, monkeypatch, name):
    with serving(lambda request: mjpeg(request, bright, 100), issued[name]) as address:
        check(address, CASES[name], issued, monkeypatch)


def test_the_certificate_of_an_hls_segment_is_checked_too(issued, monkeypatch):
    with (
        serving(Hls(bright, FPS, 3), issued["own"]) as segments,
        serving(Hls(bright, FPS, 3, base=f"{segments}/"), issued["signed"]) as address,
    ):
        check(address, CASES["own"], issued, monkeypatch)


@pytest.mark.skipif(not MEDIAMTX, reason="needs the mediamtx server")
@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_rtsps_trusts_the_system_and_named_certificates_and_says_why_not(issued, monkeypatch, tmp_path, name):
    sent = []
    (server := Rtsp(tmp_path, lambda index: sent.append(index) or bright(index), FPS, issued[name])).start()
    try:
        wait_for(lambda: len(sent) > 5)
        check(server.secure, CASES[name], issued, monkeypatch)
    finally:
        server.cut()


def test_options_for_streams_are_checked_before_the_model_is_loaded(bustle, tmp_path):
    (text := tmp_path / "a.pem").write_text("no certificate")
    (tmp_path / "a.mp4").touch()
    stream = "predict", "run", "rtsps://127.0.0.1:1/live"
    assert "holds no certificate" in bustle(*stream, "--certificate", text, code=2)
    assert "b.pem cannot be read" in bustle(*stream, "--certificate", "b.pem", code=2)
    assert "hunter" not in bustle(*stream, "--webhook", "http://me:hunter/2@127.0.0.1:1", code=2)
    assert "--lost-after is for streams" in bustle("predict", "run", "a.mp4", "--lost-after", 2, code=2)
