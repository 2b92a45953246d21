"""`bustle check`: what a dataset holds, and what is wrong with it."""

from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from bustle.cli.arguments import absolute_path, add_overrides
from bustle.cli.request import Request
from bustle.data.adapters.folder import NOT_FOOTAGE
from bustle.data.adapters.listed import MISSING
from bustle.data.cache.ingest import Clip, Ingest
from bustle.data.manifest import Manifest
from bustle.data.recordings import abnormal_frames, readable, seconds_of, timeline_of
from bustle.data.splits.scenes import Scenes, find_scenes
from bustle.report.tables.sheet import clip_labels, columns_table, first_rows, incident_labels
from bustle.report.tables.text import TextTable, one_line
from bustle.support.errors import BustleError
from bustle.support.progress import clock

_PARTS = ("train", "val", "test")


def _spread(values: Iterable[float], digits: int) -> str:
    figures = np.quantile(list(values), [0, 0.5, 1])
    return " / ".join(f"{value:.{digits}f}" for value in figures)


def _classes(manifest: Manifest, clips: Sequence[Clip], scenes: Scenes) -> TextTable:
    parts = [part for part in _PARTS if any(clip.sample.split == part for clip in clips)]
    members = {name: [i for i, clip in enumerate(clips) if clip.sample.label == name] for name in manifest.classes}
    rows = []
    for name, indices in [*members.items(), ("all classes", list(range(len(clips))))]:
        lengths, given = [clips[i].length for i in indices], Counter(clips[i].sample.split for i in indices)
        counts = [len(indices), *(given[part] for part in parts), len({scenes.names[i] for i in indices})]
        spreads = ["-", "-"]
        if lengths:
            spreads = [_spread((n.frames for n in lengths), 0), _spread((n.seconds for n in lengths), 1)]
        rows.append([name, *map(str, counts), *spreads])
    sizes = Counter(f"{clip.length.width}x{clip.length.height}" for clip in clips)
    rates = [clip.length.frames / clip.length.seconds for clip in clips]
    caption = (
        f"Lengths are the least, the median and the most. Frames a second: {_spread(rates, 1)}. "
        f"Frame sizes: {len(sizes)}, most often {sizes.most_common(1)[0][0]}."
    )
    return TextTable(manifest.name, ["class", "clips", *parts, "scenes", "frames", "seconds"], rows, caption=caption)


def _groups(clips: Sequence[Clip], names: Sequence[str]) -> dict[str, list[Clip]]:
    groups = defaultdict(list)
    for name, clip in zip(names, clips, strict=True):
        groups[name].append(clip)
    return {name: members for name, members in groups.items() if len(members) > 1}


def _crosses(members: Sequence[Clip]) -> bool:
    return len({clip.sample.split for clip in members}) > 1


def _listed(members: Sequence[Clip]) -> str:
    return ", ".join(f"{c.sample.id} ({c.sample.split})" if c.sample.split else c.sample.id for c in members)


def _described(copies: Sequence[Clip]) -> str:
    kind = "identical" if len({clip.source for clip in copies}) == 1 else "near-identical"
    conflict = ", with different labels" if len({clip.sample.label for clip in copies}) > 1 else ""
    return f"{kind}{conflict}: {_listed(copies)}"


def _problems(manifest: Manifest, clips: Sequence[Clip], scenes: Scenes) -> dict[str, list[str]]:
    copies = list(_groups(clips, scenes.copies).values())
    problems = {
        **_left_out(manifest),
        "Duplicates": list(map(_described, copies)),
    }
    if clips[0].sample.split:
        named = scenes.names if scenes.inferred else [clip.sample.scene for clip in clips]
        one_from_each = (
            (name, list({clip.sample.split: clip for clip in members}.values()))
            for name, members in _groups(clips, named).items()
        )
        problems["Duplicates that cross the given split"] = [
            _described(members) for members in copies if _crosses(members)
        ]
        problems[f"{'Inferred scenes' if scenes.inferred else 'Scenes'} that cross the given split"] = [
            f"{name}, as in {_listed(members)}" for name, members in one_from_each if _crosses(members)
        ]
    return problems


def _check_recordings(manifest: Manifest) -> None:
    rows = []
    for sample in manifest.samples:
        line, abnormal = timeline_of(sample.path), abnormal_frames(sample)
        figures = clock(seconds_of(sample)), f"{line.shape[1]}x{line.shape[0]}", f"{1 / line.step:.3g}"
        rows.append([sample.id, sample.split, *figures, str(len(sample.incidents)), f"{abnormal.mean():.1%}"])
    header = ["recording", "split", "length", "size", "frames a second", "incidents", "of the time"]
    TextTable(manifest.name, header, rows, 2).show()
    if manifest.sheet:
        incident_labels(manifest).show()
    names = {sample.id for sample in manifest.samples}
    copies = [f"{s.id} and {s.scene}" for s in manifest.samples if s.scene != s.id and s.scene in names]
    print(*map(one_line, manifest.notes), sep="\n")
    _show({**_left_out(manifest), "Duplicates": copies})


def _left_out(manifest: Manifest) -> dict[str, list[str]]:
    missing = [entry.path for entry in manifest.skipped if entry.cause == MISSING]
    return {
        **({"Listed, but not on disk": missing} if missing else {}),
        "Unreadable": [f"{e.path}: {e.cause}" for e in manifest.skipped if e.cause not in {NOT_FOOTAGE, MISSING}],
        "Other files, passed over": [entry.path for entry in manifest.skipped if entry.cause == NOT_FOOTAGE],
    }


def _show_sheet(manifest: Manifest) -> None:
    if manifest.sheet:
        columns_table(manifest.sheet).show()
    if manifest.sheet and manifest.sheet.rows:
        first_rows(manifest.sheet).show()


def _asked_normal(request: Request) -> list[str] | None:
    return request.configs.recipe([f"normal={value}" for value in request.choices.get("normal", [])]).normal


def _show(problems: dict[str, list[str]]) -> None:
    for title, lines in problems.items():
        print(f"\n{title}: {len(lines) or 'none'}", *map(one_line, lines), sep="\n  ")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs=1, type=absolute_path, metavar="PATH")
    add_overrides(parser)


def main(arguments: Namespace) -> bool:
    for listed in (request := Request(arguments)).manifests():
        _show_sheet(listed)
        if listed.recordings:
            _check_recordings(readable(listed))
            continue
        manifest, clips = Ingest(listed, []).run()
        if not clips:
            raise BustleError(f"No clip is readable. {manifest.skipped[-1].path}: {manifest.skipped[-1].cause}.")
        scenes = find_scenes(clips)
        _classes(manifest, clips, scenes).show()
        clip_labels(manifest, clips, _asked_normal(request)).show()
        print(*map(one_line, [*manifest.notes, *scenes.notes]), sep="\n")
        _show(_problems(manifest, clips, scenes))
    return True
