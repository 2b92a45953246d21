"""A real RTSP server on loopback, with a camera that publishes to it; and an MJPEG camera."""

import io
import itertools
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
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
    """`picture(index)` gives the camera's frames."""

    def __init__(self, folder, picture, fps):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.address = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self._port}/gate"
        self._picture, self._fps, self._config = picture, fps, folder / "mediamtx.yml"
        user = {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
        settings = {"rtspAddress": f"127.0.0.1:{self._port}", "rtspTransports": ["tcp"], "authInternalUsers": [user]}
        others = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        self._config.write_text(json.dumps(settings | others | {"logLevel": "error", "paths": {"gate": {}}}))

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def _publish(self):
        with suppress(av.FFmpegError), av.open(self.address, "w", "rtsp", options={"rtsp_transport": "tcp"}) as out:
            options = {"g": str(self._fps), "tune": "zerolatency", "preset": "ultrafast", "qp": "16"}
            stream, began = out.add_stream("libx264", rate=self._fps, options=options), time.monotonic()
            stream.height, stream.width = self._picture(0).shape[:2]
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


@contextmanager
def http_server(picture, fps, posted):
    """GET gives an MJPEG stream, and what is POSTed lands in `posted`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            began = time.monotonic()
            with suppress(OSError):
                for index in itertools.count():
                    time.sleep(max(began + index / fps - time.monotonic(), 0))
                    Image.fromarray(picture(index)).save(jpeg := io.BytesIO(), "JPEG", quality=95)
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg.getvalue() + b"\r\n")

        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
