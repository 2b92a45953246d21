"""Prediction on many files. A bad one stops no other, and an interrupted batch can be carried on."""

import math
import os
import threading
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from bustle import video
from bustle.data.cache.entries import key_of
from bustle.data.manifest import Skipped
from bustle.data.normal import described
from bustle.evaluation.events import Event
from bustle.evaluation.scoring import ScoredInterval
from bustle.inference.journal import SHEETS, Journal, Record, journal_of
from bustle.inference.model import Model
from bustle.inference.predict import Prediction
from bustle.inference.sinks.sheet import EventSheet
from bustle.runs.folder import SCORE_PREFIX
from bustle.support.blame import blaming
from bustle.support.errors import UnreadableVideo
from bustle.support.files import listing, state_of, unused
from bustle.support.progress import say, track
from bustle.support.sheets import append_rows, write_rows

_LIST_OF_SKIPPED = ""  # Its record's key, in place of a video's path.


def _printable(path: Path | str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"


class Batch:
    """`others` are the files that were passed over when folders were listed. `draw` asks for annotated copies."""

    def __init__(self, model: Model, videos: Sequence[Path], others: Sequence[Skipped], *, draw: bool) -> None:
        self._model, self._videos, self._others, self._draw = model, videos, others, draw
        self._stop = threading.Event()

    def alone(self, command: Sequence[str], out: Path, *, or_next: bool) -> tuple[Path, bool]:
        """Run it, or carry on where the same command stopped. Returns the folder, and whether every video was read."""
        run = self._model.run.folder
        weights = [state_of(file) for file in listing(run / "weights")]
        key = key_of(command, str(run), weights, asdict(self._model.rule), self._draw)
        with journal_of(key, out, or_next=or_next) as journal:
            return journal.out, self._run(journal, EventSheet(journal.out))

    def beside_streams(self, events: EventSheet, stop: threading.Event) -> bool:
        """Run it until `stop` is set. Returns whether every video was read."""
        self._stop, journal = stop, Journal(events.folder, durable=False)
        try:
            return self._run(journal, events)
        except KeyboardInterrupt:
            say(f"Stopped after {len(journal.records)} of {_counted(len(self._videos), 'file')}: see labels.csv.")
            return False

    def _run(self, journal: Journal, events: EventSheet) -> bool:
        # The folder of results may lie among the inputs.
        own = {name for record in journal.records.values() for name in record.outputs} | set(SHEETS)
        folder = journal.out.resolve()

        def is_input(path: Path) -> bool:
            if path.name in own and path.parent.resolve() == folder:
                return False
            return not (path.is_dir() and path.resolve() == folder and {p.name for p in listing(path)} <= own)

        videos = list(filter(is_input, self._videos))
        others = [other for other in self._others if is_input(Path(other.path))]
        if videos:
            say(described(self._model.classes, self._model.normal))
        self._recall(journal, events)
        unreadable = []
        for path in (path for path in videos if str(path) not in journal.records):
            try:
                self._list(self._predict(path, journal), events)
            except UnreadableVideo as error:
                unreadable.append(Skipped(_printable(path), error.cause))
                say(f"Left out {_printable(path)}: {error.cause}.")
        if unreadable or others:
            journal.begin(_LIST_OF_SKIPPED, "", [sheet := unused(journal.out / "skipped.csv")])
            write_rows(sheet, ["path", "cause"], map(asdict, [*unreadable, *others]))
            left = [f"{_counted(len(unreadable), 'video')} left out"] * bool(unreadable)
            left += [f"{_counted(len(others), 'other file')} passed over"] * bool(others)
            say(f"{' and '.join(left)}: see {sheet}")
        return not unreadable

    def _recall(self, journal: Journal, events: EventSheet) -> None:
        """List the videos that were finished, and undo the work on those that were not, or have changed since."""
        for record in list(journal.records.values()):
            path = Path(record.video)
            if record.row is None or (path.exists() and key_of(state_of(path)) != record.state):
                journal.undo(record)
            else:
                self._list(record, events)
        if journal.records:
            say(f"Carrying on in {journal.out}, after {_counted(len(journal.records), 'finished video')}.")

    def _list(self, record: Record, events: EventSheet) -> None:
        assert record.row
        for event in record.events:
            events.add(record.row["path"], Event(**event))
        append_rows(events.folder / "labels.csv", list(record.row), [record.row])

    def _predict(self, path: Path, journal: Journal) -> Record:
        kinds = ("annotated.mp4", "scores.csv", "scores.png")
        with blaming(path):
            state = key_of(state_of(path))
        # Room for the endings, within the 255 bytes of a name.
        stem = _printable(path.stem).encode()[:230].decode(errors="ignore")
        annotated, sheet, picture = outputs = [unused(journal.out / f"{stem}.{kind}") for kind in kinds]
        record = journal.begin(str(path), state, outputs)
        try:
            with blaming(path):
                self._model.check(path)
                found = self._scored(path, annotated if self._draw else None)
                if self._model.scorer.normal and len(found.curve) > 1:
                    from bustle.inference.curve import write_curve

                    note = " (model trained on simulated footage)" * self._model.run.metrics["synthetic"]
                    write_curve(sheet, picture, found, self._model.rule.threshold, _printable(path.name) + note)
            scores = {SCORE_PREFIX + name: score for name, score in found.scores.items()}
            record.row = {"path": _printable(path), "predicted": found.label} | scores
            record.events = [asdict(event) for event in found.events]
            journal.save(record)
        except BaseException:
            journal.undo(record)
            raise
        drawn = f", drawn in {annotated}" * self._draw
        events = f", {_counted(len(found.events), 'event')}" * (self._model.normal is not None)
        say(f"{_printable(path)}: {found.label}{events}{drawn}")
        return record

    def _scored(self, path: Path, annotated: Path | None) -> Prediction:
        """The prediction, with a bar that counts seconds of footage, and so passes over a pause."""
        line, done = video.survey(path), 0
        with track(f"{_printable(path.name)} (seconds)", math.ceil(len(line) * line.step)) as advance:

            def on_interval(interval: ScoredInterval) -> None:
                nonlocal done
                if self._stop.is_set():
                    raise KeyboardInterrupt
                while done < int(line.index_at(interval.end) * line.step):
                    done += 1
                    advance()

            return self._model.predict(path, annotated=annotated, on_interval=on_interval)
