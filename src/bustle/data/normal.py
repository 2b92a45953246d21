"""Which classes are normal, and so raise no alarm. Folders and sheets share this one rule."""

import re
from collections.abc import Sequence

from bustle.data.manifest import gist
from bustle.support.errors import unknown

# Only the absence of a harm is normal. That of a helmet, a mask or a pulse is not.
_HARM = (
    "fight(s|ing)?|violen(ce|t)|aggressi(on|ve)|assaults?|attacks?|fall(s|ing|en)?|anomal(y|ies|ous)|abnormal(ity)?"
    "|incidents?|events?|accidents?|crash(es)?|theft|stealing|shoplifting|robbery|crimes?|vandalism|intrusions?"
    "|panic|stampede|fire|weapons?|threats?|danger"
)
_FOOTAGE = "videos?|clips?|footage|scenes?|events?|activit(y|ies)|behaviou?rs?"
_SOUNDS_NORMAL = re.compile(rf"(normal|(no|non|not)({_HARM}))({_FOOTAGE})?|none|nothing")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", gist(name)) or name


def sounds_normal(name: str) -> bool:
    """Whether the name can only mean that nothing happens: `normal`, `noFight` or `Non-Violence`."""
    return bool(_SOUNDS_NORMAL.fullmatch(_letters(name)))


def normal_among(names: Sequence[str], asked: Sequence[str] | None) -> list[str]:
    """The normal ones of `names`: those that `normal=` asks for, or without it those that sound so."""
    if asked is None:
        return [name for name in names if sounds_normal(name)]
    chosen: set[str] = set()
    for one in asked:
        if not (matches := [one] if one in names else [name for name in names if _letters(name) == _letters(one)]):
            raise unknown("normal class", one, names)
        chosen.update(matches)
    return [name for name in names if name in chosen]
