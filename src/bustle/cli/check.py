"""`bustle check`: what a dataset holds, and what is wrong with it."""

from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from bustle.cli.arguments import absolute_path, add_overrides
from bustle.cli.request import Request
from bustle.data.cache.ingest import Clip, Ingest
from bustle.data.manifest import Manifest
from bustle.data.recordings import abnormal_frames, readable, seconds_of, timeline_of
from bustle.data.splits.scenes import Scenes, find_scenes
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
        spreads = ["–", "–"]
        if lengths:
            spreads = [_spread((n.frames for n in lengths), 0), _spread((n.seconds for n in lengths), 1)]
        rows.append([name, *map(str, counts), *spreads])
    sizes = Counter(f"{clip.length.width}×{clip.length.height}" for clip in clips)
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


def _findings(manifest: Manifest, clips: Sequence[Clip], scenes: Scenes) -> dict[str, list[str]]:
    copies = list(_groups(clips, scenes.copies).values())
    findings = {
        "Unreadable": _unreadable(manifest),
        "Duplicates": list(map(_described, copies)),
    }
    if clips[0].sample.split:
        named = scenes.names if scenes.inferred else [clip.sample.scene for clip in clips]
        one_from_each = (
            (name, list({clip.sample.split: clip for clip in members}.values()))
            for name, members in _groups(clips, named).items()
        )
        findings["Duplicates that cross the given split"] = [
            _described(members) for members in copies if _crosses(members)
        ]
        findings[f"{'Inferred scenes' if scenes.inferred else 'Scenes'} that cross the given split"] = [
            f"{name}, as in {_listed(members)}" for name, members in one_from_each if _crosses(members)
        ]
    return findings


def _check_recordings(manifest: Manifest) -> None:
    rows = []
    for sample in manifest.samples:
        line, abnormal = timeline_of(sample.path), abnormal_frames(sample)
        figures = clock(seconds_of(sample)), f"{line.shape[1]}×{line.shape[0]}", f"{1 / line.step:.3g}"
        rows.append([sample.id, sample.split, *figures, str(len(sample.incidents)), f"{abnormal.mean():.1%}"])
    header = ["recording", "split", "length", "size", "frames a second", "incidents", "of the time"]
    TextTable(manifest.name, header, rows, 2).show()
    names = {sample.id for sample in manifest.samples}
    copies = [f"{s.id} and {s.scene}" for s in manifest.samples if s.scene != s.id and s.scene in names]
    print(*manifest.notes, sep="\n")
    _show({"Unreadable": _unreadable(manifest), "Duplicates": copies})


def _unreadable(manifest: Manifest) -> list[str]:
    return [f"{entry.path}: {entry.cause}" for entry in manifest.skipped]


def _show(findings: dict[str, list[str]]) -> None:
    for title, lines in findings.items():
        print(f"\n{title}: {len(lines) or 'none'}", *map(one_line, lines), sep="\n  ")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs=1, type=absolute_path, metavar="PATH")
    add_overrides(parser)


def main(arguments: Namespace) -> bool:
    for listed in Request(arguments).manifests():
        if listed.recordings:
            _check_recordings(readable(listed))
            continue
        manifest, clips = Ingest(listed, []).run()
        if not clips:
            raise BustleError(f"No clip is readable. {manifest.skipped[0].path}: {manifest.skipped[0].cause}.")
        scenes = find_scenes(clips)
        _classes(manifest, clips, scenes).show()
        print(*manifest.notes, *scenes.notes, sep="\n")
        _show(_findings(manifest, clips, scenes))
    return True
