import shutil
from pathlib import Path

import numpy as np
import pytest
from footage import rows_of

from bustle import video
from bustle.cli import main
from bustle.data.adapters.synthetic import SyntheticStreet
from bustle.models.cnn3d import CNN3D
from bustle.report.figures.frames import frame_plots
from bustle.report.results import Result, Results
from bustle.report.tables.layers import layer_rows, layer_tables
from bustle.runs.folder import Run
from bustle.support.errors import BustleError
from bustle.sweep.config import Configs
from bustle.sweep.experiment import Experiment, Figure

STORED = Path(__file__).parents[1] / "formats/1/tasks"
BLUE = (0x25, 0x63, 0xC9)


def test_the_3dcnns_layers_add_up_to_the_count_of_keras():
    rows = layer_rows(CNN3D(classes=11), (3, 70, 32, 32))
    assert rows[1] == ["Conv3d", "3×3×3", "1×1×1", "64×68×30×30", *[f"{64 * (3 * 27 + 1):,}"] * 2]
    assert rows[4] == ["BatchNorm3d", "", "", "64×34×15×15", "128", "256"]
    assert sum(int(row[-1].replace(",", "")) for row in rows[1:-1]) == 1_116_875
    assert rows[-1][-1] == "1,116,875"


def test_each_network_gets_one_table_and_a_detector_none():
    cells = [Result({"model": name}, Run(STORED / name)) for name in ("fcnn", "anomaly", "fcnn")]
    (table,) = layer_tables(Results(Experiment(layers="Layers"), cells), Configs())
    assert table.title == "Layers (fcnn)"
    assert table.rows[-1][-2] == f"{cells[0].run.record['cost']['parameters']:,}"
    assert layer_tables(Results(Experiment(), cells), Configs()) == []


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    for sample in SyntheticStreet(scenes=4, takes=1, frames=20, width=96).read().samples:
        (folder / "data" / sample.label).mkdir(parents=True, exist_ok=True)
        for file in (sample.path, sample.path.with_suffix(".txt")):
            shutil.copy(file, folder / "data" / sample.label)
    words = (
        "model=glbrf detector=mot encoder.backbone=test_resnet +encoder.pretrained=false clip.size=32 train.epochs=1"
    )
    places = ["--data", str(folder / "data"), "--out", str(folder / "run")]
    assert main(["train", *places, *words.split(), "protocol=paper", "machine.threads=1", "wandb.mode=disabled"]) == 0
    return Results(Experiment(), [Result({}, Run(folder / "run"))])


def panels_of(results, **options):
    return [p for plot in frame_plots(results, Figure("Frames", "frames", **options), Configs()) for p in plot.panels]


def first_tested(results):
    rows = rows_of(results.cells[0].run.folder / "split.csv")
    fights = [row for row in rows if (row["split"], row["label"]) == ("test", "violence")]
    return fights[len(fights) // 2]


def test_people_are_boxed_where_they_truly_are_in_a_test_frame(results):
    row, (fight, calm) = first_tested(results), panels_of(results, draw="people", count=1)
    assert (fight.title, calm.title) == ("violence", "normal")
    truth = np.loadtxt(Path(row["path"]).with_suffix(".txt"), delimiter=",")
    frame = video.read(Path(row["path"]))[int(row["start"])]
    people = truth[truth[:, 0] == int(row["start"]) + 1, 2:6] * len(fight.image) / len(frame)
    centres = people[:, :2] + people[:, 2:] / 2
    assert len(centres) >= 2
    assert all(tuple(fight.image[round(y), round(x)]) == BLUE for x, y in centres[:2])


def test_a_vote_shows_a_whole_span_and_ends_in_its_label(results):
    titles = [panel.title for panel in panels_of(results, draw="votes")]
    assert len(titles) == 10
    count = int(titles[-1].split(", ")[1].split()[0])
    assert titles[-1].endswith(f"of 10: {'violence' if count > 5 else 'normal'}")


def test_moved_footage_leaves_the_figure_out_with_a_message(results, capsys):
    assert [panel.title for panel in panels_of(results, count=1)] == ["violence", "normal"]
    assert [panel.title for panel in panels_of(results, draw="answers", count=1)] == ["true: violence", "true: normal"]
    path = Path(first_tested(results)["path"])
    moved = path.rename(path.with_suffix(".moved"))
    try:
        assert panels_of(results, count=1) == []
    finally:
        moved.rename(path)
    assert "has moved or changed" in capsys.readouterr().err


@pytest.mark.parametrize("option", [{"draw": "boxes"}, {"count": 0}])
def test_a_wrong_option_is_refused(option):
    with pytest.raises(BustleError, match=next(iter(option))):
        Figure("Frames", "frames", **option)
