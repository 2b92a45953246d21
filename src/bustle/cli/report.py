"""`bustle report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bustle.cli.arguments import add_folders, add_out
from bustle.report.comparison import compare, write_csv
from bustle.report.discovery import find
from bustle.report.html.page import PAGE, REPORT_FILES
from bustle.report.run_report import TERMINAL_ROWS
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
    require_ours(out, _MARKER, (*REPORT_FILES, RECORD))
    found = find(arguments.folders)
    with reading("One of these runs"):
        comparison = compare(found)
        with exclusive(out):
            write_json(out / _MARKER, {"runs": found.names()})
            write_csv(out / "results.csv", comparison.results)
            comparison.write_texts(out)
            say("Writing the page and the figures.")
            comparison.write_page(out)
            comparison.write_figures(out)
    comparison.tables[0].cut(TERMINAL_ROWS).show()
    print(f"Report: {out / PAGE}")
    return True
