"""Cameras on loopback: a real RTSP server, and MJPEG, MPEG-TS, fragmented MP4 and HLS over HTTP."""

import io
import itertools
import json
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
from PIL import Image

PASSWORD = "hunter2"
MEDIAMTX = shutil.which("mediamtx") or shutil.which("mediamtx", path=Path(sys.prefix, "servers", "bin"))


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return found


class Rtsp:
    """`picture(index)` gives the camera's frames. With `tls`, a certificate and its key, `secure` is an address too."""

    def __init__(self, folder, picture, fps, tls=None):
        with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_server(("127.0.0.1", 0)) as second:
            self._port, secure = probe.getsockname()[1], second.getsockname()[1]
        self.secure = f"rtsps://admin:{PASSWORD}@127.0.0.1:{secure}/gate"
        self.address = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self._port}/gate"
        self._picture, self._fps, self._config = picture, fps, folder / "mediamtx.yml"
        user = {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
        settings = {"rtspAddress": f"127.0.0.1:{self._port}", "rtspTransports": ["tcp"], "authInternalUsers": [user]}
        if tls:
            settings |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{secure}"}
            settings |= {"rtspServerCert": str(tls[0]), "rtspServerKey": str(tls[1])}
        others = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        self._config.write_text(json.dumps(settings | others | {"logLevel": "error", "paths": {"gate": {}}}))

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def _publish(self):
        with suppress(av.FFmpegError), av.open(self.address, "w", "rtsp", options={"rtsp_transport": "tcp"}) as out:
            options = {"g": str(self._fps), "tune": "zerolatency", "preset": "ultrafast", "qp": "16"}
            stream, began = out.add_stream("libx264", rate=self._fps, options=options), time.monotonic()
            stream.cctx.height, stream.cctx.width = self._picture(0).shape[:2]
            for index in itertools.takewhile(lambda _: self._server.poll() is None, itertools.count()):
                time.sleep(max(began + index / self._fps - time.monotonic(), 0))
                frame = av.VideoFrame.from_ndarray(self._picture(index), format="rgb24")
                frame.pts = index
                out.mux(stream.encode(frame))

    def start(self):
        self._server = subprocess.Popen([MEDIAMTX, self._config], stdout=subprocess.DEVNULL)
        wait_for(self._listens)
        self._camera = threading.Thread(target=self._publish, daemon=True)
        self._camera.start()

    def cut(self):
        self._server.kill()
        self._server.wait()
        self._camera.join()


def certificate(folder, name, signer=None, host=None):
    """A certificate and its key. With no signer it signs itself."""
    files = folder / f"{name}.pem", folder / f"{name}.key"
    words = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    words += ["-subj", f"/CN={name}", "-out", files[0], "-keyout", files[1]]
    words += ["-CA", signer[0], "-CAkey", signer[1], "-addext", "basicConstraints=CA:FALSE"] if signer else []
    subprocess.run(
        [*words, *(["-addext", f"subjectAltName=IP:{host}"] if host else [])], check=True, capture_output=True
    )
    return files


class Request(BaseHTTPRequestHandler):
    def answer(self, status=200, body=None, **headers):
        """With no body, what follows has no stated length."""
        self.send_response(status)
        for name, value in (headers | ({} if body is None else {"Content-Length": len(body)})).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body or b"")

    def body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def do_GET(self):
        with suppress(OSError, av.FFmpegError):
            self.server.respond(self)

    do_POST = do_GET

    def log_message(self, *_):
        """Quiet."""


@contextmanager
def serving(respond, tls=None):
    """Yields the address of a server that calls `respond(request)`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        server.respond, server.handle_error = respond, lambda *_: None
        if tls:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def ticks(fps):
    """Frame numbers, each at its time."""
    began = time.monotonic()
    for index in itertools.count():
        time.sleep(max(began + index / fps - time.monotonic(), 0))
        yield index


def mjpeg(request, picture, fps, lengths=True):
    """`picture(index)` gives pixels, or bytes to send in place of a JPEG."""
    request.answer(Content_Type="multipart/x-mixed-replace; boundary=frame")
    for index in ticks(fps):
        if not isinstance(data := picture(index), bytes):
            Image.fromarray(data).save(jpeg := io.BytesIO(), "JPEG", quality=95)
            data = jpeg.getvalue()
        head = "--frame\r\nContent-Type: image/jpeg\r\n" + f"Content-Length: {len(data)}\r\n" * lengths + "\r\n"
        request.wfile.write(head.encode() + data + b"\r\n")


def encode(file, container, picture, indices, fps, *, gop=None, sound=False, joined_at=0, **options):
    """H.264, with no frame where `picture(index)` is None. What comes before `joined_at` is encoded but not sent."""
    with av.open(file, "w", container, container_options={"flush_packets": "1", **options}) as out:
        settings = {"g": str(gop or fps), "tune": "zerolatency", "preset": "ultrafast", "qp": "16", "threads": "1"}
        stream = out.add_stream("libx264", rate=fps, options=settings, width=64, height=48)
        audio = out.add_stream("aac", rate=8000, layout="mono") if sound else None
        for index in indices:
            if (pixels := picture(index)) is not None:
                (frame := av.VideoFrame.from_ndarray(pixels, format="rgb24")).pts = index
                out.mux([packet for packet in stream.encode(frame) if index >= joined_at])
            if audio:
                hum = av.AudioFrame.from_ndarray(np.zeros((1, 8000 // fps), np.float32), "fltp", "mono")
                hum.sample_rate, hum.pts = 8000, index * hum.samples
                out.mux(audio.encode(hum))


def live(request, container, picture, fps, **more):
    request.answer()
    encode(request.wfile, container, picture, ticks(fps), fps, max_interleave_delta="100000", **more)


class Hls:
    """Each segment is listed once it has been filmed. The first ends at `began`, when the playlist is first read."""

    def __init__(self, picture, fps, seconds, base="", last=10**6):
        self._picture, self._fps, self._seconds, self._base, self._last = picture, fps, seconds, base, last
        self.began = None

    def segment(self, number):
        count = self._seconds * self._fps
        indices = range(number * count, (number + 1) * count)
        encode(data := io.BytesIO(), "mpegts", self._picture, indices, self._fps, mpegts_copyts="1")
        return data.getvalue()

    def playlist(self):
        self.began = self.began or time.time()
        newest = min(int((time.time() - self.began) / self._seconds), self._last)
        lines = [f"#EXTINF:{self._seconds}.0,\n{self._base}{number}.ts" for number in range(newest + 1)]
        return "\n".join(["#EXTM3U", f"#EXT-X-TARGETDURATION:{self._seconds}", "#EXT-X-MEDIA-SEQUENCE:0", *lines, ""])

    def __call__(self, request):
        name = Path(request.path)
        request.answer(body=self.segment(int(name.stem)) if name.suffix == ".ts" else self.playlist().encode())
