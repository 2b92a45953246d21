"""Users' names stay text in every output."""

import json
import os
import re
import shutil
import subprocess

import onnx
import pytest
from footage import TINY, moving_dataset, rows_of
from frozen import SMALLEST
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report.fabricated import AWKWARD

from bustle.report.figures import manuscript
from bustle.report.figures.plot import Panel, Plot, Series
from bustle.report.tables.text import TextTable, latex_text

NAMES = st.lists(st.sampled_from([*"\\{}[]<>()$&#%_^~*`|!-=,a한", "&amp;", "\\input", "^^5c"]), min_size=1).map("".join)
CLASSES = ["<script>", "=1+1", "50%_a&b ${x}, [군중]"]


@given(NAMES)
def test_markdown_shows_the_name(name):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(TextTable(name, [name], [[name]]).markdown())
    shown = [[(part.type, part.content) for part in token.children] for token in tokens if token.type == "inline"]
    assert shown == [[("text", name)]] * 3


@given(NAMES)
def test_latex_has_only_commands_that_print_a_sign(name):
    signs = r"\\[&%$#_{}]|\\text(backslash|asciitilde|asciicircum|asciigrave|bar|less|greater)\{\}|\{[][*]?\}"
    assert re.fullmatch(r"[\w ()!=,;-]*", re.sub(signs, "", latex_text(name)).replace("_", "?"))
    assert "--" not in latex_text(name)


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler")
def test_latex_prints_the_names(tmp_path):
    names = ["<script>", "=1+1", "50%a&b", "${x},[y]", "[1pt]", "*a", "\\input{secret}", "a--b", "#1|2", "!`"]
    (tmp_path / "table.tex").write_text(TextTable("50%&", ["#"], [[name] for name in names]).latex())
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    subprocess.run(["pdflatex", "-halt-on-error", "-jobname=page", document], cwd=tmp_path, check=True, input=b"")
    printed = subprocess.check_output(["pdftotext", "-layout", tmp_path / "page.pdf", "-"], text=True)
    assert set(names) <= set(printed.split())


def test_the_terminal_shows_names_and_takes_no_orders_from_them(capsys):
    TextTable("\x1b]0;title\x07", ["[red]"], [[name] for name in [*AWKWARD, ":smile:", "\x1b[2J"]]).show()
    printed = capsys.readouterr().out
    assert all(name in printed for name in [*AWKWARD, "[red]", ":smile:"])
    assert "\x1b" not in printed


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_figure_takes_no_name_for_a_formula_or_hides_it(monkeypatch):
    drawn, names = [], [*AWKWARD, r"$\frac{$", "${x}, [y]", "_hidden"]
    monkeypatch.setattr(
        manuscript.mpl.backends.backend_agg.RendererAgg, "draw_text", lambda *a, **k: drawn.append(a[4])
    )
    plot = Plot("", "roc", [Panel("", [Series(name, [0, 1], [0, 1], number) for number, name in enumerate(names)])])
    with manuscript.mpl.rc_context({"text.usetex": True}):
        manuscript.png_of(plot, "")
    assert set(names) <= {text.lstrip("\u200b") for text in drawn}


def test_a_file_name_that_is_not_utf8_is_named_before_any_work(bustle, tmp_path):
    moving_dataset(tmp_path / "data", scenes=1, per_scene=1, named=False)
    (tmp_path / "data/down").rename(tmp_path / "data" / os.fsdecode("군중".encode("cp949")))
    assert "this name is not UTF-8" in bustle("train", "--data", "data", *TINY, code=2)


@pytest.mark.slow
def test_names_survive_a_sweep_and_every_command(bustle, tmp_path):
    data = moving_dataset(tmp_path / "군중, [a] ${b} 50%d", CLASSES, scenes=5, per_scene=1)
    table = tmp_path / "결과, [1] ${x} *"
    words = [*TINY, *SMALLEST, "seed=0,1", "wandb.mode=offline", "logger=csv"]
    printed = bustle("train", "-m", "--data", data, "--out", table, *words)
    assert "FAILED" not in printed
    assert "Nothing was logged" not in printed
    run = table / "seed=0"
    for printed in (bustle("check", data), bustle("evaluate", run)):
        assert all(name in printed for name in CLASSES)
    bustle("predict", run, data / CLASSES[2], "--out", table / "seen")
    bustle("report", run, "--out", table / "again")
    bustle("export", run)

    stored = {entry.key: entry.value for entry in onnx.load(run / "model.onnx").metadata_props}
    assert json.loads(stored["classes"]) == sorted(CLASSES)
    assert list(rows_of(table / "seen/labels.csv")[0])[2:] == [f"score_{name}" for name in sorted(CLASSES)]
    for sheet in table.rglob("*.csv"):
        assert not [cell for row in rows_of(sheet) for cell in (*row, *row.values()) if cell.startswith("=")], sheet
    for page in table.rglob("*.html"):
        assert "<script>" not in page.read_text(encoding="utf-8")
    assert r"50\%\_a\&b \$\{x\}, {[}군중{]}" in (table / "again/results.tex").read_text(encoding="utf-8")
