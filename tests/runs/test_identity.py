"""Which edits repeat a finished run, and what the user is told of them."""

import shutil
from pathlib import Path

import pytest
from footage import TINY
from frozen import SMALLEST

import bustle as package
from bustle.runs.identity import Ingredients
from bustle.support import code_key
from bustle.sweep.config import Configs
from bustle.tasks.lookup import task_of


@pytest.fixture(scope="module")
def recipes():
    choices = {"aim": ["model=aim"], "i3d": ["model=i3d", "loss=bce"], "calm": ["task=anomaly"]}
    return {name: Configs().recipe(words) for name, words in choices.items()}


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A copy of Bustle's source, which is the one that is hashed."""
    shutil.copytree(Path(package.__file__).parent, tmp_path / "bustle", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code_key, "_BUSTLE_HOME", tmp_path)
    return tmp_path / "bustle"


def ingredients(recipe):
    settings = {"task_spec": recipe.task_spec, "model": recipe.model, "loss": recipe.loss}
    return Ingredients.of(settings, task_of(recipe).training_code, "data")


def edit(file, after):
    """Add a statement to the function whose definition starts so."""
    before, found, rest = file.read_text().partition(after)
    signature, _, body = rest.partition(":\n")
    indent = " " * (len(before) - len(before.rstrip(" ")) + 4)
    assert found
    file.write_text(f"{before}{found}{signature}:\n{indent}print()\n{body}")


@pytest.mark.parametrize(
    ("file", "definition", "repeated"),
    [
        ("training/module.py", "def training_step(", {"aim", "i3d"}),
        ("data/datasets.py", "def _read_into(", {"aim", "i3d"}),
        ("data/datamodule.py", "def train_dataloader(", {"aim", "i3d"}),
        ("data/transforms.py", "def kept_frames(", {"aim", "i3d"}),
        ("tasks/anomaly/learn.py", "def learn(", {"calm"}),
        ("models/aim.py", "def __init__(", {"aim"}),
        ("losses.py", "class BinaryCrossEntropy(", {"i3d"}),
        ("report/run_report.py", "def show_run(", set()),
    ],
)
def test_an_edit_repeats_the_runs_that_it_touches_and_is_named(source, recipes, file, definition, repeated):
    before = {name: ingredients(recipe) for name, recipe in recipes.items()}
    edit(source / file, definition)
    after = {name: ingredients(recipe) for name, recipe in recipes.items()}
    # The anomaly task trains classifiers too, so it shares their code.
    changed = {name for name in recipes if after[name].identity != before[name].identity}
    assert changed - ({"calm"} if len(repeated) == 2 else set()) == repeated
    module = file.removesuffix(".py").replace("/", ".")
    for name in changed:
        assert after[name].changes_since(vars(before[name])) == f"the code in bustle.{module} has changed"


def test_a_repeated_cell_says_what_changed(bustle, footage):
    words = ["train", "-m", "--data", footage, "--out", "out", *TINY, *SMALLEST, "train.epochs=1"]
    bustle(*words, "train.lr=0.1")
    assert "Nothing to train" in bustle(*words, "train.lr=0.1")
    printed = bustle(*words, "train.lr=0.2")
    assert "train.lr is 0.2, and was 0.1" in printed and "code" not in printed
