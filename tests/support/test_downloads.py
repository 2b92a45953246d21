"""Resuming downloads and unpacking archives, against a server on this machine."""

import hashlib
import io
import random
import shutil
import ssl
import struct
import subprocess
import tarfile
import threading
import zipfile
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from bustle.data.adapters.ucf import UCF101
from bustle.support.archives import unpack
from bustle.support.downloads import Download, unfinished
from bustle.support.errors import BustleError

CONTENT, OTHER = (random.Random(seed).randbytes(50_000) for seed in (0, 1))


class Handler(BaseHTTPRequestHandler):
    """Sends `server.files`. Each answer breaks off after the next of `server.cuts` bytes, while there are any."""

    def do_GET(self):
        server, asked = self.server, self.headers["Range"]
        content = server.files[self.path[1:]]
        start = int(asked[6:-1]) if asked and server.ranges else 0
        server.starts.append(start)
        if start >= len(content):
            return self.send_error(416)
        self.send_response(206 if asked and server.ranges else 200)
        self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(content) - start))
        self.send_header("Content-Type", server.kind)
        if server.mark:
            self.send_header(server.mark, str(zlib.crc32(content)))
        self.end_headers()
        self.wfile.write(content[start:][: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *_):
        """Quiet."""


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.files, made.cuts, made.starts = {"a.bin": CONTENT}, [], []
        made.ranges, made.mark, made.kind = True, "ETag", "application/octet-stream"
        made.offer = lambda name="a.bin", digest=None: Download(f"http://127.0.0.1:{made.server_port}/{name}", digest)
        made.start = threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start
        yield made
        made.shutdown()


@pytest.fixture
def interrupted(server):
    """A server from which 20,000 bytes have come."""

    def interrupt(**settings):
        vars(server).update({"cuts": [20_000, 0]} | settings)
        server.start()
        with pytest.raises(BustleError, match="connection broke"):
            server.offer().fetch()
        assert not server.offer().path.exists()
        server.starts.clear()
        return server

    return interrupt


@pytest.mark.parametrize("mark", ["ETag", "Last-Modified"])
def test_a_download_resumes(interrupted, mark):
    server = interrupted(mark=mark)
    assert server.offer(digest=hashlib.sha256(CONTENT).hexdigest()).fetch().read_bytes() == CONTENT
    assert len(server.starts) == 1
    assert 19_990 < server.starts[0] <= 20_000
    assert [file.suffix for file in unfinished().iterdir()] == [".lock"]


def test_any_breaks_that_let_it_advance_give_the_file(server):
    server.start()
    for seed in range(5):
        server.cuts = random.Random(seed).choices(range(2, 15_000), k=8)
        assert server.offer().fetch().read_bytes() == CONTENT
        server.offer().path.unlink()


@pytest.mark.parametrize(
    ("settings", "now", "said"),
    [
        ({"ranges": False, "cuts": [20_000] * 2}, CONTENT, "does not resume"),
        ({}, OTHER, "has changed"),
        ({}, OTHER[:100], "has changed"),
        ({"mark": None, "cuts": [20_000] * 3}, OTHER, "does not say"),
    ],
    ids=["no ranges", "changed", "shrunk", "no version"],
)
def test_two_versions_are_never_joined(interrupted, capsys, settings, now, said):
    server = interrupted(**settings)
    server.files["a.bin"] = now
    capsys.readouterr()
    assert server.offer().fetch().read_bytes() == now
    assert said in capsys.readouterr().err


def test_a_file_that_was_complete_but_not_yet_moved_is_not_fetched_again(interrupted):
    server = interrupted()
    (unfinished() / "a.bin").write_bytes(CONTENT)
    assert server.offer().fetch().read_bytes() == CONTENT
    assert server.starts == [len(CONTENT) - 1]


def test_a_web_page_and_a_full_disk_are_refused(server, monkeypatch):
    server.start()
    with monkeypatch.context() as patch, pytest.raises(BustleError, match=r"needs 50\.0 kB"):
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
        server.offer().fetch()
    server.kind = "text/html"
    with pytest.raises(BustleError, match="a web page"):
        server.offer().fetch()


def test_a_server_with_an_unknown_certificate_is_refused(server, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    words = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*words.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.start()
    with pytest.raises(BustleError, match=r"CERTIFICATE_VERIFY_FAILED.*SSL_CERT_FILE"):
        Download(f"https://127.0.0.1:{server.server_port}/a.bin", None).fetch()
    assert not server.starts


def rar_of(files, mode=0o100644):
    """A RAR 4 archive of stored files. Only RAR's makers can compress one."""

    def block(kind, flags, fields=b""):
        header = struct.pack("<BHH", kind, flags, 7 + len(fields)) + fields
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    archive = b"Rar!\x1a\x07\x00" + block(0x73, 0, bytes(6))
    for name, data in files.items():
        fields = len(data), len(data), 3, zlib.crc32(data), 0x50210000, 20, 0x30, len(name), mode
        archive += block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *fields) + name.encode()) + data
    return archive + block(0x7B, 0x4000)


