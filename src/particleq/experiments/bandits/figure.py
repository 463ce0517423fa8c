"""The regret of the bandit strategies, against the bound of Lai and Robbins."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from particleq import bandits
from particleq.analysis.export import export
from particleq.analysis.intervals import mean_interval
from particleq.experiments.bandits.config import Bandits
from particleq.experiments.bandits.runs import KIND
from particleq.plots import style
from particleq.storage import StrPath, read_table


def regret_figure(summary: pd.DataFrame, settings: Bandits) -> Figure:
    looks = {
        "epsilon_greedy": (f"ε-greedy, ε = {settings.epsilon:g}", style.BLACK, style.DOTTED),
        "ucb": ("UCB", style.RED, style.DASHED),
        "thompson": ("Thompson sampling", style.BLUE, style.SOLID),
    }
    figure = style.new_figure(3.8, 5.2)
    ax = figure.subplots()
    for strategy, (label, colour, line) in looks.items():
        rows = summary[summary["strategy"] == strategy]
        style.draw_curve(ax, rows, "step", strategy, label=label, color=colour, linestyle=line)
    constant, steps = bandits.lai_robbins_constant(settings.means), np.array([1, settings.steps])
    label = f"Lai–Robbins, {constant:.1f} log t (a bound only as t → ∞)"
    ax.plot(steps, constant * np.log(steps), color="0.7", linewidth=2.5, label=label, zorder=0)
    ax.set(xscale="log", xlabel="Pulls t", ylabel="Total regret", xlim=steps)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter("")
    # ε-greedy's regret grows linearly, and would flatten the other curves.
    others = summary.loc[summary["strategy"] != "epsilon_greedy", "mean"].max()
    ax.set_ylim(0, 1.5 * max(others, constant * np.log(settings.steps), 1))
    arms = ", ".join(f"{mean:g}" for mean in settings.means)
    ax.set_title(f"Bernoulli arms with means {arms}\n{style.seeds_note(settings.runs)}", wrap=True)
    style.legend_below(figure, columns=2)
    return figure


def draw(runs: StrPath, settings: Bandits, table: StrPath, paths: Iterable[StrPath]) -> None:
    summary = mean_interval(read_table(runs, KIND)[0], ["strategy", "step"], "regret")
    export(summary[["strategy", "step", "mean", "low", "high"]], [table])
    style.save(regret_figure(summary, settings), paths)
