"""A run's identity: a hash of all that decides its result, and telling what changed between two."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bustle.data.cache.entries import key_of
from bustle.support.code_key import code_hashes, targets_in

# Followed from the training code, these would make every cell depend on every loss, network and report.
_BESIDE_THE_TRAINING = (
    *("bustle.losses", "bustle.models.backbone", "bustle.acceleration", "bustle.support", "bustle.video"),
    *("bustle.data.cache", "bustle.data.splits", "bustle.data.manifest", "bustle.data.recordings"),
    *("bustle.evaluation", "bustle.training.cost", "bustle.training.hardware", "bustle.tasks.clip.gallery"),
    *("bustle.tasks.base", "bustle.tasks.*.task"),
)
_MOST_SHOWN = 5


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", list(value) if isinstance(value, tuple) else value


@dataclass(frozen=True)
class Ingredients:
    """What a run is made from. `run.json` keeps it."""

    settings: dict[str, Any]  # By dotted name.
    code: dict[str, str]  # For each module, a hash of the definitions that are used.
    data: str  # A hash of the samples' content, labels and split.

    @classmethod
    def of(cls, settings: Mapping[str, Any], training_code: Sequence[str], data: str) -> "Ingredients":
        """The code is that behind each `_target_` in `settings`, and behind the task and `training_code`."""
        own = targets_in({name: value for name, value in settings.items() if name != "task_spec"})
        named = code_hashes([*own, "bustle.losses.mean_loss"])
        training = code_hashes([*training_code, *targets_in(settings["task_spec"])], skip=_BESIDE_THE_TRAINING)
        code = {module: key_of(named.get(module), training.get(module))[:12] for module in sorted(named | training)}
        return cls(dict(_flat(settings)), code, data)

    @property
    def identity(self) -> str:
        return key_of(self.settings, self.code, self.data)

    def changes_since(self, earlier: Any) -> str:
        """In words, from what an earlier run's record holds."""
        if not isinstance(earlier, dict) or not all(
            isinstance(earlier.get(part), dict) for part in ("settings", "code")
        ):
            return "it was made by an earlier Bustle"
        before, now = earlier["settings"], self.settings
        changes = [
            f"{name} is {now.get(name)}, and was {before.get(name)}"
            for name in now | before
            if now.get(name) != before.get(name)
        ]
        # Code that only one of them uses has come or gone with a setting.
        edited = [name for name, own in self.code.items() if earlier["code"].get(name, own if changes else "") != own]
        changes += [f"the code in {name} has changed" for name in edited]
        changes += ["the clips, their labels or their split have changed"] * (earlier.get("data") != self.data)
        more = [f"and {len(changes) - _MOST_SHOWN} more"] * (len(changes) > _MOST_SHOWN)
        return "; ".join(changes[:_MOST_SHOWN] + more) or "its code has changed"
