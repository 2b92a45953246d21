"""`table.json`: all that is needed to report on a table folder again, wherever it has been moved."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from bustle.report.results import Result, Results
from bustle.runs.folder import RECORD, Run, inside
from bustle.support.formats import FORMATS, read_json, require_format
from bustle.sweep.experiment import Claim, Experiment, Figure

TABLE_RECORD = "table.json"


@dataclass(frozen=True)
class Table:
    folder: Path
    group: str  # Of its runs in W&B.
    results: Results


def describe(results: Results, folder: Path) -> dict[str, Any]:
    cells = [vars(c) | {"run": c.run and c.run.folder.relative_to(folder).as_posix()} for c in results.cells]
    described = {"experiment": asdict(results.experiment), "cells": cells, "notes": results.notes}
    return {"format": FORMATS["table"]} | described


def _cell(folder: Path, described: dict[str, Any]) -> Result:
    cell = replace(Result(**described), run=None)
    if not described["run"]:
        return cell
    place = inside(folder, described["run"])
    if (place / RECORD).is_file() and (run := Run(place)).record["finished"]:
        return replace(cell, run=run)
    return replace(cell, status="not run")


def read_table(folder: Path) -> Table | None:
    """None while its command has not finished. Not through OmegaConf, which would resolve a stranger's `${...}`."""
    record = read_json(folder / TABLE_RECORD)
    if "cells" not in record:
        return None
    require_format(folder, "table", record.get("format"))
    fields = record["experiment"]
    parts = {"claims": [Claim(**c) for c in fields["claims"]], "figures": [Figure(**f) for f in fields["figures"]]}
    cells = [_cell(folder, cell) for cell in record["cells"]]
    return Table(folder, record["group"], Results(Experiment(**fields | parts), cells, record["notes"]))
