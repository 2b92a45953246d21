"""A table of text, and its forms in the terminal, in Markdown and in LaTeX. Names stay text in each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "×": r"$\times$"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"},
}
_LATEX = str.maketrans(_SPECIAL)


def one_line(text: str) -> str:
    """Without line breaks, or the codes that steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", one_line(text))


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX)).replace("–", "--")


@dataclass(frozen=True)
class TextTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    name_columns: int = 1  # These are set flush left, and the figures after them flush right.
    caption: str = ""

    def cut(self, most: int) -> "TextTable":
        if len(self.rows) <= most:
            return self
        caption = f"{self.caption} The first {most:,} of {len(self.rows):,} rows.".strip()
        return replace(self, rows=self.rows[:most], caption=caption)

    def show(self) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for index, name in enumerate(self.header):
            table.add_column(
                Text(one_line(name)), justify="left" if index < self.name_columns else "right", overflow="fold"
            )
        for row in self.rows:
            table.add_row(*(Text(one_line(cell)) for cell in row))
        console = Console()
        if not console.is_terminal:
            console.width = 240
        console.print(Text(f"\n{one_line(self.title)}", "bold"), table)
        if self.caption:
            console.print(Text(one_line(self.caption)), soft_wrap=True)

    def markdown(self) -> str:
        rule = ["---" if index < self.name_columns else "---:" for index in range(len(self.header))]
        header, *rows = ([markdown_text(cell) for cell in row] for row in (self.header, *self.rows))
        body = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        return "\n\n".join(filter(None, [f"## {markdown_text(self.title)}", body, markdown_text(self.caption)])) + "\n"

    def latex(self, notes: Sequence[str] = ()) -> str:
        header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in (self.header, *self.rows))
        columns = "l" * self.name_columns + "r" * (len(self.header) - self.name_columns)
        caption = latex_text(" ".join(filter(None, [f"{self.title}.", self.caption, *notes])))
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{{columns}}}"]
        return "\n".join(
            [*lines, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
        )


def markdown_document(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    """The notes follow the first table."""
    parts = [table.markdown() for table in tables]
    return "\n".join([*parts[:1], "".join(f"- {markdown_text(note)}\n" for note in notes), *parts[1:]])


def latex_document(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    parts = [table.latex(() if index else notes) for index, table in enumerate(tables)]
    return "\n".join(["% Needs \\usepackage{booktabs}.", *parts])
