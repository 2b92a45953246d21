"""The headers that people type, and the role and the unit that each one names."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_LONGEST = 80

# These patterns match a header's letters and digits, in lower case.
_EVENT = "behaviou?r|event|action|activity|incident|anomaly"
_CLASS = "label|class|classification|category|type|kind|tag"
_NUMBER = "id|no|nr|num|number|index|idx"
_ROLES = {
    "path": r"(source|input|media|relative|full)?(video|clip|recording|movie|footage|media|file)?(file)?(path|name)?s?"
    r"|(video|clip|recording|file)id",
    "label": rf"(({_CLASS})of)?({_EVENT})s?({_CLASS})?(name|{_NUMBER})?"
    rf"|(video|clip|true)?({_CLASS})(e?s|label)?(name|{_NUMBER})?|categories|activities|annotation|groundtruth|gt|target",
    "camera": rf"(camera|cam|cctv)(name|{_NUMBER})?",
    "split": r"(data|dataset)?(split|set|subset|partition)(name)?|train(val)?test(split)?",
    "scene": rf"scenes?(name|{_NUMBER})?",
}
_UNITS = {
    "ms": "ms|msecs?|millis|millisecs?|milliseconds?",
    "seconds": "s|secs?|seconds?",
    "minutes": "m|mins?|minutes?",
    "hours": "h|hrs?|hours?",
    "frames": "f|frames?",
}
_TIME = "timestamp|timecode|time|position|point|offset|tc|ts|at|t"
_EDGES = {
    "start": rf"({_EVENT}|segment|clip|video)?({_TIME}|(?P<before>frame|sec))?"
    r"(start(ing|ed)?|begin(ning)?|from|onset|in|first(?=frame))",
    "end": rf"({_EVENT}|segment|clip|video)?({_TIME}|(?P<before>frame|sec))?"
    r"(end(ing|ed)?|stop(ped)?|finish(ed)?|to|until|till|offset|out|last(?=frame))",
    "duration": rf"({_EVENT}|segment)?(?P<before>frame)?(duration|dur|length|len)",
}
_AFTER_EDGE = (
    rf"((of)?({_EVENT}))?({_TIME}){{0,2}}(in)?(?P<unit>{'|'.join(_UNITS.values())})?({_NUMBER})?(?P<repeat>[0-9]*)"
)
# These keep their marks. H:MM:SS can be read in only one way, so it needs no unit.
_CLOCKS = {
    "": r"h+:m+(in)?:s+(ec)?([.,][a-z0]+)?|hh?[_ ]?mm[_ ]?ss|hms",
    "m:ss": r"m+(in)?:s+(ec)?([.,][a-z0]+)?|mm[_ ]?ss",
    "h:mm": r"h+:m+(in)?",
    "m.ss": r"m+(in)?\.s+(ec)?",
}


@dataclass(frozen=True)
class Header:
    role: str = ""  # path, start, end, duration, label, camera, split or scene.
    unit: str = ""
    numbered: bool = False  # As `start2` is.


def words_of(header: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    return set(re.findall(r"[^\W\d_]+", spaced.casefold()))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text)


def _time_header(text: str) -> Header | None:
    clock = ""
    for unit, form in _CLOCKS.items():
        text, count = re.subn(rf"(?<![a-z])({form})(?![a-z])", "", text)
        clock = unit if count else clock
    # In `Starts` and `Ends at`, the s is no unit.
    letters = _letters(re.sub(r"\b(start|begin|end|stop)s\b", r"\1", text))
    for role, edge in _EDGES.items():
        if match := re.fullmatch(edge + _AFTER_EDGE, letters):
            written = match["unit"] or match["before"] or ""
            unit = next((unit for unit, form in _UNITS.items() if re.fullmatch(form, written)), "")
            return Header(role, clock or unit, bool(match["repeat"]))
    return None


@lru_cache(maxsize=1024)
def parse_header(header: str) -> Header:
    """What a header says that its column holds."""
    text = unicodedata.normalize("NFKC", header).casefold()
    if len(text) > _LONGEST:
        return Header()
    if found := _time_header(text):
        return found
    letters = _letters(re.sub(r"\(.*\)|\[.*]", "", text))  # As in `Label (fight or normal)`.
    return Header(next((role for role, form in _ROLES.items() if letters[1:] and re.fullmatch(form, letters)), ""))
