"""Unpacking tar, zip and RAR archives, with nothing written outside the folder."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import rarfile

from bustle.support.errors import BustleError
from bustle.support.progress import size, track


def require_unpacker(archive: Path) -> None:
    """Refuse an archive for which a program is missing. It need not be here yet."""
    if archive.suffix != ".rar":
        return
    try:
        # bsdtar, and 7-Zip as Debian builds it, would pass this check and then fail on some archives.
        rarfile.tool_setup(bsdtar=False, sevenzip=False, sevenzip2=False, force=True)
    except rarfile.RarCannotExec:
        raise BustleError(
            f"{archive.name} is a RAR archive, which needs the program unar or unrar. Install one, as with "
            "`sudo apt install unar` or `brew install unar`."
        ) from None


def _unpack_rar(archive: Path, folder: Path) -> None:
    """The program only decompresses to a pipe. `rarfile` writes the files, and checks each one's checksum."""
    with rarfile.RarFile(archive, errors="strict", part_only=True) as rar:
        if not (members := rar.infolist()):
            raise rarfile.BadRarFile("it lists no files")
        for member in members:
            if member.is_symlink() or not (folder / member.filename).resolve().is_relative_to(folder.resolve()):
                raise rarfile.BadRarFile(f"{member.filename} is a link, or lies outside its folder")
        if (needed := sum(member.file_size for member in members)) > (free := shutil.disk_usage(folder).free):
            raise BustleError(f"{archive} unpacks to {size(needed)}, and {size(free)} is free. Choose another --out.")

        def counted() -> Iterator[rarfile.RarInfo]:
            with track("Unpacking", len(members)) as advance:
                for member in members:
                    yield member
                    advance()

        rar.extractall(folder, counted())


def unpack(archive: Path, folder: Path) -> None:
    """Write an archive's files under `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        if archive.suffix == ".rar":
            _unpack_rar(archive, folder)
        elif archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)  # It makes no links, and drops `..` from names.
        else:
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
    except (rarfile.Error, tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        advice = "If it is cut short or damaged, delete it and download it again."
        advice += " If it is whole, install unrar, which reads more than unar." * (archive.suffix == ".rar")
        raise BustleError(f"{archive} cannot be unpacked: {error}. {advice}") from error
