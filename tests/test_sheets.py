import pytest
from footage import rows_of
from hypothesis import given
from hypothesis import strategies as st

from bustle.errors import BustleError
from bustle.sheets import read_columns, read_rows, write_rows


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na b.mp4,싸움\n",
        "\ufeffPath;LABEL\r\na b.mp4;싸움\r\n;\r\n",
        "My clips, 2026\n\npath\tlabel\n\n a b.mp4 \t싸움",
        'sep=,\nlabel, path,,\n싸움, "a b.mp4",,\n',
    ],
)
def test_sheets_as_people_save_them(tmp_path, text):
    (path := tmp_path / "labels.csv").write_bytes(text.encode())
    assert [(row["path"], row["label"]) for _, row in read_columns(path, ["path", "label"])] == [("a b.mp4", "싸움")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.mp4,fight\n", "no header row with the columns path and label"),
        (b"path,label\n\na.mp4,\n", "row 3: the label is missing"),
        (b"path,label\na,b.mp4,fight\n", "row 2: more cells than columns"),
        (b"path,label,Label\na.mp4,x,y\n", "two columns are called 'label'"),
        ("path,label\na.mp4,café".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_ambiguous_sheets_name_the_cause(tmp_path, content, message):
    (path := tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(BustleError, match=message):
        read_columns(path, ["path", "label"])


@given(st.text("'=+-@\t\r\n,\" a1한", max_size=6))
def test_any_text_comes_back_and_is_no_formula(tmp_path_factory, text):
    write_rows(path := tmp_path_factory.mktemp("sheet") / "a.csv", ["name", "x"], [{"name": text, "x": -1.5}])
    assert read_rows(path) == [{"name": text, "x": "-1.5"}]
    assert not rows_of(path)[0]["name"].startswith(("=", "+", "-", "@"))
