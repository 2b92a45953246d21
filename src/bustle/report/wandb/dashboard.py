"""A W&B workspace for runs, built with W&B's workspace API."""

from collections.abc import Sequence
from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from bustle.report.discovery import Found
from bustle.report.results import Result, Results
from bustle.report.tables.measures import heading, headline_metrics
from bustle.report.wandb.client import ids_for
from bustle.report.wandb.content import CELLS, CONFUSION, RESULTS, ROC, SCATTER, TSNE_BY_CLASS, Chart, Content
from bustle.sweep.experiment import Experiment


def _chart(chart: Chart, stamp: str) -> Any:
    return panels.CustomChart(
        query={"summaryTable": {"tableKey": f"{chart.key}_table"}},
        chart_name=chart.preset,
        chart_fields=dict(chart.fields),
        chart_strings=chart.titles(stamp),
    )


def _sections(found: Found, axes: Sequence[str], stamp: str) -> dict[str, list[Any]]:
    metrics = headline_metrics(*found.runs)
    curves = [
        panels.LinePlot(title=f"{part} {measure}", x="epoch", y=[f"{part}/{measure}"])
        for measure in ("loss", "accuracy")
        for part in ("train", "val", "test")
        if part != "val" or any(row["part"] == part for run in found.runs for row in run.rows("history"))
    ]
    by_axis = [
        panels.BarPlot(
            title=f"Mean {heading(metric)} by {axis}",
            metrics=[metric],
            groupby=panels.Config(axis),
            groupby_aggfunc="mean",
            groupby_rangefunc="minmax",
        )
        for metric in metrics[:1]
        for axis in axes
    ]
    embedded = any((run.folder / "embedding.csv").exists() for run in found.runs)
    return {
        "Table": [panels.WeavePanelSummaryTable(table_name=name) for name in (RESULTS, CELLS) if found.tables],
        "Metrics": [panels.BarPlot(title=heading(metric), metrics=[metric]) for metric in metrics],
        "By axis": by_axis,
        "Errors": [_chart(CONFUSION, stamp), _chart(ROC, stamp)],
        "Features": [panels.MediaBrowser(media_keys=[TSNE_BY_CLASS]), _chart(SCATTER, stamp)] * embedded,
        "Training": curves * any((run.folder / "history.csv").exists() for run in found.runs),
    }


def workspace(found: Found, contents: Sequence[Content], entity: str, project: str) -> Any:
    """It shows the groups of these runs, so cells that are added to a table later appear in it."""
    every = Results(Experiment(), [Result({}, run) for run in found.runs])
    about = [content.about for content in contents]
    axes = list(dict.fromkeys(axis for own in about for axis in own["config"].get("axes", {})))
    groups = list(dict.fromkeys(own["group"] for own in about))
    chosen = (
        workspaces.Metric("Group").isin(groups)
        if all(groups)
        else workspaces.Metric("ID").isin([one for own in about for one in ids_for(own["id"])])
    )
    title = every.titled(found.tables[0].results.experiment.title if len(found.tables) == 1 else "Bustle runs")
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="".join(letter for letter in title if letter.isascii()),  # The API refuses what it takes for emoji.
        sections=[
            workspaces.Section(name=name, panels=own, is_open=True)
            for name, own in _sections(found, axes, every.stamp).items()
            if own
        ],
        settings=workspaces.WorkspaceSettings(max_runs=min(len(about), 50)),
        runset_settings=workspaces.RunsetSettings(
            filters=workspaces.And(chosen),
            pinned_columns=[
                *(f"config:{axis}.value" for axis in axes),
                *(f"summary:{metric}" for metric in headline_metrics(*found.runs)[:1]),
            ],
        ),
    )
