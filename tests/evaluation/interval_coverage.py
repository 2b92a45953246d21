"""Simulated test sets whose true scores are known. As a script, it prints how often the intervals cover them."""

from itertools import product

import numpy as np

from bustle.evaluation.statistics import PairedTest, accuracy_interval, auc_interval

SCENES = (4, 5, 8, 12, 20, 50, 150)
SIZES = ("equal", "lognormal", "one giant")
ACCURACIES = (0.5, 0.7, 0.9, 0.99)
CORRELATIONS = (0, 0.1, 0.5, 1)  # Of errors within a scene. At 1, a scene is all right or all wrong.
SETTINGS = list(product(SIZES, ACCURACIES, CORRELATIONS))


def scenes_of(rng, count, sizes):
    """Each clip's scene. The giant holds half of all clips."""
    clips = np.ceil(rng.lognormal(1.8, 1, count)).astype(int) if sizes == "lognormal" else np.full(count, 10)
    clips[0] *= count - 1 if sizes == "one giant" else 1
    return np.repeat(np.arange(count), clips)


def right(rng, scenes, accuracy, correlation):
    """Beta-binomial outcomes. `accuracy` is one number, or one for each scene."""
    rates = np.broadcast_to(accuracy, scenes[-1] + 1)
    if correlation == 1:
        rates = rng.random(len(rates)) < rates
    elif correlation:
        rates = rng.beta(rates * (1 / correlation - 1), (1 - rates) * (1 / correlation - 1))
    return rng.random(len(scenes)) < rates[scenes]


def rare_class(rng, scenes, accuracy, correlation):
    """Which clips are of a rare class, which are right, and the balanced accuracy."""
    if rng.random() < 0.5:  # The class is spread over the scenes.
        rare = rng.permutation(len(scenes)) < max(len(scenes) // 5, 1)
        return rare, right(rng, scenes, accuracy, correlation), accuracy
    own = rng.permutation(scenes[-1] + 1) < max((scenes[-1] + 1) // 5, 1)  # It has scenes of its own, and is harder.
    gap = (1 - accuracy) / 2
    return own[scenes], right(rng, scenes, np.where(own, accuracy - gap, accuracy + gap), correlation), accuracy


def of_accuracy(rng, scenes, accuracy, correlation):
    return accuracy_interval(right(rng, scenes, accuracy, correlation), scenes), accuracy


def of_balanced_accuracy(rng, scenes, accuracy, correlation):
    rare, correct, truth = rare_class(rng, scenes, accuracy, correlation)
    return accuracy_interval(correct, scenes, rare), truth


def of_auc(rng, scenes, accuracy, correlation):
    """A wrong clip scores like the other class. The AUC of such scores is the balanced accuracy."""
    rare, correct, truth = rare_class(rng, scenes, accuracy, correlation)
    return auc_interval((rare == correct) + rng.random(len(scenes)), rare, scenes), truth


def differences_of(rng, scenes, accuracy, correlation, gain):
    """The rival's errors are like the method's, or are independent of the scene."""
    rival = right(rng, scenes, accuracy - gain, correlation * rng.integers(2))
    return right(rng, scenes, accuracy, correlation).astype(int) - rival


def of_difference(rng, scenes, accuracy, correlation):
    gain = rng.choice([0, 0.1])
    return PairedTest(differences_of(rng, scenes, accuracy, correlation, gain), scenes).interval(), gain


MEASURES = {
    "accuracy": of_accuracy,
    "balanced accuracy": of_balanced_accuracy,
    "AUC": of_auc,
    "difference": of_difference,
}


def coverage(measure, count, trials, settings=SETTINGS):
    """For each setting, the share of trials whose interval holds the truth."""
    rng, covered = np.random.default_rng([count, trials]), np.zeros(len(settings))
    for (index, (sizes, *errors)), _ in product(enumerate(settings), range(trials)):
        (low, high), truth = measure(rng, scenes_of(rng, count, sizes), *errors)
        covered[index] += low <= truth <= high
    return covered / trials


def bootstrap_interval(rng, correct, scenes):
    """The percentile interval from resampling scenes, which is right only with many."""
    hits, clips = np.bincount(scenes, correct), np.bincount(scenes)
    drawn = rng.integers(len(hits), size=(500, len(hits)))
    return np.quantile(hits[drawn].sum(1) / clips[drawn].sum(1), [0.025, 0.975])


def widening(count, sizes, accuracy, correlation, trials):
    """The accuracy interval's mean width over the bootstrap's."""
    rng, widths = np.random.default_rng(count), np.zeros(2)
    for _ in range(trials):
        correct = right(rng, scenes := scenes_of(rng, count, sizes), accuracy, correlation)
        widths += np.ptp([accuracy_interval(correct, scenes), bootstrap_interval(rng, correct, scenes)], axis=1)
    return widths[0] / widths[1]


def table_cell(measure, count):
    """The mean over the settings, and the worst. That is measured afresh, since the least of many is low by luck."""
    shares = coverage(measure, count, 200)
    lowest = coverage(measure, count, 2000, [SETTINGS[index] for index in np.argsort(shares, kind="stable")[:3]])
    return f"{100 * shares.mean():.1f} ({100 * lowest.min():.1f})"


if __name__ == "__main__":
    print("| Scenes |", " | ".join(MEASURES), "|")
    for count in SCENES:
        print(f"| {count} |", " | ".join(table_cell(measure, count) for measure in MEASURES.values()), "|", flush=True)
    for count, sizes, accuracy in product((60, 150), SIZES[:2], ACCURACIES):
        ratios = (f"{widening(count, sizes, accuracy, correlation, 50):.2f}" for correlation in CORRELATIONS)
        print(f"Widening with {count} scenes, {sizes}, accuracy {accuracy}:", *ratios)
