"""An Optuna study whose trials are overrides, and which carries on where a killed command left it."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from hydra.core.override_parser.types import IntervalSweep, RangeSweep
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from bustle.support.errors import BustleError, explained, require_at_least, require_choice
from bustle.sweep.config import Choices, Configs

METRICS = ("val_accuracy", "val_balanced_accuracy", "val_loss")
DATABASE = "study.db"
_DECIDE_THE_SPLIT = {"data", "split", "folds", "protocol"}
Space = dict[str, BaseDistribution]


@dataclass
class SearchSettings:
    """`conf/hydra/sweeper/optuna.yaml`, checked."""

    sampler: DictConfig
    metric: str
    direction: Any  # minimize or maximize, or None to go by the metric.
    n_trials: int
    n_jobs: int
    storage: str | None
    study_name: str | None

    def __post_init__(self) -> None:
        self.metric = str(self.metric).replace("/", "_")  # Lightning logs it as val/loss.
        if not self.metric.startswith("val"):
            raise BustleError(f"A search chooses by validation data, not '{self.metric}'. Take {', '.join(METRICS)}.")
        require_choice("metric", self.metric, METRICS)
        self.direction = str(self.direction or ("minimize" if self.metric == "val_loss" else "maximize"))
        require_choice("direction", self.direction, ("minimize", "maximize"))
        for name in ("n_trials", "n_jobs"):
            if type(count := getattr(self, name)) is not int:
                raise BustleError(f"hydra.sweeper.{name} must be a whole number, not '{count}'.")
            require_at_least(f"hydra.sweeper.{name}", count, 1)
        self.sampler_for(0)

    def sampler_for(self, trial: int) -> optuna.samplers.BaseSampler:
        """A sampler seeded for this trial. With one seed, a resumed search would draw its first trials again."""
        try:
            seed = self.sampler.get("seed")
            own = {} if seed is None else {"seed": int(np.random.SeedSequence([seed, trial]).generate_state(1)[0])}
            return instantiate(self.sampler, **own)
        except (InstantiationException, TypeError, ValueError) as error:
            raise BustleError(f"hydra.sweeper.sampler: {error.__cause__ or error}") from error


def _distribution(configs: Configs, text: str) -> BaseDistribution:
    sweep = configs.override(text).value()
    log = "log" in getattr(sweep, "tags", ())
    if isinstance(sweep, IntervalSweep):  # Its ends are floats, unless it is inside int().
        assert sweep.start is not None and sweep.end is not None
        if isinstance(sweep.start, int) and isinstance(sweep.end, int):
            return IntDistribution(sweep.start, sweep.end, log=log)
        return FloatDistribution(sweep.start, sweep.end, log=log)
    (values,) = configs.parse([text]).values()
    if isinstance(sweep, RangeSweep) and not sweep.shuffle:  # As in a grid, its stop is left out.
        numbers, step = list(sweep.range()), abs(sweep.step)
        if all(isinstance(number, int) for number in numbers):
            return IntDistribution(int(min(numbers)), int(max(numbers)), log=log, step=int(step))
        return FloatDistribution(min(numbers), max(numbers), log=log, step=step)
    return CategoricalDistribution(sorted(values))


def space_of(configs: Configs, overrides: Sequence[str]) -> Space:
    if not overrides:
        raise BustleError("There is nothing to search. Give a range, such as 'train.lr=interval(0.001,0.1)'.")
    space = {}
    for text in overrides:
        override = configs.override(text)
        if override.key_or_group.partition(".")[0] in _DECIDE_THE_SPLIT:
            raise BustleError(f"{text}: trials must share one split, or they would choose by each other's test clips.")
        if override.key_or_group == "seed":
            raise BustleError(f"{text}: the best seed is only the luckiest. Repeat the best trial with several seeds.")
        try:
            space[override.get_key_element()] = _distribution(configs, text)
        except ValueError as error:
            raise BustleError(f"{text}: {error}") from error
    return space


def point_of(trial: FrozenTrial) -> Choices:
    """A trial's values as overrides. Six digits keep its folder's name short."""
    return {
        key: [repr(float(f"{v:.6g}")) if isinstance(v, float) else str(v)] for key, v in sorted(trial.params.items())
    }


class Study:
    """`subject` stands for all that a trial's result depends on. Trials of another subject are never mixed in."""

    def __init__(self, settings: SearchSettings, space: Space, subject: str, out: Path, *, fresh: bool) -> None:
        self._settings, self._space = settings, space
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        name = str(settings.study_name or f"bustle-{subject[:12]}")
        # Through a connection of our own, since a URL cannot hold every path.
        engine = None if settings.storage else {"creator": lambda: sqlite3.connect(out / DATABASE)}
        try:
            storage = optuna.storages.RDBStorage(settings.storage or "sqlite://", engine)
        except Exception as error:
            raise BustleError(f"Cannot open the study's storage. {explained(error).splitlines()[0]}") from error
        if fresh and name in optuna.get_all_study_names(storage):
            self._require_ours(optuna.load_study(study_name=name, storage=storage), None)
            optuna.delete_study(study_name=name, storage=storage)
        self._study = optuna.create_study(
            storage=storage, study_name=name, direction=settings.direction, load_if_exists=True
        )
        self._require_ours(self._study, subject)
        self._study.set_user_attr("subject", subject)

    @staticmethod
    def _require_ours(study: optuna.Study, subject: str | None) -> None:
        theirs = study.user_attrs.get("subject")
        if (study.trials and not theirs) or (subject and theirs and theirs != subject):
            raise BustleError(f"The study '{study.study_name}' is of another search. Choose another study_name.")

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        """The trials in these states, without any that a kill left half drawn."""
        return [trial for trial in self._study.get_trials(states=states) if trial.params.keys() == self._space.keys()]

    def next_batch(self) -> list[FrozenTrial]:
        """The trials that were interrupted, and new ones up to `n_jobs`. None once there are `n_trials`."""
        settings = self._settings
        left = settings.n_trials - len(self.trials(TrialState.COMPLETE, TrialState.FAIL))
        wanted = max(min(settings.n_jobs, left), 0)
        for _ in range(wanted - len(self.trials(TrialState.RUNNING))):
            self._study.sampler = settings.sampler_for(len(self._study.get_trials(deepcopy=False)))
            self._study.ask(self._space)
        return self.trials(TrialState.RUNNING)[:wanted]

    def tell(self, trial: FrozenTrial, value: float | None) -> None:
        """Records a trial's metric, or with None its failure."""
        state = TrialState.FAIL if value is None else TrialState.COMPLETE
        self._study.tell(trial.number, value, state, skip_if_finished=True)

    def ranked(self) -> list[FrozenTrial]:
        """The best first, and the failed ones last."""
        sign = 1 if self._settings.direction == "minimize" else -1
        done = sorted(self.trials(TrialState.COMPLETE), key=lambda trial: sign * trial.values[0])
        return [*done, *self.trials(TrialState.FAIL)]
