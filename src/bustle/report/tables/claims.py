"""Testing a table's claims on the cells that differ only in what each claim is about."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bustle.evaluation.predictions import Predictions
from bustle.evaluation.statistics import ALPHA, PairedTest, holm, placements
from bustle.report.results import REPEATS, Result, Results
from bustle.report.tables.measures import heading
from bustle.report.tables.text import TextTable
from bustle.sweep.experiment import Claim

Pair = tuple[Predictions, Predictions, str]  # The claimed side, the other, and the repeat that both belong to.


@dataclass(frozen=True)
class Verdict:
    claim: str
    setting: str
    pairs: int
    gain: float  # In `metric`, averaged over the pairs.
    low: float
    high: float
    p: float
    verdict: str
    metric: str
    repeats: int  # The seeds, or else the splits, whose spread the test allows for.


def gain_text(gain: float, low: float, high: float) -> str:
    return f"{100 * gain:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def has_auc(found: Predictions) -> bool:
    return found.scores.shape[1] == len(set(found.labels)) == 2


def pairs_of(results: Results, cells: list[Result], claim: Claim) -> list[Pair]:
    pairs, repeated = [], [axis for axis in results.repeats if axis != claim.axis]
    for alike in results.grouped([axis for axis in results.axes if axis != claim.axis], cells).values():
        runs = {cell.axes[claim.axis]: cell.run for cell in alike}
        better, worse = runs.get(claim.better), runs.get(claim.than)
        if better and worse and better.predictions.ids == worse.predictions.ids:
            pairs.append((better.predictions, worse.predictions, alike[0].axes[repeated[0]] if repeated else ""))
    return [pair for pair in pairs if claim.metric != "auc" or has_auc(pair[0])]


def _merits(found: Predictions, metric: str) -> np.ndarray:
    if metric == "auc":
        return placements(found.scores[:, 1] - found.scores[:, 0], found.labels == 1)
    return found.correct.astype(float)


def pooled_test(pairs: Sequence[Pair], metric: str) -> PairedTest:
    return PairedTest(
        np.concatenate([_merits(better, metric) - _merits(worse, metric) for better, worse, _ in pairs]),
        np.concatenate([better.scenes for better, _, _ in pairs]),
        np.concatenate([np.full(len(better.ids), repeat) for better, _, repeat in pairs]),
        None if metric == "accuracy" else np.concatenate([better.labels for better, _, _ in pairs]),
        2 if metric == "auc" else 1,
    )


def verdict_of(test: PairedTest, p: float, words: tuple[str, str] = ("supported", "contradicted")) -> str:
    return "undecided" if p >= ALPHA else words[test.gain < 0]


def judge(results: Results) -> list[Verdict]:
    """Test the claims for each dataset and protocol apart, with Holm's correction over its claims."""
    apart = [axis for axis in ("data", "protocol") if axis in results.axes]
    verdicts = []
    for setting, cells in results.grouped(apart).items():
        claims = [claim for claim in results.experiment.claims if claim.axis in results.axes]
        paired = [(claim, pairs) for claim in claims if (pairs := pairs_of(results, cells, claim))]
        tests = [pooled_test(pairs, claim.metric) for claim, pairs in paired]
        for (claim, pairs), test, p in zip(paired, tests, holm([test.p_value() for test in tests]), strict=True):
            verdicts.append(
                Verdict(
                    f"{results.label(claim.axis, claim.better)} beats {results.label(claim.axis, claim.than)}",
                    ", ".join(setting),
                    len(pairs),
                    test.gain,
                    *test.interval(),
                    p,
                    verdict_of(test, p),
                    claim.metric,
                    len({repeat for *_, repeat in pairs}),
                )
            )
    return verdicts


def claims_table(results: Results, verdicts: Sequence[Verdict]) -> TextTable | None:
    repeats = [REPEATS[axis] for axis in results.repeats[:1] if any(v.repeats > 1 for v in verdicts)]
    rows = [
        [
            ": ".join(filter(None, [v.setting, v.claim])) + f" in {heading(v.metric)}" * (v.metric != "accuracy"),
            v.verdict,
            gain_text(v.gain, v.low, v.high),
            p_text(v.p),
            str(v.pairs),
            *[str(v.repeats)] * len(repeats),
        ]
        for v in verdicts
    ]
    caption = "A paired test by scene, with Holm's correction, at the 5% level. It allows for the choice of test scenes"
    if repeats:
        caption += f" and, from the spread over the {repeats[0]}, for chance in training."
    else:
        caption += "; for chance in training too, run several seeds."
    header = ["claim", "verdict", "gain in points (95% interval)", "p", "pairs of cells", *repeats]
    title = "The paper's claims" if results.experiment.paper else "Claims"
    return TextTable(results.titled(title), header, rows, 2, caption) if rows else None
