"""What a table folder publishes: `results.csv`, `results.md`, `results.tex`, `report.html` and `figures/`."""

from dataclasses import asdict
from pathlib import Path

from bustle.report.figures.kinds import plots_of
from bustle.report.html.markup import has_foreign_policy
from bustle.report.html.page import PAGE, REPORT_FILES, Report
from bustle.report.results import Results
from bustle.report.run_report import TERMINAL_ROWS, renew_foreign_page
from bustle.report.tables import grid as tables
from bustle.report.tables.claims import judge
from bustle.report.tables.layers import layer_tables
from bustle.report.tables.measures import UNKNOWN
from bustle.report.tables.run import own_tables
from bustle.report.tables.text import one_line
from bustle.support.sheets import write_rows
from bustle.sweep.config import Configs

TABLE_FILES = (*REPORT_FILES, "claims.csv")


def _write_csv(path: Path, results: Results) -> None:
    rows = []
    for cell in results.cells:
        row = {**cell.axes, **(cell.run.metrics if cell.run else {}), "status": cell.status}
        for metric in results.experiment.metrics if results.experiment.quotes else []:
            row[metric] = cell.run and cell.run.figures.get(metric)
            row[f"published_{metric}"] = UNKNOWN if (value := results.published(cell, metric)) is None else value
        rows.append(row | {"run": cell.run.folder.relative_to(path.parent).as_posix() if cell.run else ""})
    columns = dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row)
    write_rows(path, list(columns), rows)


def publish_grid(folder: Path, results: Results, *, page: bool, configs: Configs | None = None) -> None:
    """Write the files and show the table. Without `page`, the page and the figures are known to be up to date."""
    for _, run in results.finished:
        renew_foreign_page(run)
    page = page or has_foreign_policy(folder / PAGE)
    experiment, verdicts = results.experiment, judge(results)
    # A sweep belongs to no paper, and shows all the tables that its runs have.
    own = own_tables(results, experiment.tables if experiment.paper or experiment.tables else None)
    leading = [*tables.leading_tables(results, verdicts), *own]
    report = Report(
        experiment.title,
        experiment.paper,
        results,
        [*leading, *filter(None, [tables.sizes_table(results)]), *layer_tables(results, configs or Configs(None))],
        plots_of(results, experiment.figures, configs) if page else [],
        list(filter(None, [tables.leakage_table(results), tables.skipped_table(results)])),
    )

    _write_csv(folder / "results.csv", results)
    claims = [asdict(verdict) | {"synthetic": results.simulated} for verdict in verdicts]
    if claims:
        write_rows(folder / "claims.csv", list(claims[0]), claims)
    else:
        (folder / "claims.csv").unlink(missing_ok=True)
    report.write_texts(folder)
    if page:
        report.write_page(folder)
        report.write_figures(folder)

    for table in leading:
        table.cut(TERMINAL_ROWS).show()
    print("", *map(one_line, results.notes), f"Report: {folder / PAGE}", sep="\n")
