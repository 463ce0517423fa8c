"""Episodes to solve deep sea, against its size."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from particleq.domains.registry import DOMAINS
from particleq.experiments.deep_sea.report import read_dives, summarise
from particleq.experiments.leaderboard.names import readable
from particleq.plots import style
from particleq.storage import StrPath

_COLOURS = style.BLUE, style.RED, style.GREEN, style.ORANGE, style.PINK, style.BLACK
_HOLLOW: dict[str, Any] = {"linestyle": "", "fillstyle": "none", "markersize": 4, "mew": 0.7}


def plot_scaling(summary: pd.DataFrame, agents: Iterable[str], budget: int, ax: Axes) -> None:
    """Each agent's medians, and a hollow mark above the budget at each size that beats it."""
    for place, (agent, colour, marker) in enumerate(zip(agents, cycle(_COLOURS), cycle("os^Dv"))):
        rows = summary[summary["algorithm"] == agent]
        solved = np.isfinite(rows["median"])
        look: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 3}
        ax.plot(rows["size"], rows["median"].where(solved), lw=1, label=readable(agent), **look)
        unsolved = rows.loc[~solved, "size"]
        ax.plot(unsolved, [budget * 1.2 ** (1 + place)] * len(unsolved), **look | _HOLLOW)
    ax.plot(
        [], [], marker="o", color=style.GREY, label="Hollow: unsolved by half the seeds", **_HOLLOW
    )
    ax.axhline(budget, color=style.GREY, linewidth=0.6)
    ax.set(yscale="log", xlabel="Size")
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_minor_formatter("")


def scaling_figure(dives: pd.DataFrame) -> Figure:
    tasks, budget = summarise(dives).groupby("task", sort=False), dives["budget"].max()
    figure = style.new_figure(4.3)
    axes = figure.subplots(1, tasks.ngroups, sharey=True, squeeze=False)[0]
    for ax, (task, summary) in zip(axes, tasks, strict=True):
        plot_scaling(summary, dives["algorithm"].unique(), budget, ax)
        ax.set_title(DOMAINS[str(task)].title)
    axes[0].set_ylabel("Episodes to solve")
    figure.suptitle(
        f"bsuite's test: median of {dives['seed'].nunique()} seeds, at most {budget:,} episodes",
        fontsize="medium",
    )
    style.legend_below(figure)
    return figure


def draw(files: Iterable[StrPath], paths: Iterable[StrPath]) -> None:
    style.save(scaling_figure(read_dives(files)), paths)
