"""Overrides, experiments and a command's defaults, composed without any training."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf
from processes import AWKWARD

from bustle.support.errors import BustleError
from bustle.sweep.config import Configs, shipped
from bustle.sweep.request import CellRequest, cells_for

SOURCE = Path(__file__).parents[2] / "src"
GLOBAL = "# @package _global_\n"
FILES = {
    "experiment/big.yaml": f"{GLOBAL}defaults: [{{override /scale: paper}}, {{override /model: x3d}}]\n"
    "protocol: by_scene\nmodality: flow\ntrain: {epochs: 7}",
    "experiment/bigger.yaml": f"{GLOBAL}defaults: [big, _self_]\ntrain: {{epochs: 9}}",
    "experiment/circle.yaml": f"{GLOBAL}defaults: [{{override /data: synthetic_circle}}]\ndata: {{test: 3}}",
    "experiment/headless.yaml": "seed: 1",
    "experiment/late.yaml": f"# A remark.\n{GLOBAL}defaults: [{{override /model: x3d}}]",
    "experiment/loose.yaml": f"{GLOBAL}scale: small",
    "experiment/broken.yaml": f"{GLOBAL}seed: [1",
    "loss/bce.yaml": "_target_: mine.OwnBCE",
    "parts/a.yaml": "a: 1",
    "parts/b.yaml": "b: 2",
    "callbacks/shell.yaml": "shell: {_target_: mine.Callback}",
    "experiment/named.yaml": f"{GLOBAL}model: {{_target_: mine.Model}}\nlogger: {{_target_: mine.Logger}}\n"
    "data: {_target_: mine.Data}\noptimizer: {_target_: mine.Optimizer}",
}


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("configs") / AWKWARD
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_configs_compose_as_in_hydra_itself():
    cases = [
        ["scale=small", "model=x3d", "loss=focal", "train.lr=0.5", "+model.extra=[1,2]"],
        ["task=group", "model=i3d", "data=incidents", "detector=mot"],
        ["task=anomaly", "model=cascade", "logger=csv", "~wandb.project"],
        ["model=aim", "model.stem=[8,8]", "clip={size:64,crop:32}", "seed=${folds}", "folds=3"],
        ["model=aim"],
    ]
    configs = Configs()
    with initialize_config_dir(str(shipped("conf")), version_base="1.3"):
        for overrides in cases:
            assert configs.values(overrides) == OmegaConf.to_container(compose("config", overrides), resolve=True)


def test_another_hydra_app_keeps_its_own_configs_and_threads_may_compose(tmp_path):
    (tmp_path / "config.yaml").write_text("theirs: 1")
    folders = [shutil.copytree(shipped("conf") / "loss", tmp_path / f"own{n}/loss").parent for n in range(4)]
    with initialize_config_dir(str(tmp_path), version_base="1.3", job_name="theirs"):
        before = GlobalHydra.instance().hydra
        with ThreadPoolExecutor(4) as pool:
            seeds = pool.map(lambda n: Configs(folders[n]).recipe([f"seed={n}"]).seed, range(4))
            assert list(seeds) == [0, 1, 2, 3]
        assert GlobalHydra.instance().hydra is before
        config = compose("config", return_hydra_config=True)
        assert (config.theirs, config.hydra.job.name, "seed" in config) == (1, "theirs", False)


@pytest.mark.parametrize("key", ["experiment", "+experiment"])
def test_an_experiment_lies_over_the_commands_defaults_and_under_the_users_overrides(mine, key):
    request = CellRequest(Configs(mine), [f"{key}=bigger", "train.batch=4"], [])
    table = {"protocol": ["paper"], "model": ["i3d", "aim"], "modality": ["rgb", "flow"], "seed": ["5"]}
    (cell,) = request.cells(request.sources(), table, ["model", "modality"])
    recipe = cell.recipe
    assert (recipe.scale, recipe.clip.size, recipe.protocol, recipe.seed) == ("paper", 256, "by_scene", 5)
    assert (cell.name, recipe.train.epochs, recipe.train.batch) == ("model=x3d,modality=flow", 9, 4)
    (cell,) = cells_for([f"{key}=big", "scale=small", "model=aim", "modality=rgb"], config_dir=mine)
    assert (cell.recipe.clip.size, cell.recipe.model["_target_"][-3:], cell.recipe.modality) == (48, "AIM", "rgb")


def test_swept_experiments_each_keep_their_data_task_and_scale(mine):
    big, circle = cells_for(["experiment=big,circle"], config_dir=mine)
    assert (big.name, big.recipe.task, big.recipe.scale) == ("experiment=big", "clip", "paper")
    assert (circle.recipe.task, circle.recipe.scale, circle.recipe.data["test"]) == ("anomaly", "small", 3)


def test_each_task_of_a_sweep_gets_its_own_simulated_footage():
    layouts = [cell.source.layout for cell in cells_for(["task=clip,group,anomaly"])]
    assert layouts == ["synthetic", "synthetic_street", "synthetic_circle"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("experiment=headless", "must begin with the line `# @package _global_`"),
        ("experiment=late", "must begin with the line `# @package _global_`"),
        ("experiment=loose", "override /scale: NAME"),
        ("experiment=broken", "broken.yaml"),
        ("+experiment=bug", "Did you mean 'big'?"),
        ("+parts=[a,c]", "Unknown parts 'c'"),
        ("model=glob(none*)", "gives no value"),
        ("train.lr=interval(0,1)", "An interval needs hydra/sweeper=optuna"),
        ("hydra/launcher=joblib", "only train, reproduce and prepare"),
    ],
)
def test_bad_overrides_are_named(mine, override, message):
    with pytest.raises(BustleError, match=re.escape(message)):
        cells_for([override], config_dir=mine)


def test_sweeps_are_written_as_in_hydra(mine):
    choices = Configs(mine).parse(["loss=glob(*,exclude=s*)", "seed=range(1,6,2)", "a=choice(x,2)", "+parts=[a,b],a"])
    assert choices == {
        "loss": ["bce", "focal", "mean_bce"],
        "seed": ["1", "3", "5"],
        "a": ["x", "2"],
        "+parts": ["[a,b]", "a"],
    }
    cells = cells_for(["callbacks=[early_stopping,checkpoint],[]", "optimizer=sgd,adamw", "split.val=0.2"])
    assert [cell.name for cell in cells[1:3]] == [
        "callbacks=early_stopping+checkpoint,optimizer=adamw",
        "callbacks=none,optimizer=sgd",
    ]


def test_a_users_file_wins_and_only_what_weights_need_is_trusted(mine, monkeypatch):
    monkeypatch.chdir(mine)
    configs = Configs(mine)
    assert configs.spec("loss", "bce") == {"_target_": "mine.OwnBCE"}
    assert Path.cwd() == mine
    assert {name for name in configs.trusted_targets() if name.startswith("mine.")} == {"mine.OwnBCE", "mine.Model"}
    assert all(name.startswith(("bustle.", "torch.nn.")) for name in Configs().trusted_targets())


def test_the_source_uses_no_internals_of_hydra_and_no_mocks():
    files = [*SOURCE.rglob("*.py"), *shipped("conf").rglob("*.yaml")]
    texts = {file: file.read_text(encoding="utf-8") for file in files}
    banned = re.compile(r"hydra\._|from hydra\S* import _|hydra_plugins\S*\._|unittest|\bmock\b|monkeypatch")
    assert [file.name for file, text in texts.items() if banned.search(text)] == []
    hydras = [text for text in texts.values() if re.search(r"(?m)^\s*(from|import) (hydra|omegaconf)", text)]
    private = {name for text in hydras for name in re.findall(r"\b(?!self\b|cls\b)\w+\._[a-z]\w*", text)}
    # Ray has no public way to leave out its API server, nor Hydra 1.3 to get its help past Python 3.14's argparse.
    assert private == {"ray._private", "ArgumentParser._check_help"}
