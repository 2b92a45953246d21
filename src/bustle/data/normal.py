"""Which classes are normal, and so raise no alarm. Folders and sheets share this one rule."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bustle.data.manifest import NORMAL, Manifest, gist, of_recordings
from bustle.support.errors import BustleError, unknown

# Only the absence of a harm is normal. That of a helmet, a mask or a pulse is not.
_HARM = (
    "fight(s|ing)?|violen(ce|t)|aggressi(on|ve)|assaults?|attacks?|fall(s|ing|en)?|anomal(y|ies|ous)|abnormal(ity)?"
    "|incidents?|events?|accidents?|crash(es)?|theft|stealing|shoplifting|robbery|crimes?|vandalism|intrusions?"
    "|panic|stampede|fire|weapons?|threats?|danger"
)
_FOOTAGE = "videos?|clips?|footage|scenes?|events?|activit(y|ies)|behaviou?rs?"
_SOUNDS_NORMAL = re.compile(rf"(normal|(no|non|not)({_HARM}))({_FOOTAGE})?|none|nothing")


_SOUNDS_LIKE_A_CLASS = re.compile(rf"({_HARM}|calm|safe|unsafe|peaceful|negative|positive)({_FOOTAGE})?")
_MOST_SHOWN = 12


class Decided(list[str]):
    """A trained run's normal names, which new footage need not all have. `alarms` are its other classes."""

    def __init__(self, normal: Sequence[str], alarms: Sequence[str]) -> None:
        super().__init__(normal)
        self.alarms = alarms


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", gist(name)) or name


def sounds_normal(name: str) -> bool:
    """Whether the name can only mean that nothing happens: `normal`, `noFight` or `Non-Violence`."""
    return bool(_SOUNDS_NORMAL.fullmatch(_letters(name)))


def sounds_like_a_class(name: str) -> bool:
    """Whether a folder's name speaks of what happens, and not of a day or a place."""
    return sounds_normal(name) or bool(
        _SOUNDS_LIKE_A_CLASS.fullmatch(_letters(name)) or re.match(r"(?i)no[nt]?[ _-]", name)
    )


def names_in(value: Any) -> list[str] | None:
    """The value of `normal=` as a list. Hydra reads a class called 0 as a number."""
    if isinstance(value, dict):
        raise BustleError("normal takes a class's name, or a list of names such as [calm,empty].")
    return None if value is None else [str(name) for name in (value if isinstance(value, list | tuple) else [value])]


def is_among(name: str, names: Sequence[str]) -> bool:
    """Whatever the letter case and the separators."""
    return _letters(name) in map(_letters, names)


def normal_among(names: Sequence[str], asked: Sequence[str] | None) -> list[str]:
    """The normal ones of `names`: those that `normal=` asks for, or without it those that sound so."""
    if asked is None:
        return [name for name in names if sounds_normal(name)]
    if isinstance(asked, Decided):
        return [n for n in names if is_among(n, asked) or (sounds_normal(n) and not is_among(n, asked.alarms))]
    chosen: set[str] = set()
    for one in asked:
        if not (matches := [one] if one in names else [name for name in names if _letters(name) == _letters(one)]):
            raise unknown("normal class", one, names)
        chosen.update(matches)
    return [name for name in names if name in chosen]


def labels_without_alarm(labels: Sequence[str], asked: Sequence[str] | None) -> list[str]:
    """The same for the labels of recordings, where `normal` itself is always normal."""
    chosen = normal_among(list(dict.fromkeys([NORMAL, *labels])), asked)
    return [label for label in labels if label in chosen or gist(label) == NORMAL]


def without_normal_incidents(manifest: Manifest, asked: Sequence[str] | None) -> Manifest:
    """Recordings less the incidents whose label is normal, for an adapter that does not know the rule."""
    if not manifest.recordings or not (
        calm := labels_without_alarm([*manifest.normal_labels, *manifest.classes[1:]], asked)
    ):
        return manifest
    samples = [replace(s, incidents=tuple(i for i in s.incidents if i.label not in calm)) for s in manifest.samples]
    samples = [sample if sample.incidents else replace(sample, label=NORMAL) for sample in samples]
    return replace(manifest, samples=samples, classes=of_recordings("", samples).classes, normal_labels=calm)


def normal_classes(manifest: Manifest, asked: Sequence[str] | None) -> list[str] | None:
    """The names that raise no alarm in a run on that data. None if neither the names nor the user say."""
    if manifest.recordings or manifest.watched:
        return list(dict.fromkeys([NORMAL, *manifest.normal_labels]))
    normal = normal_among(manifest.classes, asked)
    if asked is None:
        return normal if 0 < len(normal) < len(manifest.classes) else None
    require_an_alarm(manifest.classes, normal)
    return normal


def require_an_alarm(classes: Sequence[str], normal: Sequence[str]) -> None:
    if set(classes) <= set(normal):
        raise BustleError(f"With {', '.join(classes)} all normal, no class is left to raise an alarm.")


def described(classes: Sequence[str], normal: Sequence[str] | None) -> str:
    """Which classes raise an alarm, for the user."""
    if normal is None:
        return "No class is known to be normal, so files get their labels and no alarms. normal=NAME names one."
    alarms = [name for name in classes if name not in normal]
    shown = ", ".join(alarms[:_MOST_SHOWN]) + f" and {len(alarms) - _MOST_SHOWN} more" * (len(alarms) > _MOST_SHOWN)
    return f"Normal: {', '.join(normal) or 'no class'}. Alarms: {shown}."
