"""Notes on what a table's file asks for and its runs cannot give."""

import difflib

from bustle.report.results import Results
from bustle.report.tables.claims import pairs_of
from bustle.report.tables.measures import figures_of


def unanswered(results: Results) -> list[str]:
    table, notes = results.experiment, []
    for claim in (claim for claim in table.claims if claim.axis in results.axes):
        finished = {cell.axes[claim.axis] for cell, _ in results.finished}
        if {claim.better, claim.than} <= finished and not pairs_of(results, list(results.cells), claim):
            sides = " and ".join(results.label(claim.axis, side) for side in (claim.better, claim.than))
            needs = "both tested on the same samples" + ", which are of two classes" * (claim.metric == "auc")
            notes.append(f"No verdict on {sides}: it needs {needs}.")
    known = {name for _, run in results.finished for name in figures_of(run)}
    if known and not table.grid:  # A plain sweep shows top-5 unasked, where there are more than five classes.
        known.add("top5_accuracy")
    asked = dict.fromkeys([*table.metrics, *(name for figure in table.figures for name in figure.metrics)])
    for name in (name for name in asked if known and name not in known and not table.paper):
        hint = "".join(f" Did you mean '{close}'?" for close in difflib.get_close_matches(name, known, n=1))
        notes.append(f"No run has the metric '{name}'.{hint}")
    return notes
