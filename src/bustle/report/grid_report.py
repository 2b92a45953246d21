"""What a table folder publishes: `results.csv`, `results.md`, `results.tex` and `report.html`."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from bustle.files import write_text
from bustle.report import tables
from bustle.report.claims import judge
from bustle.report.page import write_page
from bustle.report.results import Results
from bustle.report.text_table import TextTable, markdown_text
from bustle.sheets import write_rows

TABLE_FILES = ("results.csv", "results.md", "results.tex", "claims.csv", "report.html")


def _confusion_tables(results: Results) -> list[TextTable]:
    published = results.experiment.published_confusion
    if not published:
        return []
    ours = [
        tables.counts_table(results.titled(f"Ours: {results.name(cell)}"), run.classes, run.confusion)
        for cell, run in results.finished
    ]
    return [*ours, tables.counts_table("Published", list(published), np.array(list(published.values())))]


def _write_csv(path: Path, results: Results) -> None:
    rows = []
    for cell in results.cells:
        row = {**cell.axes, **(cell.run.metrics if cell.run else {}), "status": cell.status}
        for metric in results.experiment.metrics if results.experiment.paper else []:
            row[metric] = cell.run and cell.run.figures.get(metric)
            row[f"published_{metric}"] = results.published(cell, metric) or tables.UNKNOWN
        rows.append(row | {"run": cell.run.folder.name if cell.run else ""})
    columns = dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row)
    write_rows(path, list(columns), rows)


def publish_grid(folder: Path, results: Results, *, page: bool) -> None:
    """Write the files and show the table. Without `page`, the HTML report is known to be up to date."""
    verdicts = judge(results)
    leading = [tables.main_table(results), *_confusion_tables(results)]
    leading += filter(None, [tables.claims_table(results, verdicts)])
    sizes, leakage = tables.sizes_table(results), tables.leakage_table(results)
    written = [*leading, *filter(None, [sizes, leakage])]

    _write_csv(folder / "results.csv", results)
    claims = [asdict(verdict) | {"synthetic": results.simulated} for verdict in verdicts]
    if claims:
        write_rows(folder / "claims.csv", list(claims[0]), claims)
    else:
        (folder / "claims.csv").unlink(missing_ok=True)
    notes = "".join(f"- {markdown_text(note)}\n" for note in results.notes)
    write_text(folder / "results.md", "\n".join([written[0].markdown(), notes, *(t.markdown() for t in written[1:])]))
    latex = [written[0].latex(results.notes), *(table.latex() for table in written[1:])]
    write_text(folder / "results.tex", "\n".join(["% Needs \\usepackage{booktabs}.", *latex]))
    if page:
        experiment, appendix = results.experiment, [leakage, tables.skipped_table(results)]
        write_page(folder / "report.html", experiment.title, results, [*leading, sizes], experiment.figures, appendix)

    for table in leading:
        table.show()
    print("", *results.notes, f"Report: {folder / 'report.html'}", sep="\n")
