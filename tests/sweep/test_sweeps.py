import json
import re
import subprocess
import sys

import numpy as np
import pytest
import yaml
from footage import TINY, metrics_of, rows_of, scores_of
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

SIMULATED = ["data.scenes=3", "data.frames=8", "data.size=32"]
LOSS = """
import torch

class Mine(torch.nn.Module):
    def forward(self, logits, labels):
        return {}
"""


def trained(printed):
    return [line.split()[1].rstrip(":") for line in printed.splitlines() if line.startswith("[")]


@pytest.mark.slow
def test_table2_has_27_cells_from_18_trainings_and_a_second_call_trains_none(bustle, tmp_path):
    words = ["reproduce", "aim/table2", "--out", tmp_path, *SIMULATED, *TINY, "train.epochs=1", "train.batch=26"]
    printed = bustle(*words)
    rows = rows_of(tmp_path / "results.csv")
    assert list(rows[0])[:4] == ["model", "loss", "modality", "accuracy"]
    assert len({(row["model"], row["loss"], row["modality"]) for row in rows if row["status"] == "done"}) == 27
    assert len(list(tmp_path.glob("*/history.csv"))) == 18

    rgb, flow, both = (scores_of(tmp_path / f"model=x3d,loss=bce,modality={m}") for m in ("rgb", "flow", "two_stream"))
    assert both == pytest.approx((rgb + flow) / 2)
    page = (tmp_path / "report.html").read_text()
    assert all(f"{part}:" in page for part in ["Table 1", "Table 2", *(f"Figure {n}" for n in range(5, 11))])
    assert "://" not in page
    assert len(list(tmp_path.glob("figures/figure-*.pdf"))) == len(list(tmp_path.glob("figures/figure-*.png"))) == 6
    outputs = [printed, page, *((tmp_path / name).read_text() for name in ("results.md", "results.tex"))]
    assert all("simulated footage" in text for text in outputs)
    assert {row["synthetic"] for row in rows} == {"True"}

    again = bustle(*words)
    assert trained(again) == []
    assert "3D-AIM" in again
    assert rows_of(tmp_path / "results.csv") == rows


@pytest.mark.slow
def test_an_outside_loss_fails_alone_and_editing_it_retrains_only_its_cells(bustle, footage, tmp_path):
    (tmp_path / "mine/loss").mkdir(parents=True)
    (tmp_path / "mine/loss/mine.yaml").write_text("_target_: my_loss.Mine")
    out = tmp_path / "out"

    def sweep(body, code):
        (tmp_path / "mine/my_loss.py").write_text(LOSS.format(body))
        sys.modules.pop("my_loss", None)
        words = ["--config-dir", tmp_path / "mine", "--data", footage, "--out", out]
        return bustle("train", "-m", *words, *TINY, "model=aim", "loss=mine,bce", code=code)

    assert "loss=mine: FAILED. ZeroDivisionError" in sweep("1 / 0", 1)
    assert [row["status"] for row in rows_of(out / "results.csv")] == ["failed", "done"]
    assert "my_loss.py" in (out / "loss=mine/error.log").read_text()
    assert trained(sweep("torch.nn.functional.multi_margin_loss(logits, labels)", 0)) == ["loss=mine"]
    assert trained(sweep("torch.nn.functional.cross_entropy(logits, labels)", 0)) == ["loss=mine"]
    assert trained(sweep("torch.nn.functional.cross_entropy(logits, labels)  # Noted.", 0)) == []
    assert "pass --config-dir" in bustle("evaluate", out / "loss=mine", code=2)


def offline_run(folder):
    (log,) = (folder / "wandb").glob("offline-run-*/*.wandb")
    run = json.loads(subprocess.check_output([sys.executable, "-m", "wandb", "leet", "summary", log]))
    files = log.parent.rglob("*.table.json")
    return run, {file.name.split("_")[0]: json.loads(file.read_text())["data"] for file in files}


