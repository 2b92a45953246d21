"""`bustle report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bustle.cli.arguments import add_folders, add_out
from bustle.report.comparison import compare, write_csv
from bustle.report.discovery import find
from bustle.report.html.page import PAGE, REPORT_FILES
from bustle.report.run_report import TERMINAL_ROWS
from bustle.report.tables.paired import PAIRED_FILES
from bustle.report.tables.text import one_line
from bustle.runs.folder import RECORD
from bustle.runs.store import exclusive, require_ours
from bustle.support.formats import reading, write_json
from bustle.support.progress import say

_MARKER = "comparison.json"


def add_arguments(parser: ArgumentParser) -> None:
    add_folders(parser)
    add_out(parser)


def main(arguments: Namespace) -> bool:
    out = arguments.out or Path("runs", "comparison").absolute()
    require_ours(out, _MARKER, (*REPORT_FILES, *PAIRED_FILES, RECORD))
    found = find(arguments.folders)
    with reading("One of these runs"):
        tests = (comparison := compare(found)).tests
        with exclusive(out):
            write_json(out / _MARKER, {"runs": found.names()})
            write_csv(out / "results.csv", comparison.results)
            tests.write(out)
            comparison.write_texts(out)
            say("Writing the page and the figures.")
            comparison.write_page(out)
            comparison.write_figures(out)
    overall, by_class = tests.tables()[:1], tests.tables()[1:]
    for table in (*by_class, comparison.tables[0], *overall):  # The verdict comes last, where it stays in view.
        table.cut(TERMINAL_ROWS).show()
    print(*map(one_line, tests.notes), f"Report: {out / PAGE}", sep="\n")
    return True
