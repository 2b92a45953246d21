"""Incidents caught, false alarms an hour and delay, across thresholds; and the threshold for a wanted rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bustle.data.manifest import Sample
from bustle.data.recordings import normal_stretches, seconds_of, timeline_of
from bustle.data.windows import TOLERANCE
from bustle.evaluation.events import AlarmRule, Event, EventLog
from bustle.evaluation.scoring import LabelScore
from bustle.support.errors import BustleError

_CONFIDENCE = 0.95
_MOST_TIME_IN_ALARM = 0.2  # Past it, alarms merge and their number falls, which would look like progress.


@dataclass(frozen=True)
class ScoredRecording:
    """A recording's scored intervals."""

    recording: Sample
    starts: np.ndarray
    ends: np.ndarray
    scores: np.ndarray
    labels: np.ndarray

    @property
    def calm(self) -> np.ndarray:
        """Which intervals are clear of every incident."""
        calm = np.ones(len(self.scores), bool)
        for incident in self.recording.incidents:
            calm &= (self.ends <= incident.start - TOLERANCE) | (self.starts >= incident.end + TOLERANCE)
        return calm


@dataclass(frozen=True)
class Point:
    part: str
    threshold: float
    incidents: int
    caught: int
    false_alarms: int
    hours: float  # Of normal footage.
    delay_seconds: float | None  # The median, from an incident's start until its alarm would go out.
    alarm_share: float  # Of normal time.

    @property
    def false_alarms_per_hour(self) -> float | None:
        return self.false_alarms / self.hours if self.hours else None

    @property
    def most_per_hour(self) -> float:
        return _most_alarms(self.false_alarms) / self.hours if self.hours else math.inf


def _most_alarms(seen: int) -> float:
    """The upper confidence limit of a Poisson count."""
    from scipy.special import gammaincinv

    return float(gammaincinv(seen + 1, _CONFIDENCE))


def normal_hours(recordings: Sequence[Sample]) -> float:
    return sum(seconds_of(calm) for recording in recordings for calm in normal_stretches(recording)) / 3600


def require_support(rate: float, hours: float) -> None:
    if hours * rate < _most_alarms(0):
        least = f" They support {math.ceil(10 * _most_alarms(0) / hours) / 10:g} an hour or more." if hours else ""
        raise BustleError(
            f"Too little footage to support false_alarms_per_hour={rate:g}: that takes {_most_alarms(0) / rate:.2g} "
            f"hours of normal validation footage, and there are {hours:.2g}.{least}"
        )


def _alarms(watched: ScoredRecording, rule: AlarmRule) -> list[Event]:
    """Of any label: whoever is called will see what it is."""
    log, events = EventLog([""], rule), []
    for at in np.flatnonzero(watched.scores > rule.threshold).tolist():
        events += log.add(watched.starts[at], watched.ends[at], [LabelScore(0, watched.scores[at])])[1]
    return events + log.close()


def _tally(own: Sequence[tuple[ScoredRecording, np.ndarray]], rule: AlarmRule, delay: float, hours: float) -> Point:
    incidents, false, delays, in_alarm = 0, 0, [], 0.0
    for watched, calm in own:
        sample, line, alarms = watched.recording, timeline_of(watched.recording.path), _alarms(watched, rule)
        starts, ends = np.array([[alarm.start, alarm.end] for alarm in alarms]).reshape(-1, 2).T
        justified = np.zeros(len(alarms), bool)
        for incident in sample.incidents:
            near = (starts < incident.end + TOLERANCE) & (ends > incident.start - TOLERANCE)
            justified |= near
            if incident.end > line.time_at(sample.start) and incident.start < line.time_at(sample.end or len(line)):
                incidents += 1
                during = (watched.ends > incident.start) & (watched.starts < incident.end)
                if near.any() and (watched.scores[during] > rule.threshold).any():
                    delays.append(max((alarms[near.argmax()].raised or 0) + delay - incident.start, 0))
        false += int((~justified).sum())
        in_alarm += float((watched.ends - watched.starts)[calm & (watched.scores > rule.threshold)].sum())
    median = float(np.median(delays)) if delays else None
    share = in_alarm / 3600 / hours if hours else 0.0
    return Point(own[0][0].recording.split, rule.threshold, incidents, len(delays), false, hours, median, share)


def curve(watched: Sequence[ScoredRecording], rule: AlarmRule, delay: float) -> list[Point]:
    """For the validation and the test recordings, at the same thresholds, from high to low."""
    parts = {part: [(one, one.calm) for one in watched if one.recording.split == part] for part in ("val", "test")}
    normal = np.concatenate([one.scores[calm] for one, calm in parts["val"] or parts["test"]])
    tail = np.geomspace(_MOST_TIME_IN_ALARM, 1 / (len(normal) + 1), 40)
    found = np.quantile(normal, [*(1 - tail), 1], method="higher").tolist() if len(normal) else []
    thresholds = sorted({rule.threshold, *found, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}, reverse=True)
    points = []
    for own in filter(None, parts.values()):
        hours = normal_hours([one.recording for one, _ in own])
        points += [_tally(own, replace(rule, threshold=threshold), delay, hours) for threshold in thresholds]
    return points


def threshold_for(rate: float, points: Sequence[Point]) -> float:
    """The lowest at which, with 95% confidence, the validation recordings' rate is at most that."""
    validation = [point for point in points if point.part == "val"]
    require_support(rate, validation[0].hours if validation else 0)
    chosen = validation[0]
    for point in validation:
        if point.most_per_hour > rate or point.alarm_share > _MOST_TIME_IN_ALARM:
            break
        chosen = point
    return chosen.threshold
