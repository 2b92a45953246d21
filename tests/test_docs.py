"""The manual's commands and Python, run on tiny footage with tiny configs, page by page."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import yaml
from footage import rows_of
from omegaconf import OmegaConf

from bustle import cli, video
from bustle.data.adapters.synthetic import SyntheticCircle, SyntheticStreet
from bustle.sweep.config import Configs
from bustle.sweep.experiment import select
from bustle.sweep.settings import HydraSettings
from bustle.sweep.table_cells import narrowed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Only parsed: what needs a public dataset, a service or a camera; and the slow grids and exports that other tests run.
ONLY_PARSED = re.compile(
    r"crowd11/|aihub/|datasets/|pretrained=|model.name=|://|online|^bustle (bench|download|upload|dashboard)"
    r"|^bustle reproduce (cnn3d|glbrf|fcnn)\b"
    r"|^bustle (train -m(?!.*optuna)|reproduce .*=|export runs/(alarm|fights))"
)
UNTRAINED = {"backbone": "test_resnet", "pretrained": False}
SHORT = {"clip": {"size": 32, "crop": 32}, "train": {"epochs": 1}}
SHRUNK = {
    "conf/training.yaml": {"wandb": {"mode": "disabled"}, "machine": {"threads": 1}},
    "conf/scale/paper.yaml": SHORT | {"clip": {"size": 32, "crop": 32, "frames": 4}},
    "conf/scale/small.yaml": SHORT,
    "conf/recipe/clip/default.yaml": SHORT | {"encoder": UNTRAINED},
    "conf/data_tuning/incidents/clip/default.yaml": {"encoder": UNTRAINED, "windows": {"most": 8}},
    "conf/recipe/group/default.yaml": SHORT | {"encoder": UNTRAINED},
    "conf/model/glbrf.yaml": SHORT | {"encoder": UNTRAINED},
    "conf/model/cascade.yaml": {"model": {"hidden": 8}, "train": {"epochs": 1}},
    "conf/task/group.yaml": {"defaults": [{"override /detector": "mot"}]},
    "conf/data/synthetic.yaml": {"scenes": 4, "frames": 9, "size": 32},
    "experiments/aim/table2.yaml": {"grid": {"model": ["i3d"], "loss": ["bce"], "modality": ["rgb"]}, "figures": []},
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def street(folder, seed):
    for sample in SyntheticStreet(scenes=4, takes=1, frames=16, width=96, seed=seed).read().samples:
        for file in (sample.path, sample.path.with_suffix(".txt")):
            (folder / sample.label).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / sample.label)
    return sorted(folder.glob("*/*.mp4"))


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the manual speaks of."""
    desk = tmp_path_factory.mktemp("desk")
    for name in ("conf", "experiments"):
        shutil.copytree(ROOT / name, desk / name)
    for name, changes in SHRUNK.items():
        merged = OmegaConf.to_container(OmegaConf.merge(OmegaConf.load(desk / name), changes))
        header = "# @package _global_\n" * ("@package" in (desk / name).read_text())
        (desk / name).write_text(header + yaml.safe_dump(merged, sort_keys=False))

    clips, others = street(desk / "footage", 0), street(desk / "new-footage", 1)
    shutil.copytree(desk / "new-footage/violence", desk / "more-videos")
    for suffix in (".mp4", ".txt"):
        shutil.copy(others[-1].with_suffix(suffix), desk / f"yard{suffix}")
    (desk / "flat").mkdir()
    for clip in clips:
        shutil.copy(clip, desk / "flat" / f"{clip.stem.split('-')[1]}-{clip.parent.name}-1.mp4")
    for name, own in (("incidents", clips[:3]), ("june", others[:1])):
        book = openpyxl.Workbook()
        book.active.append(["path", "start", "end", "label"])
        for number, clip in enumerate(own):
            parts = [video.read(clip if at != 8 else clip.parents[1] / "violence" / clip.name) for at in range(12)]
            video.write(desk / f"{name}{number}.mp4", np.concatenate(parts), fps=24)
            book.active.append([f"{name}{number}.mp4", 5.3, 6, "fight"])
        book.save(desk / f"{name}.xlsx")
    for sample in SyntheticCircle(train=3, test=2, frames=24, size=48).read().samples:
        (folder := desk / ("calm" if sample.split == "train" else "plaza")).mkdir(exist_ok=True)
        shutil.copy(sample.path, folder)
    shutil.copy(sample.path, desk / "today.mp4")
    return desk


def check_without_running(words):
    arguments = cli._command_parser(words[0]).parse_intermixed_args(words[1:])
    overrides = getattr(arguments, "overrides", [])
    if table := select(arguments.table, arguments.config_dir).get(arguments.table) if "reproduce" in words else None:
        overrides = narrowed(table, overrides)[1]
    hydra = HydraSettings(Configs(), overrides, multirun="-m" in words or "reproduce" in words)
    hydra.check()
    choices = hydra.configs.parse(hydra.for_cells) | hydra.landmarks
    if choices.pop("model.name", None):  # Composing it would ask the hub.
        choices["model"] = ["videomae"]
    if "datasets/ucf101" in words:  # The layout that --data would find there.
        choices = {"data": ["ucf101"]} | choices
    hydra.configs.recipe([f"{key}={values[-1]}" for key, values in choices.items()])


def check_the_ablation(page, folder):
    """Both new parts change the training, and the claims that the page quotes are judged over three seeds."""
    cells, claims = rows_of(folder / "results.csv"), rows_of(folder / "claims.csv")
    assert len({cell["train_loss"] for cell in cells}) == 9
    assert [claim["repeats"] for claim in claims] == ["3", "3"]
    for text in (page.read_text(encoding="utf-8"), (folder / "results.tex").read_text(encoding="utf-8")):
        assert all(claim["claim"] in text for claim in claims)
        assert "(simulated footage)" in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_a_page_works(page, desk, bustle, monkeypatch):
    monkeypatch.chdir(desk)
    for module in ("config", "experiment"):
        monkeypatch.setattr(f"bustle.sweep.{module}.shipped", lambda name: desk / name)
    for block in (*blocks(page, "python"), *blocks(page, "yaml")):
        if named := re.match(r"(?:# @package .*\n)?# (mine/\S+)\n", block):
            (desk / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (desk / named[1]).write_text(block.replace("train.epochs=8", "train.epochs=1"))
    for line in (line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("bustle ")):
        # Seconds of footage support only a far higher rate.
        words = shlex.split(line.replace("per_hour=10", "per_hour=5000"), comments=True)[1:]
        if ONLY_PARSED.search(line.partition("#")[0].strip()):
            check_without_running(words)
        else:
            assert bustle(*words), line
    for block in blocks(page, "python"):
        if not block.startswith("# mine/"):
            exec(block, {})
    if page.name == "tutorial.md":
        check_the_ablation(page, desk / "runs/synthetic/ablation")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", file.read_text(encoding="utf-8")) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", name.lower()).replace(" ", "-") for name in headings], (
            anchor
        )


def test_each_promise_names_a_test_that_exists():
    named = re.findall(r"\[`(test_\w+)`\]\(\.\./(\S+?)\)", (ROOT / "docs/reliability.md").read_text(encoding="utf-8"))
    assert len(named) > 50
    for name, file in named:
        assert f"def {name}(" in (ROOT / file).read_text(encoding="utf-8"), name
