import unicodedata

import pytest
from footage import rows_of
from hypothesis import given
from hypothesis import strategies as st

from bustle.data.adapters.folder import Folder
from bustle.support.errors import BustleError
from bustle.support.sheets import read_columns, read_rows, write_rows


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
        ("path,label\na.mp4,café".encode("cp1252"), "row 2: .* is not UTF-8.*CSV UTF-8"),
        ("path,label\na.mp4,싸움".encode("cp949"), "row 2: .* is not UTF-8"),
    ],
)
def test_ambiguous_sheets_name_the_cause(tmp_path, content, message):
    (path := tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(BustleError, match=message):
        read_columns(path, ["path", "label"])


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffpath\tlabel\r\na.mp4\tfight\r\n".encode("utf-16-le"),  # Excel's "Unicode Text".
        "\ufeffClips\r\npath;label\r\na.mp4;fight\r\n".encode("utf-16-be"),
        "Vidéos\r\npath;label;note;note\r\na.mp4;fight;café;\r\n".encode("cp1252"),
        b"path,label\ra.mp4,fight\r",
    ],
)
def test_encodings_of_excel_and_windows(tmp_path, content):
    (path := tmp_path / "labels.txt").write_bytes(content)
    assert [row for _, row in read_columns(path, ["path", "label"])] == [{"path": "a.mp4", "label": "fight"}]


def test_a_name_typed_in_several_ways_is_one_class_and_one_scene(tmp_path):
    names = ["싸움 A", "싸움 A", "싸움  a.", "싸움 \uff21", unicodedata.normalize("NFD", "싸움 A")]
    rows = "".join(f"{number}.mp4,{name},{name}\n" for number, name in enumerate(names))
    (path := tmp_path / "labels.csv").write_text(f"path,label,scene\n{rows}", encoding="utf-8")
    assert {(sample.label, sample.scene) for sample in Folder().read(path).samples} == {("싸움 A", "싸움 A")}


def test_of_two_spellings_the_plain_one_names_the_class(tmp_path):
    (path := tmp_path / "labels.csv").write_text("path,label\n1.mp4,fight.\n2.mp4,fight\n", encoding="utf-8")
    assert Folder().read(path).classes == ["fight"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("old.xls", b"\xd0\xcf\x11\xe0" + bytes(500), "Save it as .xlsx"),
        ("split.csv", b"id,path,start,end,label,scene,fold,split\na,a.mp4,0,8,x,s,0,test", "counts frames"),
    ],
)
def test_other_sheets_are_told_apart(bustle, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in bustle("check", name, code=2)


@given(st.text("'=+-@\t\r\n,\" a1한", max_size=6))
def test_any_text_comes_back_and_is_no_formula(tmp_path_factory, text):
    write_rows(path := tmp_path_factory.mktemp("sheet") / "a.csv", ["name", "x"], [{"name": text, "x": -1.5}])
    assert read_rows(path) == [{"name": text, "x": "-1.5"}]
    assert not rows_of(path)[0]["name"].startswith(("=", "+", "-", "@"))


def test_a_typed_path_finds_a_file_whose_name_came_from_macos(tmp_path):
    (stored := tmp_path / unicodedata.normalize("NFD", "싸움.MP4")).touch()
    (path := tmp_path / "labels.csv").write_text("path,label\n싸움.mp4,fight\n", encoding="utf-8")
    assert Folder().read(path).samples[0].path.samefile(stored)