@pytest.fixture
def ucf101(server, monkeypatch):
    clips = [f"{name}/v_{name}_g0{group}_c01.avi" for name in ("Archery", "Biking") for group in (1, 8)]
    with zipfile.ZipFile(lists := io.BytesIO(), "w") as zipped:
        zipped.writestr("ucfTrainTestlist/testlist01.txt", "\r\n".join(clips[::2]))
        zipped.writestr("ucfTrainTestlist/trainlist01.txt", "\r\n".join(clips[1::2]))
    server.files = {"lists.zip": lists.getvalue(), "UCF101.rar": rar_of({f"UCF-101/{c}": CONTENT for c in clips})}
    monkeypatch.setattr("bustle.cli.download._DATASETS", {"ucf101": list(map(server.offer, server.files))})
    server.start()
    return server


def test_download_gives_ucf101_with_its_split_after_an_interruption(bustle, ucf101, tmp_path, monkeypatch):
    monkeypatch.setattr("rarfile.UNAR_TOOL", "true")  # Stored files need no program.
    ucf101.cuts = [None, 120_000, 0]
    assert "run the command again" in bustle("download", "ucf101", code=2)
    assert not list((tmp_path / "data").iterdir())
    assert "Resuming after 120.0 kB" in bustle("download", "ucf101")
    samples = UCF101().read(tmp_path / "data/ucf101").samples
    assert [(s.split, s.path.read_bytes()) for s in samples] == [("test", CONTENT), ("train", CONTENT)] * 2
    assert "there already" in bustle("download", "ucf101", code=2)


def test_a_missing_program_is_named_before_anything_is_downloaded(bustle, ucf101, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "apt install unar" in bustle("download", "ucf101", code=2)
    assert not ucf101.starts


@pytest.mark.parametrize("end", [3, 15, 30, 30_000, 50_070, -1000])
def test_a_cut_archive_leaves_no_dataset(bustle, ucf101, tmp_path, monkeypatch, end):
    monkeypatch.setattr("rarfile.UNAR_TOOL", "true")
    ucf101.files["UCF101.rar"] = ucf101.files["UCF101.rar"][:end]
    assert "UCF101.rar cannot be unpacked" in bustle("download", "ucf101", code=2)
    assert not list((tmp_path / "data").iterdir())


def test_a_rar_archive_unpacks_only_inside_its_folder_and_undamaged(tmp_path):
    link = rar_of({"escaped": b".."}, 0o120777)
    for content in (rar_of({"a/../../escaped": b"x"}), rar_of({str(tmp_path / "escaped"): b"x"}), link):
        (archive := tmp_path / "bad.rar").write_bytes(content)
        with pytest.raises(BustleError, match="outside"):
            unpack(archive, tmp_path / "out")
    assert not [*tmp_path.rglob("escaped")]
    archive.write_bytes(rar_of({"a": b"hello"}).replace(b"hello", b"jello"))
    with pytest.raises(BustleError, match="CRC"):
        unpack(archive, tmp_path / "out")


def test_tar_and_zip_archives_unpack_only_inside_their_folder(tmp_path):
    def unpack_tar(name, kind=tarfile.REGTYPE):
        entry = tarfile.TarInfo(name)
        entry.type, entry.mode, entry.linkname, entry.size = kind, 0o4666, "..", 5 * (kind == tarfile.REGTYPE)
        with tarfile.open(tmp_path / "a.tgz", "w:gz") as files:
            files.addfile(entry, io.BytesIO(b"hello"))
        unpack(tmp_path / "a.tgz", tmp_path / "out")

    unpack_tar("./a/b.txt")
    assert (written := tmp_path / "out/a/b.txt").read_bytes() == b"hello"
    assert not written.stat().st_mode & 0o4111
    others = [("escaped", kind) for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE)]
    for member in [("a/../../escaped",), *others]:
        with pytest.raises(BustleError, match=r"outside|special file"):
            unpack_tar(*member)
    unpack_tar(str(tmp_path / "escaped"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        zipped.writestr("../escaped", "hello")
    unpack(tmp_path / "a.zip", tmp_path / "out")
    assert [path.is_relative_to(tmp_path / "out") for path in tmp_path.rglob("escaped")] == [True, True]
