"""The learning curves of a comparison."""

import io
from collections.abc import Iterable, Mapping
from itertools import cycle, product
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from particleq.analysis.intervals import mean_interval
from particleq.plots import style

_PHASES = {"online": "Online (while learning)", "offline": "Offline (evaluation)"}
_LINES = style.SOLID, style.DASHED, style.DOTTED, style.DASH_DOT


def _looks(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The usual look of each agent that has one, and one that no other has for the rest."""
    usual = {name: style.LOOKS.get(name) for name in names}
    taken = {look.colour for look in usual.values() if look}
    colours = sorted(style.COLOURS, key=taken.__contains__)
    used = {(look.line, look.colour) for look in usual.values() if look}
    spare = cycle(pair for pair in product(_LINES, colours) if pair not in used)
    pairs = {
        name: (look.line, look.colour) if look else next(spare) for name, look in usual.items()
    }
    return {
        name: {"label": name, "linestyle": line, "color": colour}
        for name, (line, colour) in pairs.items()
    }


def curves_figure(curves: Mapping[str, pd.DataFrame], value: str) -> Figure:
    """`curves` has the rows of each phase."""
    everything = pd.concat(curves.values())
    domains, looks = everything["domain"].unique(), _looks(everything["algorithm"].unique())
    time, seeds = "step" if "step" in everything else "epoch", everything["seed"].nunique()
    figure = style.new_figure(1.1 + 2 * len(domains) + 0.06 * len(looks))
    axes = figure.subplots(len(domains), len(curves), sharey="row", squeeze=False)
    for column, (phase, rows) in zip(axes.T, curves.items(), strict=True):
        summary = mean_interval(rows, ["domain", "algorithm", time], value).sort_values(time)
        summary = summary[summary["runs"] == seeds]  # or those that stop early would bend the mean
        for ax, domain in zip(column, domains, strict=True):
            for name, look in looks.items():
                curve = summary[(summary["domain"] == domain) & (summary["algorithm"] == name)]
                style.draw_curve(ax, curve, time, name, marker="o" * (len(curve) == 1), **look)
            ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        column[0].set_title(_PHASES[phase])
        column[-1].set_xlabel("Training step" if time == "step" else "Epoch")
    for ax, domain in zip(axes[:, 0], domains, strict=True):
        ax.set_ylabel(domain)
    title = value.replace("_", " ").capitalize()
    figure.suptitle(f"{title}: {style.seeds_note(seeds)}", fontsize="medium")
    style.legend_below(figure, columns=3 if max(map(len, looks)) < 28 else 2)

    def as_png() -> bytes:
        figure.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()

    vars(figure)["_repr_png_"] = as_png  # so that a notebook shows it without pyplot
    return figure
