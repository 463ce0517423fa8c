"""Algorithms compared across domains and across the values of a setting."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from particleq.plots.style import GREY, draw_curve, legend_below, look, new_figure, panels

NORMALISED = "Normalised online reward (0: random play, 1: best policy)"
_OFFLINE_SETTING = "offline_policy"


def plot_intervals(table: pd.DataFrame, ax: Axes, value: str) -> None:
    """A dot and its interval (`low`, `high`) for each row's `algorithm`, from the top down."""
    looks = [look(algorithm) for algorithm in table["algorithm"]]
    colours, rows = [each.colour for each in looks], np.arange(len(table))
    ax.hlines(rows, table["low"], table["high"], colors=colours, linewidth=4, alpha=0.4)
    ax.scatter(table[value], rows, color=colours, s=14, zorder=3)
    ax.set(yticks=rows, yticklabels=[each.label for each in looks], ylim=(len(table) - 0.5, -0.5))
    ax.grid(axis="x", color="#eeeeee")


def aggregate_figure(iqm: pd.DataFrame, note: str) -> Figure:
    """The interquartile mean under each protocol."""
    protocols = iqm.groupby("protocol", sort=False)
    figure = new_figure(1.4 + 0.2 * iqm["algorithm"].nunique())
    axes = figure.subplots(1, max(len(protocols), 1), sharex=True, sharey=True, squeeze=False)[0]
    for ax, (protocol, rows) in zip(axes, protocols, strict=False):
        plot_intervals(rows, ax, "iqm")
        ax.set_title(f"Protocol {protocol}")
    figure.supxlabel(NORMALISED, fontsize="medium")
    figure.suptitle(
        f"Interquartile mean with 95% stratified bootstrap interval\n{note}", fontsize="medium"
    )
    return figure


def _panel_for_each(
    names: list[str], row_height: float, **shared: Any
) -> tuple[Figure, dict[str, Axes]]:
    figure, axes = panels(len(names), 3, row_height, **shared)
    for ax, name in zip(axes, names, strict=False):
        ax.set_title(name)
    return figure, dict(zip(names, axes, strict=False))


def telling_phase(summary: pd.DataFrame) -> pd.DataFrame:
    """The online rows, but the offline ones for the setting that acts there."""
    return summary[(summary["phase"] == "offline") == (summary["setting"] == _OFFLINE_SETTING)]


def sweep_figure(summary: pd.DataFrame, setting: str, title: str) -> Figure:
    """`summary` has an interval for each `panel`, `algorithm`, `phase` and `value`."""
    summary = telling_phase(summary)
    figure, axes = _panel_for_each(list(summary["panel"].unique()), 1.9)
    for panel, rows in summary.groupby("panel", sort=False):
        ax, numeric = (
            axes[panel],
            pd.api.types.is_any_real_numeric_dtype(rows["value"].infer_objects()),
        )
        rows = (
            rows.infer_objects().sort_values("value", kind="stable")
            if numeric
            else rows.astype({"value": str})
        )
        for algorithm, curve in rows.groupby("algorithm", sort=False):
            draw_curve(ax, curve, "value", algorithm, marker="o", markersize=2.5)
        if (
            numeric
            and (values := rows["value"].unique()).min() > 0
            and values.max() > 10 * values.min()
        ):
            ax.set_xscale("log")
            ax.set_xticks(values, [f"{value:g}" for value in values])
            ax.xaxis.set_minor_locator(NullLocator())
        ax.set_xlabel(setting)
    label = NORMALISED.replace("online", summary["phase"].iloc[0]).replace(" (", "\n(")
    figure.supylabel(label, fontsize="medium", multialignment="center")
    figure.suptitle(title, fontsize="medium")
    legend_below(figure, 4)
    return figure


def differences_figure(effects: pd.DataFrame, title: str) -> Figure:
    """`effects` has an interval for each `panel`, `algorithm` and `setting` switched alone."""
    effects = telling_phase(effects)
    effects = effects.replace(
        {"setting": {_OFFLINE_SETTING: f"{_OFFLINE_SETTING}\n(offline reward)"}}
    )
    settings = list(effects["setting"].unique())
    algorithms = list(effects["algorithm"].unique())
    figure, axes = _panel_for_each(list(effects["panel"].unique()), 3.3, sharey=True)
    for (panel, algorithm), rows in effects.groupby(["panel", "algorithm"], sort=False):
        label, colour, _ = look(algorithm)
        place = algorithms.index(algorithm)
        y = rows["setting"].map(settings.index) + 0.8 * ((place + 0.5) / len(algorithms) - 0.5)
        axes[panel].hlines(y, rows["low"], rows["high"], color=colour, linewidth=0.8)
        axes[panel].plot(
            rows["mean"], y, "osD^v<>P"[place % 8], color=colour, markersize=2.5, label=label
        )
    for ax in axes.values():
        ax.axvline(0, color=GREY, linewidth=0.6, zorder=0)
        for row in range(0, len(settings), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", linewidth=0, zorder=-1)
        ax.set(yticks=range(len(settings)), yticklabels=settings, ylim=(len(settings) - 0.5, -0.5))
        ax.set_xlabel("Change in normalised\nonline reward")
    figure.suptitle(title, fontsize="medium")
    legend_below(figure, 4)
    return figure
