"""The Hajj paper's ANOVA: do the first convolution's filters differ in their mean weight?"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import f_oneway
from torch import nn

from bustle.evaluation.statistics import ALPHA, holm
from bustle.support.sheets import write_rows

OVERALL, F_VALUES, P_VALUES = "tables/anova.csv", "tables/anova_f.csv", "tables/anova_p.csv"


def conclusion(p: float) -> str:
    return "the filters' mean weights differ" if p < ALPHA else "no evidence that the filters' mean weights differ"


def write_anova(folder: Path, network: nn.Module) -> dict[str, Any]:
    """Gives what the report shows of it."""
    first = next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None)
    if first is None or first.out_channels < 2 or first.weight[0].numel() < 2:
        return {}
    filters = first.weight.detach().flatten(1).double().cpu().numpy()
    f, p = f_oneway(*filters)
    freedom = f"{len(filters) - 1}, {filters.size - len(filters)}"
    row = {"F": f"{f:.3f}", "degrees of freedom": freedom, "p": f"{p:.3g}", "conclusion": conclusion(p)}
    write_rows(folder / OVERALL, list(row), [row])
    each = [f_oneway(own, np.delete(filters, index, 0).ravel()) for index, own in enumerate(filters)]
    adjusted = holm([test.pvalue for test in each])
    rows = [{"filter": i + 1, "F": t.statistic, "p": t.pvalue, "p_holm": adjusted[i]} for i, t in enumerate(each)]
    write_rows(folder / F_VALUES, ["filter", "F"], rows)
    write_rows(folder / P_VALUES, ["filter", "p", "p_holm"], rows)
    caption = "One-way, over the first convolution of the first fold, with each filter as a group; at the 5% level."
    chart = {"kind": "bar", "x": "filter"}
    return {
        "tables": [{"file": OVERALL, "title": "ANOVA", "caption": caption, "show": True}],
        "charts": [
            chart | {"file": F_VALUES, "title": "F of each filter against the others", "y": ["F"]},
            chart | {"file": P_VALUES, "title": "p of the same, before any correction", "y": ["p"], "level": ALPHA},
        ],
    }
