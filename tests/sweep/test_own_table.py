import pytest
from footage import TINY, rows_of

from bustle.report.table_folder import read_table
from bustle.sweep.config import Configs
from bustle.sweep.experiment import load, select
from bustle.sweep.request import CellRequest
from bustle.sweep.table_cells import cells_of, narrowed, overruled
from bustle.sweep.table_checks import check

TABLE = """
title: 50% ${wider}
overrides: [model=aim, train.lr=0.01]
grid:
  method:
    plain:
    two streams: modality=two_stream loss=focal
    other: [model=cnn3d, train.lr=1e-3]
  seed: [0, 1]
claims:
  - {axis: method, better: two streams, than: plain}
figures:
  - {title: Accuracy, kind: bars, metrics: [accuracy]}
"""


@pytest.fixture
def write(tmp_path):
    def write(text=TABLE):
        (file := tmp_path / "mine/experiments/ablation.yaml").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    return write


def composed(file, *overrides):
    table, others = narrowed(load(file), overrides)
    request = CellRequest(Configs(), others, [])
    return cells_of(request, table, request.sources(), users_own=True), overruled(request, table)


def test_a_row_stands_for_several_overrides(write):
    cells, notes = composed(write())
    assert [cell.name for cell in cells[1::2]] == [
        f"method={name},seed=1" for name in ("plain", "two streams", "other")
    ]
    assert [(c.recipe.modality, c.recipe.train.lr, c.recipe.protocol) for c in cells[::2]] == [
        ("rgb", 0.01, "by_scene"),
        ("two_stream", 0.01, "by_scene"),
        ("rgb", 0.001, "by_scene"),
    ]
    assert cells[2].streams[1].name == "method=two streams,seed=0,modality=flow"
    assert notes == []


def test_the_command_line_chooses_rows_and_says_what_it_overrules(write):
    cells, notes = composed(write(), "method=other,plain", "seed=7", "train.lr=0.5")
    assert [(cell.name, cell.recipe.train.lr) for cell in cells] == [
        ("method=other,seed=7", 0.5),
        ("method=plain,seed=7", 0.5),
    ]
    assert notes == ["other: the command line replaced its train.lr=0.001."]


def test_an_axis_keeps_the_files_spelling(write):
    cells, _ = composed(write("overrides: model=aim\ngrid: {clip.augment: [true, false]}"), "clip.augment=false")
    assert [(cell.axes, cell.recipe.clip.augment) for cell in cells] == [({"clip.augment": "false"}, False)]


def test_it_is_listed(write, bustle):
    write()
    assert all(text in bustle("reproduce", "--config-dir", "mine") for text in ("ablation", "${wider}", "aim/table2"))
    assert "Did you mean 'ablation'" in bustle("reproduce", "ablation.yaml", "--config-dir", "mine", code=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("claims:", "claim:", "Unknown key 'claim'. Did you mean 'claims'?"),
        ("than: plain", "than: plan", "claims[0]: Unknown value of method 'plan'. Did you mean 'plain'?"),
        (", than: plain", "", "claims[0]: it needs the key 'than'"),
        ("axis: method", "axis: loss", "claims[0]: Unknown axis 'loss'"),
        ("kind: bars", "kind: bar", "figures[0]: Unknown kind of figure 'bar'"),
        ("kind: bars", "kind: bars, where: {seed: 2}", "figures[0]: Unknown value of seed '2'"),
        ("loss=focal", "loss=fokal", "grid.method.two streams: Unknown loss 'fokal'"),
        ("train.lr=1e-3", "train.rl=1e-3", "grid.method.other: Unknown option 'train.rl'"),
        ("train.lr=1e-3", "seed=3", "grid.seed: the axes 'method' and 'seed' both set seed"),
        ("loss=focal", "loss=focal,bce", "grid.method.two streams: loss=focal,bce has several values"),
        ("model=aim", "data=ucf101", "overrides: data=ucf101 belongs under `datasets`"),
        ("model=aim", "model=aim, windows.most=5", "overrides: windows.most would have no effect"),
        ("[0, 1]", "[]", "grid.seed: it has no values"),
        ("other:", "plain:", "found duplicate key plain"),
        ("[0, 1]", "[0, 1", "line 9"),
        ("title: 50", "cited: {Theirs: high}\ntitle: 50", "cited.Theirs must be a number"),
    ],
)
def test_a_mistake_is_told_with_its_file_and_key(write, bustle, footage, right, wrong, message):
    file = write(TABLE.replace(right, wrong))
    printed = bustle("reproduce", "ablation", "--config-dir", "mine", "--data", footage, code=2)
    assert f"{file}: " in printed
    assert message in printed


@pytest.mark.slow
def test_the_shipped_tables_pass_the_same_checks():
    configs, tables = Configs(), select("all")
    assert len(tables) > 20
    for table in tables.values():
        check(table, configs)


@pytest.mark.slow
def test_it_runs_by_name_and_its_latex_has_its_tests(write, bustle, tmp_path):
    write(TABLE.replace("metrics: [accuracy]", "metrics: [accuracy, acuracy]").replace("modality=two_stream ", ""))
    small = [*TINY, "data.scenes=3", "data.frames=8", "data.size=32", "train.epochs=1", "model.width=0.125"]
    bustle("reproduce", "ablation", "--config-dir", "mine", "method=plain,two streams", *small)
    out = tmp_path / "runs/synthetic/ablation"
    (claim,), cells = rows_of(out / "claims.csv"), rows_of(out / "results.csv")
    plain, focal = (sum(float(c["accuracy"]) for c in own) / 2 for own in (cells[:2], cells[2:]))
    assert (float(claim["gain"]), claim["repeats"]) == (pytest.approx(focal - plain, abs=1e-5), "2")
    latex = (out / "results.tex").read_text()
    assert all(text in latex for text in ("two streams beats plain", "Claims (simulated footage)", "mean 'accuracy'"))
    assert "paper" not in latex and "Unlike" not in latex
    assert (out / "figures/accuracy.pdf").exists()
    assert read_table(out).results.experiment.variants["method"]["two streams"] == ["loss=focal"]
