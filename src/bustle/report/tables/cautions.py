"""Warnings about scores that could mislead: a class that went untested, or a model no better than a constant answer."""

from collections.abc import Sequence

from bustle.data.splits.clips import OWN_SPLIT
from bustle.evaluation.headline import beats_chance, chance_level, is_unbalanced, leading_metric
from bustle.report.tables.measures import figures_of, heading, samples
from bustle.runs.folder import Run

_ABOUT_AS_WELL = 0.05  # In accuracy.
_MOST_REASONS = 5


def _why_untested(run: Run, rows: Sequence[dict[str, str]]) -> str:
    """The reason, from the rows of `split.csv` that have the class."""
    scenes = sorted({row["scene"] for row in rows})
    if not rows:
        return "the footage to test on has none of it"
    if OWN_SPLIT in run.record["notes"]:
        return "the dataset's own split has none of it in the test set"
    if len(scenes) == 1:
        return f"all of it is in one scene, {scenes[0]}, which training needs. Add footage of it from another"
    if "chance" not in run.metrics:
        return f"the split put none of its {len(scenes)} scenes in the test set"
    return "no split of these scenes can both train and test every class. Add footage of it from other scenes"


def _untested_notes(run: Run) -> list[str]:
    untested, rows = [row["class"] for row in run.rows("classes") if not int(row["n_test"])], run.rows("split")
    by_reason: dict[str, list[str]] = {}
    for name in untested:
        by_reason.setdefault(_why_untested(run, [row for row in rows if row["label"] == name]), []).append(f"'{name}'")
    notes = [f"Not tested: {', '.join(names)}, because {reason}." for reason, names in by_reason.items()]
    if len(notes) > _MOST_REASONS:
        notes[_MOST_REASONS:] = [f"In all, {len(untested)} classes were not tested. classes.csv lists them."]
    if run.metrics.get("balanced_accuracy") is None:
        return [*notes, f"No score over all classes is given. The accuracy is only that on the {samples(run)} tested."]
    return [*notes, "The stored scores leave out what was not tested."]


def run_cautions(run: Run) -> list[str]:
    """What a reader must know before trusting a run's scores."""
    figures = figures_of(run)
    notes = _untested_notes(run) if figures.get("untested_classes") else []
    name = "balanced_accuracy_tested" if "balanced_accuracy_tested" in figures else leading_metric(figures)
    level = f"always answering one class, whose {heading(name)} is {chance_level(figures, name) or 0:.1%}"
    if not beats_chance(figures, name):
        notes.append(f"Warning: the model is no better than {level}.")
    elif not beats_chance(figures, name, "_low"):
        notes.append(f"The test is too small or too close to show that the model is better than {level}.")
    if is_unbalanced(figures):
        share = figures["majority_share"]
        notes.append(f"The test classes are unbalanced: always answering the commonest has {share:.1%} accuracy.")
    return notes


def table_cautions(runs: Sequence[Run], metrics: Sequence[str]) -> str:
    """The same in short, for the caption of a table that shows those metrics."""

    def among(count: int) -> str:
        return f" ({count} of {len(runs)} runs)" * (len(runs) > 1)

    figures, sentences = [figures_of(run) for run in runs], []
    if untested := [own["untested_classes"] for own in figures if own.get("untested_classes")]:
        sentences.append(f"Not tested: {' or '.join(dict.fromkeys(untested))}{among(len(untested))}.")
    if metrics[0] in {"auc", "balanced_accuracy"}:
        if count := sum(not beats_chance(own, metrics[0]) for own in figures):
            sentences.append(f"No better than always answering one class{among(count)}.")
    elif "accuracy" in metrics:
        levels = [(own["accuracy"], own["majority_share"]) for own in figures if "majority_share" in own]
        if close := sorted(level for accuracy, level in levels if accuracy <= level + _ABOUT_AS_WELL):
            span = " to ".join(dict.fromkeys(f"{level:.1%}" for level in (close[0], close[-1])))
            sentences.append(f"Always answering one class has {span} accuracy, about as good{among(len(close))}.")
    return " ".join(sentences)
