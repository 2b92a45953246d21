"""Finding the runs and tables under the folders that a user names."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bustle.report.run_report import run_notes
from bustle.report.settings import summary_of
from bustle.report.table_folder import TABLE_RECORD, Table, read_table
from bustle.runs.folder import RECORD, Run
from bustle.runs.store import DEBUG, EARLIER, RUN_ENTRIES
from bustle.support.errors import BustleError
from bustle.support.files import subfolders
from bustle.support.formats import reading
from bustle.support.progress import say, track


@dataclass
class Found:
    runs: list[Run] = field(default_factory=list)  # All of them, the tables' cells too.
    tables: list[Table] = field(default_factory=list)

    def names(self) -> list[str]:
        """Each run's path, less the part that all share. A cell ends in the name that its table gives it."""
        parents = os.path.commonpath([run.folder.parent for run in self.runs])
        cells = {run.folder: name for table in self.tables for name, run in table.results.named()}
        paths = [run.folder.relative_to(parents) for run in self.runs]
        return [
            ": ".join([path.parent.as_posix(), cells[run.folder]]).removeprefix(".: ")
            if run.folder in cells
            else path.as_posix()
            for run, path in zip(self.runs, paths, strict=True)
        ]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    yield folder
    if (folder / RECORD).is_file():  # A run stands for itself, not for its streams or evaluations.
        return
    for child in subfolders(folder):
        if child.name not in (EARLIER, DEBUG) and not ((folder / TABLE_RECORD).is_file() and child.name in RUN_ENTRIES):
            yield from _walk(child, seen)


def _checked(run: Run) -> Run:
    """Read now what every report needs, so that a fault is blamed on the right folder."""
    with reading(run.folder):
        run_notes(run), summary_of(run), run.confusion, run.metrics["synthetic"], run.metrics["n_test"]
    return run


def find(words: Sequence[str]) -> Found:
    found, folders = Found(), list[Path]()
    seen: set[Path] = set()
    for word in words:
        if not (top := Path(os.path.normpath(Path(word).expanduser().absolute()))).is_dir():
            raise BustleError(f"{top}: there is no such folder.")
        if not any((folder / RECORD).is_file() for folder in _walk(top, set())):
            raise BustleError(f"{top} holds no runs.")
        folders += _walk(top, seen)

    runs: dict[Path, Run] = {}
    for folder in folders:
        with reading(folder):
            if (folder / TABLE_RECORD).is_file() and (table := read_table(folder)):
                found.tables.append(table)
                runs |= {run.folder: run for _, run in table.results.finished}
            elif (folder / RECORD).is_file() and folder not in runs:
                if (run := Run(folder)).record["finished"]:
                    runs[folder] = run
                else:
                    say(f"Left out {folder}, which is not finished.")
    if not runs:
        raise BustleError("None of these runs is finished.")
    with track("Reading runs", len(runs)) as advance:
        for run in runs.values():
            found.runs.append(_checked(run))
            advance()
    return found
