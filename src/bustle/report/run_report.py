"""What a single run publishes: its page, its logs, and its summary in the terminal."""

from bustle.report.figures.kinds import STANDARD, plots_of
from bustle.report.html.markup import has_foreign_policy
from bustle.report.html.page import PAGE, Report
from bustle.report.loggers import live_loggers, write_logs
from bustle.report.results import Result, Results
from bustle.report.settings import config_of, summary_of
from bustle.report.tables import grid as tables
from bustle.report.tables import run as run_tables
from bustle.report.tables.cautions import run_cautions
from bustle.report.tables.measures import samples
from bustle.report.tables.text import TextTable, one_line
from bustle.report.wandb.tracking import track_run
from bustle.runs.folder import Run
from bustle.sweep.cell import Publisher
from bustle.sweep.experiment import Experiment

TERMINAL_ROWS = 120


def run_notes(run: Run) -> list[str]:
    metrics, notes = run.metrics, [*run_cautions(run), *run.record["notes"]]
    if share := metrics.get("seen_scene_share"):
        notes.append(f"{share:.0%} of the test {samples(run)} come from a scene that training also has.")
    if (views := run.views).several:
        notes.append(
            f"Each test clip's score is the mean of {views} views (test.clips={views.clips} test.crops={views.crops})."
        )
    if metrics.get("n_skipped"):
        notes.append(f"Left out: {metrics['n_skipped']:,}. Each run's skipped.csv gives the paths and the causes.")
    if metrics.get("n_padded"):
        notes.append(f"Shorter than the model's window, and padded: {metrics['n_padded']:,} of the clips.")
    return notes


def _alone(run: Run) -> Results:
    return Results(Experiment(), [Result({}, run)], run_notes(run))


def _tables(results: Results, run: Run) -> list[TextTable]:
    optional = [tables.leakage_table(results), run_tables.classes_table(results, run)]
    return [run_tables.summary_table(results, run), *run_tables.own_tables(results), *filter(None, optional)]


def run_report(run: Run) -> Report:
    results = _alone(run)
    about = " · ".join(f"{name}: {value}" for name, value in summary_of(run).items())
    appendix = list(filter(None, [tables.skipped_table(results)]))
    return Report(run.record["name"], about, results, _tables(results, run), plots_of(results, STANDARD), appendix)


def write_run_page(run: Run) -> None:
    run_report(run).write_page(run.folder)


def renew_foreign_page(run: Run) -> None:
    """Rewrite a page that Bustle did not write: a stranger's run may have any script in it."""
    if has_foreign_policy(run.folder / PAGE):
        write_run_page(run)


def publish(run: Run) -> None:
    write_run_page(run)
    write_logs(run, config_of(run).get("logger"))
    track_run(run)


PUBLISHER = Publisher(live_loggers, publish)


def show_run(run: Run) -> None:
    renew_foreign_page(run)
    results = _alone(run)
    summary, *others = _tables(results, run)
    for table in (*reversed(others), summary):  # The summary comes last, where it stays in view.
        table.cut(TERMINAL_ROWS).show()
    print(*map(one_line, results.notes), f"Report: {run.folder / PAGE}", sep="\n")
