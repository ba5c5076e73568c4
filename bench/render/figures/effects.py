"""Each loss term's mean effect."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from imvc.bench.metrics import ALL_METRICS
from imvc.bench.render.figures.style import add_legend, metric_style, new_figure, styled


@styled
def effects_figure(effects: pd.DataFrame) -> Figure:
    """Draw each loss term's gain in each metric, with its 95% interval.

    `effects` has the columns `Term`, `Metric`, `Gain` and `95% high`.
    """
    terms = list(dict.fromkeys(effects["Term"]))
    figure = new_figure(0.6 + 0.35 * len(terms))
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.6)
    handles = {}
    for index, (metric, gains) in enumerate(effects.groupby("Metric", sort=False)):
        y = np.arange(len(terms)) + 0.22 * (index - 1)
        margin = gains["95% high"] - gains["Gain"]
        style = metric_style(ALL_METRICS[index])
        handles[metric] = axes.errorbar(gains["Gain"], y, xerr=margin, ls="", **style)
    axes.set_yticks(range(len(terms)), terms)
    axes.set(ylim=(len(terms) - 0.5, -0.5), xlabel="Gain from adding the term (points)")
    add_legend(figure, list(handles.values()), list(handles))
    return figure
