"""The named downloads of weights and data, checked by hash wherever one is known."""

import hashlib
import shutil
import ssl
from dataclasses import dataclass
from pathlib import Path

from bustle.support.errors import BustleError
from bustle.support.files import cache_root
from bustle.support.locks import locked_folder
from bustle.support.progress import say, size
from bustle.support.transfer import Transfer

_LEAST_DIGITS = 8  # Of a hash: torchvision publishes no more. Fewer match no file.


def unfinished() -> Path:
    """The folder of downloads that have begun, and of their locks."""
    return cache_root() / "unfinished-downloads"


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str | None  # None only for an archive with checksums of its own, from an https address.

    @property
    def path(self) -> Path:
        return cache_root() / "downloads" / self.url.rpartition("/")[2]

    def fetch(self) -> Path:
        if (path := self.path).exists():
            self._verify(path, path)
            return path
        transfer = Transfer(self.url, unfinished() / path.name)
        try:
            with locked_folder(transfer.partial.parent, f"{path.name}.lock"):
                if not path.exists():  # Another process may have fetched it meanwhile.
                    self._receive(transfer)
        except OSError as error:
            raise self._failure(error, transfer.received) from error
        return path

    def _receive(self, transfer: Transfer) -> None:
        say(f"Downloading {self.url}")
        self.path.parent.mkdir(exist_ok=True)
        transfer.run()
        try:
            self._verify(transfer.partial, self.url)
        except BustleError:
            transfer.discard()
            raise
        shutil.move(transfer.partial, self.path)
        transfer.discard()

    def _failure(self, error: OSError, received: int) -> BustleError:
        advice = f"Put that file at {self.path}."
        if isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
            advice += " Or, if you trust the server's authority, name its certificates in SSL_CERT_FILE."
        elif received:
            advice += f" Or run the command again, to carry on after {size(received)}."
        return BustleError(f"Cannot download {self.url} ({error}). {advice}")

    def _verify(self, file: Path, name: object) -> None:
        if self.sha256 is None:
            return
        with file.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        if not digest.startswith(self.sha256.ljust(_LEAST_DIGITS, "?")):  # torchvision publishes only the first digits.
            raise BustleError(f"{name} is not the expected file: its SHA-256 should be {self.sha256}.")


KINETICS_X3D_M = Download(
    "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/X3D_M.pyth",
    "eb9583d5f5a988a5c5f06f75760b070a5c9715794bd3b0536b78bd30595dcf67",
)
UCF11 = Download("https://www.crcv.ucf.edu/data/UCF11_updated_mpg.rar", None)
UCF50 = Download("https://www.crcv.ucf.edu/data/UCF50.rar", None)
UCF101 = Download("https://www.crcv.ucf.edu/data/UCF101/UCF101.rar", None)
UCF101_SPLITS = Download(
    "https://www.crcv.ucf.edu/data/UCF101/UCF101TrainTestSplits-RecognitionTask.zip",
    "5c0d1a53b8ed364a2ac830a73f405e51bece7d98ce1254fd19ed4a36b224bd27",  # As TensorFlow Datasets records it.
)
UCSD = Download(
    "http://www.svcl.ucsd.edu/projects/anomaly/UCSD_Anomaly_Dataset.tar.gz",
    "2329af326951f5097fdd114c50e853957d3e569493a49d22fc082a9fd791915b",
)
YOLOX_NANO = Download(
    "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx",
    "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
)
