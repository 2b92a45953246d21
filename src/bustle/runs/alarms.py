"""A run's alarm: its rule in `alarm.json`, and what the rule did on held-out recordings."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from bustle.data.cache.entries import content_key
from bustle.data.manifest import NORMAL, Incident, Sample
from bustle.data.normal import names_in, normal_among, require_an_alarm
from bustle.evaluation.alarm_curve import Point, threshold_for
from bustle.evaluation.events import AlarmRule
from bustle.runs.folder import Run
from bustle.runs.migrations import implied_normal
from bustle.support.errors import BustleError
from bustle.support.formats import read_json, reading, write_json
from bustle.support.sheets import read_rows, write_rows
from bustle.tasks.recipe import Recipe

RULE, CURVE, TABLE = "alarm.json", "tables/alarm_curve.csv", "tables/alarms.csv"
FIGURES = ("n_incidents", "incidents_caught", "false_alarms_per_hour", "delay_seconds", "normal_hours")
_ROWS_SHOWN = 8


@dataclass(frozen=True)
class Alarm(AlarmRule):
    """A run's rule, with the classes that raise no alarm. None if neither their names nor the user said."""

    normal: Sequence[str] | None = None


def rule_of(run: Run) -> Alarm:
    stored = read_json(run.folder / RULE)
    normal = names_in(stored["normal"]) if "normal" in stored else implied_normal(run)
    return Alarm(**{field.name: stored[field.name] for field in fields(AlarmRule)}, normal=normal)


def changed_rule(run: Run, asked: Recipe, keys: Collection[str], other_labels: Sequence[str] = ()) -> Alarm:
    """The run's rule, with those of `asked`'s `alarm.*` and `normal` that the user has set.

    `normal` may name the run's classes, and `other_labels`.
    """
    with reading(run.folder):
        rule = rule_of(run)
    rule = replace(rule, **{name: value for name, value in vars(asked.alarm).items() if f"alarm.{name}" in keys})
    if asked.normal is None:
        return rule
    names = list(dict.fromkeys([*run.classes, *(rule.normal or []), *other_labels]))
    normal = normal_among(names, asked.normal)
    if run.record.get("samples") or (run.folder / "recordings.csv").exists():  # Unlisted time is always normal.
        normal = list(dict.fromkeys([NORMAL, *normal]))
    require_an_alarm(run.classes, normal)
    return replace(rule, normal=normal)


def write_rule(folder: Path, rule: Alarm, rate: float | None = None) -> None:
    write_json(folder / RULE, asdict(rule) | {"false_alarms_per_hour": rate})


def write_recordings(folder: Path, recordings: Sequence[Sample]) -> None:
    columns = ["id", "path", "start", "end", "scene", "split"]
    rows = (
        {name: getattr(r, name) for name in columns}
        | {
            "video": content_key(r.path),
            "incidents": json.dumps([[i.start, min(i.end, 1e9), i.label] for i in r.incidents]),
        }
        for r in recordings
    )
    write_rows(folder / "recordings.csv", [*columns, "video", "incidents"], rows)


def recordings_of(run: Run) -> list[Sample]:
    return [
        Sample(
            *(row["id"], Path(row["path"]), "", row["scene"], row["split"], int(row["start"]), int(row["end"])),
            incidents=tuple(Incident(*incident) for incident in json.loads(row["incidents"])),
        )
        for row in run.rows("recordings")
    ]


def stored_curve(folder: Path) -> list[Point]:
    if not (folder / CURVE).exists():
        raise BustleError(f"{folder} was not tried on long recordings. Pass --data with an incident sheet.")
    return [
        Point(row["part"], *(json.loads(row[field.name] or "null") for field in fields(Point)[1:]))
        for row in read_rows(folder / CURVE)
    ]


def _cells(point: Point) -> dict[str, str]:
    name, rate = {"val": "validation", "test": "test"}[point.part], point.false_alarms_per_hour
    return {
        f"{name}: caught": f"{point.caught} of {point.incidents}",
        f"{name}: false alarms an hour": "–" if rate is None else f"{rate:.1f}",
        f"{name}: delay (s)": "–" if point.delay_seconds is None else f"{point.delay_seconds:.1f}",
    }


def _write_table(folder: Path, points: Sequence[Point], chosen: float) -> None:
    """A few thresholds at which the first part's outcome differs, and the chosen one."""
    leading = [point for point in points if point.part == points[0].part]
    distinct = list({(point.caught, point.false_alarms): point.threshold for point in leading}.values())
    shown = {chosen, *distinct[:: len(distinct) // _ROWS_SHOWN + 1]}
    rows: dict[float, dict[str, str]] = {}
    for point in (point for point in points if point.threshold in shown):
        name = f"{point.threshold:.4f}" + " (in use)" * (point.threshold == chosen)
        rows.setdefault(point.threshold, {"threshold": name}).update(_cells(point))
    write_rows(folder / TABLE, list(rows[chosen]), rows.values())


def settle(folder: Path, points: Sequence[Point], rule: Alarm, rate: float | None) -> dict[str, Any]:
    """Store the rule, with the threshold for `rate` if one is wanted. Gives the test figures at that threshold."""
    rule = replace(rule, threshold=threshold_for(rate, points)) if rate else rule
    write_rule(folder, rule, rate)
    rows = [asdict(point) | {"false_alarms_per_hour": point.false_alarms_per_hour} for point in points]
    write_rows(folder / CURVE, list(rows[0]), rows)
    _write_table(folder, points, rule.threshold)
    tested = next((p for p in points if (p.part, p.threshold) == ("test", rule.threshold)), None)
    if tested is None:
        return {}
    caught = tested.caught / tested.incidents if tested.incidents else None
    values = tested.incidents, caught, tested.false_alarms_per_hour, tested.delay_seconds, tested.hours
    return dict(zip(FIGURES, values, strict=True))


def worth_showing(points: Sequence[Point]) -> bool:
    """On less than five minutes of normal footage, a rate an hour says nothing."""
    return sum({point.part: point.hours for point in points}.values()) >= 5 / 60


def exhibits(points: Sequence[Point]) -> dict[str, list[dict[str, Any]]]:
    """What the run's report shows of them."""
    hours = {point.part: point.hours for point in points}
    if not worth_showing(points):
        return {}
    names = {"val": "validation", "test": "test"}
    caption = (
        f"Hours of normal footage: {', '.join(f'{value:.2f} in {names[part]}' for part, value in hours.items())}. "
        "An incident is caught if an alarm is on during it. The delay is the median, from its start until the alarm "
        "would go out. Choose a threshold on the validation columns only."
    )
    chart = {"file": CURVE, "title": "Incidents caught, by false alarms an hour", "kind": "scatter", "panel": "part"}
    return {
        "tables": [{"file": TABLE, "title": "Alarms on whole recordings", "caption": caption, "show": True}],
        "charts": [chart | {"x": "false_alarms_per_hour", "y": ["caught"]}],
    }