@pytest.mark.slow
def test_each_job_has_its_own_offline_wandb_run_and_a_summary_run_holds_the_table(bustle, tmp_path):
    words = ["train", "-m", "--out", tmp_path, *SIMULATED, *TINY, "model=aim", "seed=0,1", "wandb.mode=offline"]
    bustle(*words, "logger=csv")
    for seed in (0, 1):
        run, tables = offline_run(tmp_path / f"seed={seed}")
        assert (run["state"], run["config"]["seed"], run["tags"]) == ("finished", seed, ["simulated"])
        assert run["summary"]["accuracy"] == metrics_of(tmp_path / f"seed={seed}")["accuracy"]
        assert run["history_keys"]["train/loss"]["count"] == 2
        assert sum(row[-1] for row in tables["confusion"]) == len(tables["tsne"]) == 11
        assert len({row[0] for row in tables["roc"]}) == 11
    _, tables = offline_run(tmp_path)
    assert [row[:2] for row in tables["cells"]] == [["0", "done"], ["1", "done"]]

    losses = [float(row["loss"]) for row in rows_of(tmp_path / "seed=0/history.csv") if row["part"] == "train"]
    assert [float(row["train/loss"]) for row in rows_of(tmp_path / "seed=0/logs/csv/metrics.csv")[:2]] == losses
    assert trained(bustle(*words, "logger=tensorboard")) == []
    events = EventAccumulator(str(tmp_path / "seed=0/logs/tensorboard")).Reload()
    assert [event.value for event in events.Scalars("train/loss")] == pytest.approx(losses)


@pytest.mark.slow
def test_a_whole_paper_shares_its_runs_and_lists_what_it_lacks(bustle, footage, tmp_path):
    root = tmp_path / "datasets"
    for clip in footage.glob("*/*.mp4"):
        scene, take = clip.stem[1:].split("_")
        (path := root / f"UCF50/{clip.parent.name}/v_x_g0{scene}_c0{take}.mp4").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(clip.read_bytes())
    words = ["scale=small", "train.epochs=1", "machine.threads=1", "wandb.mode=disabled", "protocol=paper,by_scene"]
    printed = bustle("reproduce", "all", "--data", root, "--out", tmp_path / "out", *words)
    assert trained(printed) == ["data=ucf50,protocol=paper", "data=ucf50,protocol=by_scene"]
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/*/results.csv")) == ["table3", "table4"]
    assert "Not run on crowd11" in printed
    assert "bustle download ucf11" in printed
    assert re.search(r"^protocol=paper: \d+% of the test clips come from a scene", printed, re.MULTILINE)

    rows = rows_of(tmp_path / "out/cnn3d/table4/results.csv")
    assert [row["status"] for row in rows] == ["done"] * 2 + ["not run"] * 6
    assert (float(rows[0]["seen_scene_share"]) > 0, float(rows[1]["seen_scene_share"])) == (True, 0)
    assert rows[0]["published_accuracy"] == "0.822"
    parts = [row["split"] for row in rows_of(tmp_path / "out/cnn3d/table4" / rows[0]["run"] / "split.csv")]
    assert np.unique(parts, return_counts=True)[1].tolist() == [8, 28, 4]
    assert "Figure 9" in (tmp_path / "out/cnn3d/table4/report.html").read_text()

    index = (tmp_path / "out/index.html").read_text()
    links = re.findall(r'<a href="([^#"]+)"', index)
    assert {"cnn3d/table3/report.html", "cnn3d/table4/figures/figure-10-loss-by-epoch.pdf"} <= set(links)
    assert all((tmp_path / "out" / link).exists() for link in links)
    assert "Not run on crowd11" in index
    (tmp_path / "out/index.html").write_text("mine")
    assert "already holds an index.html" in bustle("reproduce", "all", "--out", tmp_path / "out", code=2)

    moved = (tmp_path / "out/cnn3d/table3").rename(tmp_path / "moved")
    assert "82.2" in bustle("report", moved), "the published accuracy"


@pytest.mark.slow
def test_every_3dcnn_table_runs_on_simulated_footage(bustle, tmp_path):
    words = [*SIMULATED, "machine.threads=1", "wandb.mode=disabled", "train.epochs=1"]
    printed = bustle("reproduce", "cnn3d", "--out", tmp_path, *words)
    assert len(list(tmp_path.glob("cnn3d/*/report.html"))) == 6
    assert "simulated footage" in (tmp_path / "cnn3d/index.html").read_text()
    assert "cited, not run" in printed
    assert "Right: 240 of 314" in printed


def test_the_papers_recipes():
    from dataclasses import asdict

    from bustle.sweep.config import Configs

    aim, x3d, cnn3d = (Configs().recipe([f"model={name}", "scale=paper"]) for name in ("aim", "x3d", "cnn3d"))
    assert (aim.clip.size, aim.clip.shape, x3d.clip.shape, cnn3d.clip.shape) == (
        256,
        (64, 224, 224),
        (16, 224, 224),
        (70, 32, 32),
    )
    stated = yaml.safe_load("{epochs: 200, batch: 16, optimizer: sgd, lr: 0.1, momentum: 0.9, schedule: cosine}")
    assert stated.items() <= asdict(aim.train).items()
