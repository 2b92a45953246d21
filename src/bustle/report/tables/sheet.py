"""The tables in which `bustle check` shows how a sheet was read, and which labels raise an alarm."""

from collections import defaultdict
from collections.abc import Sequence

from bustle.data.cache.ingest import Clip
from bustle.data.manifest import Manifest, SheetReading
from bustle.data.normal import normal_among
from bustle.data.recordings import seconds_of
from bustle.report.tables.text import TextTable
from bustle.support.progress import clock

_FIRST_ROWS = 5
_HOW_TO_CHOOSE = "normal=NAME or normal=[a,b] says which labels are normal."


def _time(seconds: float) -> str:
    """H:MM:SS, with tenths where there are any."""
    whole, tenths = divmod(round(10 * seconds), 10)
    return clock(whole) + f".{tenths}" * bool(tenths)


def columns_table(sheet: SheetReading) -> TextTable:
    rows = [[name, meaning or "not used"] for name, meaning in sheet.columns]
    in_seconds = any(meaning.endswith("seconds") for _, meaning in sheet.columns)
    caption = "If the numbers count something else, say so, as with data.unit=frames." * in_seconds
    return TextTable(f"Columns of {sheet.path.name}", ["column", "read as"], rows, 2, caption)


def first_rows(sheet: SheetReading) -> TextTable:
    header = ["row", "path", "label", *(["start", "end"] * any(row.span for row in sheet.rows))]
    rows = [
        [str(row.line), row.path, row.label, *(map(_time, row.span) if row.span else [""] * (len(header) - 3))]
        for row in sheet.rows[:_FIRST_ROWS]
    ]
    return TextTable(f"The first {len(rows)} of {len(sheet.rows):,} rows", header, rows, 3)


def _label_rows(seconds: dict[str, list[float]], normal: Sequence[str]) -> list[list[str]]:
    return [
        [label, "normal" if label in normal else "alarm", str(len(lengths)), _time(sum(lengths))]
        for label, lengths in seconds.items()
    ]


def _covered(spans: Sequence[tuple[float, float]]) -> float:
    """The length of their union."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total, reached = total + max(end - max(start, reached), 0), max(end, reached)
    return total


def incident_labels(manifest: Manifest) -> TextTable:
    """Each label of an incident sheet, with its rows and their time."""
    assert manifest.sheet
    seconds = defaultdict(list)
    for row in (row for row in manifest.sheet.rows if row.label):
        seconds[row.label].append(row.span[1] - row.span[0] if row.span else 0.0)
    abnormal = (_covered([(one.start, one.end) for one in sample.incidents]) for sample in manifest.samples)
    calm = max(sum(map(seconds_of, manifest.samples)) - sum(abnormal), 0)
    caption = f"All time outside the alarms' rows is normal: {_time(calm)}. {_HOW_TO_CHOOSE}"
    return TextTable(
        "Labels", ["label", "counts as", "rows", "time"], _label_rows(seconds, manifest.normal_labels), 2, caption
    )


def clip_labels(manifest: Manifest, clips: Sequence[Clip], asked: Sequence[str] | None) -> TextTable:
    """Each class, with its clips and their time. `asked` is the user's `normal=`."""
    seconds: dict[str, list[float]] = {name: [] for name in manifest.classes}
    for clip in clips:
        seconds[clip.sample.label].append(clip.length.seconds)
    normal = normal_among(manifest.classes, asked)
    rows, caption = _label_rows(seconds, normal), _HOW_TO_CHOOSE
    if not normal and asked is None:
        rows = [[label, "label only", *figures] for label, _, *figures in rows]
        caption = f"No class is normal: files get their labels, and a stream cannot be watched until {caption}"
    return TextTable("Labels", ["label", "counts as", "clips", "time"], rows, 2, caption)
