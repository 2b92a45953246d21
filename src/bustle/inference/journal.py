"""What an unfinished `predict` has done, kept in its --out so that the same command carries on from there."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bustle.runs.folder import inside
from bustle.support.errors import BustleError
from bustle.support.files import numbered, partials_of, write_text, writing_as
from bustle.support.locks import locked

SHEETS = ("events.csv", "labels.csv")
_FOLDER, _COMMAND, _LOCK = ".unfinished", "command", "lock"


@dataclass
class Record:
    """The work on one video. It is noted before it starts, so that its files are known if the process is killed."""

    number: int
    video: str
    state: str  # Of the video's file.
    outputs: list[str]  # Names in the folder.
    row: dict[str, Any] | None = None  # For labels.csv, once it is finished.
    events: list[dict[str, Any]] = field(default_factory=list)


class Journal:
    """The records of a batch. Unless `durable`, they are only in memory."""

    def __init__(self, out: Path, *, durable: bool) -> None:
        self.out, self._durable = out, durable
        stored = [Record(**json.loads(file.read_bytes())) for file in (out / _FOLDER).glob("[0-9]*.json") if durable]
        self.records = {record.video: record for record in sorted(stored, key=lambda record: record.number)}
        self._count = max((record.number for record in stored), default=0)

    def _file(self, record: Record) -> Path:
        return self.out / _FOLDER / f"{record.number}.json"

    def begin(self, video: str, state: str, outputs: list[Path]) -> Record:
        self._count += 1
        self.save(record := Record(self._count, video, state, [path.name for path in outputs]))
        return record

    def save(self, record: Record) -> None:
        self.records[record.video] = record
        if self._durable:
            write_text(self._file(record), json.dumps(asdict(record)))

    def undo(self, record: Record) -> None:
        """Remove the record, and its files."""
        record.row = None
        with suppress(OSError):  # The disk may be full.
            self.save(record)
        for name in record.outputs:
            inside(self.out, name).unlink(missing_ok=True)
        self._file(record).unlink(missing_ok=True)
        del self.records[record.video]


def _command_in(out: Path) -> str | None:
    return file.read_text() if (file := out / _FOLDER / _COMMAND).exists() else None


def require_no_results(out: Path) -> None:
    if _command_in(out):
        raise BustleError(
            f"{out} holds the unfinished work of another run, other inputs or other options. "
            "Repeat that command, or choose another --out."
        )
    for name, article in zip(SHEETS, ("an", "a"), strict=True):
        if (out / name).exists():
            raise BustleError(f"{out} already holds {article} {name}. Choose another --out.")


def _places(command: str, first: Path) -> Iterator[Path]:
    """Of `first` and its numbered namesakes: those where this command was interrupted, and then the free ones."""
    yield from (out for out in sorted(first.parent.glob(f"{first.name}*")) if _command_in(out) == command)
    yield from (out for out in numbered(first) if not out.exists())


@contextmanager
def journal_of(command: str, out: Path, *, or_next: bool) -> Iterator[Journal]:
    """The journal of a command, which is a hash. It is removed if the block finishes.

    With `or_next`, a numbered namesake of `out` will do.
    """
    for place in _places(command, out) if or_next else [out]:
        if _command_in(place) != command:
            require_no_results(place)
        with locked(place / _FOLDER / _LOCK, wait=False) as had, writing_as(writer := command[:12]):
            if not had:
                continue
            write_text(place / _FOLDER / _COMMAND, command)
            # The sheets are written again from the records, so no row is ever there twice or by half.
            for leftover in [*place.glob(partials_of(writer)), *(place / name for name in SHEETS)]:
                leftover.unlink(missing_ok=True)
            yield Journal(place, durable=True)
            (place / _FOLDER / _COMMAND).unlink()
        shutil.rmtree(place / _FOLDER)
        return
    raise BustleError(f"Another Bustle process is writing to {out}.")
