"""Learning curves."""

import math
from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from particleq.analysis.intervals import mean_interval
from particleq.errors import UserError
from particleq.plots.style import GREY, draw_curve, legend_below, new_figure, seeds_note

_LABELS = {"score": "Mean episode return", "total_reward": "Total reward per epoch"}
_BLOCK = 5


def _steadied(results: pd.DataFrame, value: str, best: float | None) -> pd.DataFrame:
    """Intervals for blocks of epochs, cut at the best policy.

    One seed's stuck episode costs hundreds of times the best score. The interval of that epoch
    would cover the whole panel, up to scores that no policy earns.
    """
    blocks = results.groupby(["algorithm", "seed", (results["epoch"] - 1) // _BLOCK], sort=False)
    runs = blocks[["epoch", value]].mean().reset_index(["algorithm", "seed"]).reset_index(drop=True)
    summary = mean_interval(runs, ["algorithm", "epoch"], value)
    return summary.assign(high=summary["high"].clip(upper=summary["mean"].clip(lower=best)))


def plot_scores(
    results: pd.DataFrame, ax: Axes, value: str = "score", best: float | None = None
) -> None:
    """A curve for each algorithm in `results`, which holds one protocol, domain and phase."""
    if results.duplicated(["algorithm", "seed", "epoch"]).any():
        raise UserError("Select one protocol, domain, phase and variant before plotting scores.")
    summary = mean_interval(results, ["algorithm", "epoch"], value)
    plunges = best and summary["mean"].min() < -50 * abs(best)
    notes = []
    if plunges and summary["epoch"].nunique() >= 10 * _BLOCK:
        summary = _steadied(results, value, best)
        notes.append(f"by {_BLOCK} epochs")
    marker = "o" if summary["epoch"].nunique() == 1 else ""
    for algorithm, curve in summary.groupby("algorithm", sort=False):
        draw_curve(ax, curve, "epoch", algorithm, marker=marker)
    if best is not None:
        ax.axhline(best, color=GREY, linewidth=0.8, label="Best policy (exact)", zorder=0)
    ax.set(xlabel="Epoch", ylabel=_LABELS[value])
    if best and plunges:  # or the losses would hide all else
        linear = 10 ** math.ceil(math.log10(1.5 * abs(best)))
        notes.append(f"log beyond ±{linear:,g}")
        ax.set_yscale("symlog", linthresh=linear)
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.set_ylabel("\n".join([_LABELS[value], *(f"({note})" for note in notes)]))
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.margins(x=0)


def scores_figure(
    results: pd.DataFrame, title: str, best: Mapping[str, float | None] | None = None
) -> Figure:
    """Online and offline panels, with a row for each column named in `best`."""
    best = best or {"score": None}
    figure = new_figure(1.2 + 2.3 * len(best))
    axes = figure.subplots(len(best), 2, sharex=True, sharey="row", squeeze=False)
    for row, (value, line) in zip(axes, best.items(), strict=True):
        for ax, phase in zip(row, ("online", "offline"), strict=True):
            plot_scores(results[results["phase"] == phase], ax, value, line)
            ax.label_outer()
        if ax.get_yscale() == "symlog":  # wide intervals would fill half the panel above the best
            ax.set_ylim(top=4 * abs(line or 0))
    axes[0, 0].set_title("Online (while learning)")
    axes[0, 1].set_title("Offline (evaluation)")
    figure.suptitle(f"{title}\n{seeds_note(results['seed'].nunique())}", fontsize="medium")
    legend_below(figure)
    return figure
