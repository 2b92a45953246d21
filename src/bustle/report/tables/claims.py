"""Testing a paper's claims on the cells that differ only in what each claim is about."""

from dataclasses import dataclass

import numpy as np

from bustle.evaluation.statistics import ALPHA, difference_interval, holm, paired_p_value
from bustle.report.results import Result, Results
from bustle.sweep.experiment import Claim


@dataclass(frozen=True)
class Verdict:
    claim: str
    setting: str
    pairs: int
    gain: float  # In accuracy, averaged over the pairs.
    low: float
    high: float
    p: float
    verdict: str


def _differences(results: Results, cells: list[Result], claim: Claim) -> tuple[int, np.ndarray, np.ndarray] | None:
    """How many pairs there are, and over all their test clips: the difference in being right, and the scene."""
    differences, scenes = [], []
    for alike in results.grouped([axis for axis in results.axes if axis != claim.axis], cells).values():
        runs = {cell.axes[claim.axis]: cell.run for cell in alike}
        better, worse = runs.get(claim.better), runs.get(claim.than)
        if better and worse and better.predictions.ids == worse.predictions.ids:
            differences.append(better.predictions.correct.astype(int) - worse.predictions.correct)
            scenes.append(better.predictions.scenes)
    return (len(differences), np.concatenate(differences), np.concatenate(scenes)) if differences else None


def judge(results: Results) -> list[Verdict]:
    """Test the claims for each dataset and protocol apart, with Holm's correction over its claims."""
    apart = [axis for axis in ("data", "protocol") if axis in results.axes]
    verdicts = []
    for setting, cells in results.grouped(apart).items():
        claims = [claim for claim in results.experiment.claims if claim.axis in results.axes]
        tested = [(claim, *found) for claim in claims if (found := _differences(results, cells, claim))]
        adjusted = holm([paired_p_value(differences, scenes) for _, _, differences, scenes in tested])
        for (claim, pairs, differences, scenes), p in zip(tested, adjusted, strict=True):
            gain = float(differences.mean())
            verdicts.append(
                Verdict(
                    f"{results.label(claim.axis, claim.better)} beats {results.label(claim.axis, claim.than)}",
                    ", ".join(setting),
                    pairs,
                    gain,
                    *difference_interval(differences, scenes),
                    p,
                    "undecided" if p >= ALPHA else "supported" if gain > 0 else "contradicted",
                )
            )
    return verdicts
