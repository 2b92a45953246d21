import pytest

from bustle.support.code_key import code_key

FILES = {
    "mine.py": '''
from helpers import scale
import tables

POWER = 2


def first(x):
    """The first."""
    return scale(x) ** POWER + tables.OFFSET


def second(x):
    return -x
''',
    "helpers.py": "def scale(x):\n    return 3 * x\n\n\ndef unused():\n    return 1\n",
    "tables.py": "OFFSET = 5\n",
}


@pytest.mark.parametrize(
    ("file", "old", "new", "changes"),
    [
        ("mine.py", "** POWER", "* POWER", True),
        ("mine.py", "POWER = 2", "POWER = 3", True),
        ("helpers.py", "3 * x", "4 * x", True),
        ("tables.py", "5", "6", True),
        ("mine.py", "return -x", "return +x", False),
        ("mine.py", '"""The first."""', '"""Reworded."""  # And a comment.', False),
        ("helpers.py", "return 1", "return 2", False),
    ],
)
def test_only_code_that_the_target_uses_counts(tmp_path, monkeypatch, file, old, new, changes):
    monkeypatch.syspath_prepend(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    before = code_key({"_target_": "mine.first"})
    (tmp_path / file).write_text(FILES[file].replace(old, new))
    assert (code_key({"_target_": "mine.first"}) != before) == changes
