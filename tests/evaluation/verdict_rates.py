"""Two simulated methods, each trained with several seeds. As a script, it prints how often the paired test decides."""

from itertools import product

import numpy as np

from bustle.evaluation.statistics import ALPHA, PairedTest

SEEDS = (2, 3, 5)
SCENES = (12, 50, 200)
SEED_SPREADS = (0, 0.01, 0.03, 0.08)  # The standard deviation of one method's true accuracy over seeds.
SCENE_SPREADS = (0, 0.1)  # The same over scenes: each method has places that suit it, whatever the seed.
SETTINGS = list(product(SCENES, SEED_SPREADS, SCENE_SPREADS))
_CLIPS, _ACCURACY = 10, 0.7


def simulated(rng, seeds, count, seed_spread, scene_spread, gain=0.0):
    """Each clip has a difficulty. A training redraws that of a fifth of the clips, and has luck of its own."""
    scenes = np.arange(count).repeat(_CLIPS)
    difficulty, shape = rng.random(len(scenes)), (seeds, len(scenes))

    def right(accuracy):
        skill = accuracy + rng.normal(0, seed_spread, (seeds, 1)) + rng.normal(0, scene_spread, count)[scenes]
        return np.where(rng.random(shape) < 0.2, rng.random(shape), difficulty) < skill

    differences = right(_ACCURACY + gain / 2).astype(int) - right(_ACCURACY - gain / 2)
    return PairedTest(differences.ravel(), np.tile(scenes, seeds), np.arange(seeds).repeat(len(scenes)))


def by_scenes_alone(test):
    return PairedTest(test.differences, test.scenes)


def decided(trials, seeds, *setting, gain=0.0, view=lambda test: test):
    """The share of trials with a verdict; where there is a gain, with the right one."""
    rng = np.random.default_rng([trials, seeds, *(round(1000 * value) for value in setting)])
    tests = (view(simulated(rng, seeds, *setting, gain)) for _ in range(trials))
    return np.mean([test.p_value() < ALPHA and (not gain or test.gain > 0) for test in tests])


def false_verdicts(seeds):
    """The mean over the settings, and the worst. That is measured afresh, since the most of many is high by luck."""
    shares = [decided(100, seeds, *setting) for setting in SETTINGS]
    worst = max(decided(1000, seeds, *SETTINGS[index]) for index in np.argsort(shares, kind="stable")[-2:])
    return f"{100 * np.mean(shares):.1f} ({100 * worst:.1f})"


if __name__ == "__main__":
    print("| Seeds | False verdicts | By scenes alone | Found: 3 points | 5 points | 10 points |")
    for seeds in SEEDS:
        shares = [decided(200, seeds, 200, 0.03, 0, view=by_scenes_alone)]
        shares += [decided(200, seeds, 200, 0.01, 0, gain=gain) for gain in (0.03, 0.05, 0.1)]
        print(f"| {seeds} | {false_verdicts(seeds)} |", *(f"{100 * share:.0f} |" for share in shares), flush=True)
