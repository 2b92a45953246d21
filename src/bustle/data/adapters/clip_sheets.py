"""The sheets that go with clips: one of paths and labels, and `scenes.csv`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bustle.data.manifest import Manifest, Sample, SheetRow, gist, labels_of, with_one_spelling
from bustle.data.sheets.columns import Sheet, quoted, read_sheet
from bustle.data.sheets.contents import like_times
from bustle.support.errors import BustleError
from bustle.support.files import is_video, natural_order


def _require_no_times(sheet: Sheet) -> None:
    """Refuse times, without which whole recordings would pass for clips."""
    if times := [sheet.used[role] for role in ("start", "end") if sheet.has(role)] or like_times(sheet.unused):
        raise sheet.table.refusal(
            f"there seem to be times in {quoted(times)}, but a sheet of clips labels whole files. "
            "An incident sheet needs columns called start and end, and no data=folder. "
            "Delete a column that holds no times into the video, or call it 'notes'."
        )


def read_clips(file: Path) -> Manifest:
    """The clips that a sheet of paths and labels lists."""
    if is_video(file):
        raise BustleError(f"{file} is one video, with no labels. To learn what is normal in it, pass task=anomaly.")
    roles = ["path", "label", "scene", "split", "start", "end"]
    sheet = read_sheet(
        file, roles, {"path", "label"}.issubset, "path and label (clips), or path, start and end (incidents)"
    )
    _require_no_times(sheet)
    sheet.require("path", "label")
    listed: dict[Path, Sample] = {}
    for line, written in sheet.used["path"].cells.items():
        if blank := [role for role in ("scene", "split") if sheet.has(role) and not sheet.cell(role, line)]:
            raise BustleError(f"{sheet.where(line)}: the {blank[0]} is missing, though other rows have one.")
        try:
            split = sheet.split(line)
        except ValueError as error:
            raise BustleError(f"{sheet.where(line)}: {error}.") from None
        path = sheet.video(line)
        name = path.relative_to(file.parent) if path.is_relative_to(file.parent) else path
        sample = Sample(name.as_posix(), path, sheet.cell("label", line), sheet.cell("scene", line), split)
        if listed.setdefault(path, sample) != sample:
            raise BustleError(f"{sheet.where(line)}: {written} is listed before with another label, scene or split.")
    samples = with_one_spelling(sorted(listed.values(), key=lambda sample: natural_order(sample.id)))
    classes = labels_of(samples)
    by_gist = {gist(name): name for name in classes}
    rows = [SheetRow(n, sheet.cell("path", n), by_gist[gist(sheet.cell("label", n))]) for n in sheet.table.lines]
    return Manifest(file.stem, samples, classes, notes=sheet.notes, sheet=sheet.reading(rows))


def with_scenes(samples: Sequence[Sample], file: Path) -> tuple[list[Sample], Sheet]:
    """The samples with the scenes that a sheet gives them, and that sheet."""
    sheet = read_sheet(file, ["path", "scene"], {"path", "scene"}.issubset, "path and scene")
    sheet.require("path", "scene")
    scenes: dict[Path, str] = {}
    for line, written in sheet.used["path"].cells.items():
        if gist(scenes.setdefault(sheet.video(line), scene := sheet.cell("scene", line))) != gist(scene):
            raise BustleError(f"{sheet.where(line)}: {written} already has another scene.")
    if unnamed := [sample.id for sample in samples if sample.path not in scenes]:
        raise BustleError(f"{file} gives no scene for {len(unnamed)} of the clips, such as {unnamed[0]}.")
    return [replace(sample, scene=scenes[sample.path]) for sample in samples], sheet
