"""The named downloads of weights and data, each checked by hash."""

import hashlib
import shutil
import tarfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from bustle.support.errors import BustleError
from bustle.support.files import atomic, cache_root
from bustle.support.progress import say


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str

    @property
    def path(self) -> Path:
        return cache_root() / "downloads" / self.url.rpartition("/")[2]

    def fetch(self) -> Path:
        if (path := self.path).exists():
            self._verify(path, path)
            return path
        say(f"Downloading {self.url}")
        with atomic(path) as partial:
            try:
                with urllib.request.urlopen(self.url, timeout=30) as response, partial.open("wb") as file:
                    shutil.copyfileobj(response, file)
            except OSError as error:
                raise BustleError(f"Cannot download {self.url} ({error}). Put that file at {path}.") from error
            self._verify(partial, self.url)
        return path

    def _verify(self, file: Path, name: object) -> None:
        with file.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        if digest != self.sha256:
            raise BustleError(f"{name} is not the expected file: its SHA-256 should be {self.sha256}.")


def unpack(archive: Path, folder: Path) -> None:
    """Write a tar archive's plain files and folders under `folder`, and refuse an archive that holds anything else.

    `extractall` is safe only with its `filter`, which Python has from 3.11.4. Debian 12 has 3.11.2.
    """
    folder = folder.resolve()
    try:
        with tarfile.open(archive) as members:
            for member in members:
                if not (path := (folder / member.name).resolve()).is_relative_to(folder):
                    raise tarfile.TarError(f"{member.name} lies outside its folder")
                if member.isdir():
                    path.mkdir(parents=True, exist_ok=True)
                elif member.isfile() and (content := members.extractfile(member)):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as file:
                        shutil.copyfileobj(content, file)
                else:
                    raise tarfile.TarError(f"{member.name} is a link or a device, which could lead outside its folder")
    except (tarfile.TarError, EOFError) as error:
        raise BustleError(f"{archive} cannot be unpacked: {error}.") from error


KINETICS_X3D_M = Download(
    "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/X3D_M.pyth",
    "eb9583d5f5a988a5c5f06f75760b070a5c9715794bd3b0536b78bd30595dcf67",
)
UCSD = Download(
    "http://www.svcl.ucsd.edu/projects/anomaly/UCSD_Anomaly_Dataset.tar.gz",
    "2329af326951f5097fdd114c50e853957d3e569493a49d22fc082a9fd791915b",
)
YOLOX_NANO = Download(
    "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx",
    "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
)
