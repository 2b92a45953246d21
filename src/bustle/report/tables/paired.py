"""The paired tests of a comparison, overall and by class."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np

from bustle.evaluation.headline import leading_metric
from bustle.evaluation.predictions import Predictions
from bustle.evaluation.statistics import PairedTest, holm
from bustle.report.pairing import lined_up, why_unpaired
from bustle.report.results import Results
from bustle.report.tables.claims import gain_text, has_auc, p_text, pooled_test, verdict_of
from bustle.report.tables.measures import figures_of, heading
from bustle.report.tables.text import TextTable
from bustle.runs.folder import Run
from bustle.support.sheets import write_rows

PAIRED_FILES = ("paired.csv", "paired_classes.csv")
_MOST_RUNS, _MOST_FOR_ALL_PAIRS, _MOST_PAIRS_BY_CLASS = 20, 5, 3
_VERDICTS = ("better", "worse")
Named = tuple[str, Run]


@dataclass(frozen=True)
class Difference:
    """How far `run` is ahead of `against`: in a metric, or in one class's recall."""

    run: str
    against: str
    measure: str
    n_test: int
    only_run_right: int
    only_against_right: int
    gain: float
    low: float
    high: float
    p: float
    verdict: str


@dataclass
class Paired:
    results: Results
    overall: list[Difference] = field(default_factory=list)
    by_class: list[list[Difference]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def _table(self, title: str, first: Sequence[str], found: Sequence[Difference], caption: str) -> TextTable:
        rows = [
            [
                *([d.run, d.against, heading(d.measure)] if len(first) > 1 else [d.measure]),
                d.verdict,
                gain_text(d.gain, d.low, d.high),
                p_text(d.p),
                *(f"{count:,}" for count in (d.n_test, d.only_run_right, d.only_against_right)),
            ]
            for d in found
        ]
        header = [*first, "verdict", "gain in points (95% interval)", "p", "tested", "won", "lost"]
        return TextTable(self.results.titled(title), header, rows, len(first) + 1, caption)

    def tables(self) -> list[TextTable]:
        if not self.overall:
            return []
        caption = (
            "A paired test by scene, with Holm's correction, at the 5% level. Won and lost count the samples that "
            "only one of the two gets right. It allows for the choice of test scenes, but not for chance in training."
        )
        overall = self._table("Paired test", ["run", "against", "in"], self.overall, caption)
        caption = "The gain in recall, largest first. The p values have Holm's correction over the classes."
        titles = [f"By class: {own[0].run} against {own[0].against}" for own in self.by_class]
        return [
            overall,
            *(self._table(t, ["class"], own, caption) for t, own in zip(titles, self.by_class, strict=True)),
        ]

    def write(self, folder: Path) -> None:
        by_class = [one for own in self.by_class for one in own]
        for name, found, measure in zip(PAIRED_FILES, (self.overall, by_class), ("metric", "class"), strict=True):
            rows = [
                {measure if key == "measure" else key: value for key, value in asdict(one).items()}
                | {"synthetic": self.results.simulated}
                for one in found
            ]
            if rows:
                write_rows(folder / name, list(rows[0]), rows)
            else:
                (folder / name).unlink(missing_ok=True)


def _differences(found: Sequence[tuple[str, str, str, np.ndarray, PairedTest]]) -> list[Difference]:
    """One family of tests. Each comes after its runs' names, its measure, and its differences in being right."""
    adjusted = holm([test.p_value() for *_, test in found])
    return [
        Difference(
            *(run, against, measure, len(right), int((right > 0).sum()), int((right < 0).sum())),
            *(test.gain, *test.interval(), p, verdict_of(test, p, _VERDICTS)),
        )
        for (run, against, measure, right, test), p in zip(found, adjusted, strict=True)
    ]


def _by_class(names: tuple[str, str], classes: Sequence[str], ours: Predictions, right: np.ndarray) -> list[Difference]:
    members = {classes[label]: ours.labels == label for label in np.unique(ours.labels)}
    tests = [(*names, name, right[own], PairedTest(right[own], ours.scenes[own])) for name, own in members.items()]
    return sorted(_differences(tests), key=lambda one: -one.gain)


def _metric(runs: Sequence[Run]) -> str:
    """The figure that leads their results."""
    leads = {leading_metric(figures_of(run)) for run in runs}
    both_sides = all(has_auc(run.predictions) for run in runs)
    return leads.pop() if leads == {"accuracy"} or (leads == {"auc"} and both_sides) else "balanced_accuracy"


def _test_sets(runs: Sequence[Named]) -> tuple[list[list[Named]], list[str]]:
    """The runs, grouped by their test samples, and why each further group is apart from the first."""
    groups, notes = [[runs[0]]], []
    for name, run in runs[1:]:
        reasons = [why_unpaired(group[0][1], run) for group in groups]
        if "" in reasons:
            groups[reasons.index("")].append((name, run))
        else:
            groups.append([(name, run)])
            notes.append(f"No paired test of {runs[0][0]} and {name}: {reasons[0]}.")
    return groups, notes


def paired(results: Results) -> Paired:
    """Test each run against those named before it; of many on the same samples, against the first."""
    if len(runs := results.named()) > _MOST_RUNS:
        return Paired(results, notes=[f"For paired tests, name at most {_MOST_RUNS} runs."])
    groups, notes = _test_sets(runs)
    pairs = [
        pair
        for first, *rest in groups
        for pair in (
            combinations([first, *rest], 2) if len(rest) < _MOST_FOR_ALL_PAIRS else [(first, one) for one in rest]
        )
    ]
    tests, by_class = [], []
    for (against, earlier), (name, run) in pairs:
        ours, theirs = lined_up(run, earlier)
        right, metric = ours.correct.astype(int) - theirs.correct, _metric([run, earlier])
        tests.append((name, against, metric, right, pooled_test([(ours, theirs, "")], metric)))
        if len(pairs) <= _MOST_PAIRS_BY_CLASS:
            by_class.append(_by_class((name, against), run.classes, ours, right))
    notes += ["For differences by class, name two or three runs."] * (len(pairs) > _MOST_PAIRS_BY_CLASS)
    return Paired(results, _differences(tests), by_class, notes)
