"""`bustle crops`: pictures of groups, for a person to sort."""

import re
import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import replace

import numpy as np
from PIL import Image

from bustle.cli.arguments import add_data, add_out, add_overrides
from bustle.cli.request import Request
from bustle.data.adapters.crops import SCENE_ENDS, UNSORTED
from bustle.data.cache import frame_codec
from bustle.data.cache.entries import open_entry
from bustle.data.cache.ingest import Ingest
from bustle.data.splits.scenes import find_scenes
from bustle.support.errors import BustleError
from bustle.support.files import listing, write_text
from bustle.tasks.dataset import report_skipped
from bustle.tasks.group.crops import balanced, crops_in
from bustle.tasks.group.settings import GroupRecipe


def _file_name(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text).strip("-")[-80:]


def add_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_data(parser)
    add_out(parser)


def main(arguments: Namespace) -> bool:
    request = Request(arguments)
    request.choices.setdefault("model", ["glbrf"])
    cell, *others = request.sweep(request.sources()).cells
    recipe, out = cell.recipe, arguments.out or request.home() / "crops"
    if others or not isinstance(recipe, GroupRecipe):
        raise BustleError("crops takes one dataset, and one setting of task=group.")
    if out.exists() and listing(out):
        raise BustleError(f"{out} is not empty, and may hold sorted crops. Choose another --out.")
    if (listed := cell.source.read(recipe.data)).recordings:
        raise BustleError("crops takes clips of classes, not long recordings.")
    manifest, clips = Ingest(listed, []).run()
    report_skipped(manifest.skipped)
    found = crops_in(
        replace(recipe, clip=replace(recipe.clip, frames=1)), manifest.classes, clips, find_scenes(clips).names
    )
    unsure = [sample for sample in found if not sample.label]
    chosen = [*balanced(found, manifest.classes, recipe.group.crops), *unsure[:: len(unsure) // recipe.group.crops + 1]]

    size = recipe.clip.size
    for number, crop in enumerate(Ingest(replace(manifest, samples=chosen), [recipe.clip]).run()[1]):
        with open_entry(recipe.clip.frames_entry(crop.source)) as entry:
            frame_codec.decode_centre_into(picture := np.empty((size, size, 3), np.uint8), entry[0])
        # The name carries the scene, so that it survives being moved to another class.
        name = f"{_file_name(crop.sample.scene)}{SCENE_ENDS}{_file_name(crop.sample.id)}-{number}.png"
        (folder := out / (re.sub(r"[/\\]|^\.", "-", crop.sample.label) or UNSORTED)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / name)
    advice = (
        f"{len(chosen):,} crops{' of simulated footage' if manifest.synthetic else ''}, model-labelled. "
        f"Move the wrong ones, and keep their names. {UNSORTED} holds likely bystanders, and is not trained on."
    )
    write_text(out / "README.txt", advice + "\n")
    print(f"{advice}\nThen: bustle train --data {shlex.quote(str(out))}")
    return True
