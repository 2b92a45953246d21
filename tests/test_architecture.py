"""The rules of `docs/architecture.md`, read from the source."""

import ast
import re
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src/bustle"
LAYERS = [
    "support",
    "flow",
    "video",
    "people",
    "models",
    "losses",
    "data",
    "acceleration",
    "training",
    "evaluation",
    "tasks",
    "runs",
    "sweep",
    "inference",
    "report",
    "bench",
    "cli",
]


def imports_in(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def files():
    """Each source file with its package."""
    return [(file, file.relative_to(SOURCE).parts[0].removesuffix(".py")) for file in SOURCE.rglob("*.py")]


def test_a_package_imports_only_those_before_it():
    assert {package for _, package in files()} == {*LAYERS, "__init__", "__main__"}
    upward = [
        f"{file.relative_to(SOURCE)}: {name}"
        for file, package in files()
        for name in imports_in(file)
        if package in LAYERS
        and name.startswith("bustle.")
        and name.split(".")[1] in LAYERS[LAYERS.index(package) + 1 :]
    ]
    assert upward == ["bench/suites/predict.py: bustle.cli.main"], "only a benchmark may run a command"


def test_nothing_outside_a_task_asks_which_task_it_has():
    asks = re.compile(r"""task"?\]? *(==|!=|in) *[("{\[]|recipe\.(anomaly|group|people)\b|tasks\.(anomaly|group)\b""")
    # These exist for one task each, or read what an earlier release stored for one.
    for_one_task = ("tasks/anomaly/", "tasks/group/", "bench/", "cli/crops.py", "cli/label.py", "runs/migrations.py")
    names = {file.relative_to(SOURCE).as_posix(): file for file, _ in files()}
    found = [name for name, file in names.items() if asks.search(file.read_text(encoding="utf-8"))]
    assert [name for name in found if not name.startswith(for_one_task)] == []
