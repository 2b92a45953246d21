"""The page that leads to all the tables of `bustle reproduce all`, or of one paper."""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from PIL import Image

from bustle.report.html.markup import GENERATOR, render
from bustle.report.html.page import FIGURES
from bustle.report.table_folder import TABLE_RECORD, read_table
from bustle.report.tables.grid import main_table
from bustle.report.tables.run import own_tables
from bustle.support.errors import BustleError
from bustle.support.files import listing, write_text
from bustle.sweep.experiment import Experiment

_PREVIEW, _MOST_ROWS = (520, 360), 20


@dataclass(frozen=True)
class Entry:
    name: str
    experiment: Experiment
    outcome: str
    details: str = ""
    folder: Path | None = None  # If the table was written.


def require_free(path: Path) -> None:
    if path.exists() and GENERATOR.encode() not in path.read_bytes():
        raise BustleError(f"{path.parent} already holds an {path.name} from something else. Choose another --out.")


def _preview(png: Path) -> bytes:
    with Image.open(png, formats=["PNG"]) as picture:
        picture.thumbnail(_PREVIEW, Image.Resampling.BOX)
        picture.convert("RGB").save(buffer := io.BytesIO(), "WEBP", quality=80, method=1)
    return buffer.getvalue()


def _card(entry: Entry, home: Path) -> dict[str, Any]:
    table = read_table(entry.folder) if entry.folder and (entry.folder / TABLE_RECORD).is_file() else None
    if not table:
        return {"entry": entry}
    results, figures = table.results, table.folder / FIGURES
    shown = [*filter(None, [main_table(results)]), *own_tables(results, results.experiment.tables)]
    pngs = [file for file in listing(figures) if file.with_suffix(".pdf").exists()] if figures.is_dir() else []
    return {
        "entry": entry,
        "link": quote(table.folder.relative_to(home).as_posix()),
        "results": results,
        "tables": [one.cut(_MOST_ROWS) for one in shown],
        "figures": [(png.stem, _preview(png)) for png in pngs if png.suffix == ".png"],
    }


def write_index(path: Path, entries: Sequence[Entry]) -> None:
    papers = defaultdict(list)
    for entry in entries:
        papers[entry.name.partition("/")[0]].append(_card(entry, path.parent))
    written = [card["results"] for cards in papers.values() for card in cards if "results" in card]
    stamps = {results.stamp for results in written if results.finished}
    stamp = "partly simulated footage" if len(stamps) > 1 else "".join(stamps)
    write_text(path, render("index.html", papers=papers, entries=entries, stamp=stamp))
