"""What a single run publishes: its page, its W&B run, and its summary in the terminal."""

from bustle.report import tables
from bustle.report.page import write_page
from bustle.report.results import Result, Results
from bustle.report.tracking import log_to_wandb
from bustle.runs.experiment import Experiment, Figure
from bustle.runs.folder import Run

_FIGURES = (
    Figure("Confusion matrix", "confusion"),
    Figure("t-SNE of the test clips' features", "tsne"),
    Figure("Loss by epoch", "curves"),
)


def run_notes(run: Run) -> list[str]:
    metrics, notes = run.metrics, list(run.record["notes"])
    if metrics["seen_scene_share"]:
        share = metrics["seen_scene_share"]
        notes.append(f"{share:.0%} of the test {tables.samples(run)} come from a scene that training also has.")
    if metrics["n_skipped"]:
        notes.append(f"Left out: {metrics['n_skipped']:,}. Each run's skipped.csv gives the paths and the causes.")
    if metrics.get("n_padded"):
        notes.append(f"Shorter than the model's window, and padded: {metrics['n_padded']:,} of the clips.")
    return notes


def _alone(run: Run) -> Results:
    return Results(Experiment(), [Result({}, run)], run_notes(run))


def write_run_page(run: Run) -> None:
    results = _alone(run)
    leading = [tables.summary_table(results, run), tables.leakage_table(results), tables.classes_table(results, run)]
    write_page(
        run.folder / "report.html", run.record["name"], results, leading, _FIGURES, [tables.skipped_table(results)]
    )


def publish(run: Run) -> None:
    write_run_page(run)
    log_to_wandb(run)


def show_run(run: Run) -> None:
    results = _alone(run)
    for table in (
        tables.classes_table(results, run),
        tables.summary_table(results, run),
        tables.leakage_table(results),
    ):
        if table:
            table.show()
    print(*results.notes, f"Report: {run.folder / 'report.html'}", sep="\n")
