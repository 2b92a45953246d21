"""What runs of earlier releases leave unsaid."""

from bustle.data.manifest import NORMAL
from bustle.data.normal import sounds_normal
from bustle.runs.folder import Run

# Before a run stored its normal classes, a lone class of such a name was taken for normal too.
_ONCE_NORMAL = {"calm", "other", "background", "neutral", "negative", "peaceful"}


def implied_normal(run: Run) -> list[str] | None:
    """The normal classes of a run whose `alarm.json` names none. None leaves them to its scorer."""
    if (run.folder / "recordings.csv").exists():
        return [NORMAL]
    if run.record["task"] == "group":  # Its weights name the bystanders' class.
        return None
    likely = [name for name in run.classes if name.casefold() in _ONCE_NORMAL]
    sure = [name for name in run.classes if sounds_normal(name)] or likely[: len(likely) == 1]
    return sure if 0 < len(sure) < len(run.classes) else None
