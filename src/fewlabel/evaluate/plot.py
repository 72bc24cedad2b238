"""Learning curves as a picture."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from fewlabel.core.files import replacing


def draw_curves(curves: Mapping[str, Mapping[int, tuple[float, float]]], metric: str, path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for strategy, curve in curves.items():
        means, deviations = np.array(list(curve.values())).T
        (line,) = axes.plot(list(curve), means, marker="o", markersize=4, label=strategy)
        axes.fill_between(list(curve), means - deviations, means + deviations, color=line.get_color(), alpha=0.12, lw=0)
    axes.set(xscale="log", xlabel="labels", ylabel=metric)
    axes.set_xticks(list(curve), [str(labels) for labels in curve])
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(title="picking + learning", frameon=False)
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=150)
