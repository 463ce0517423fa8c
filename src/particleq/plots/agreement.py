"""Our curves against the authors': the differences, and the curves one over the other."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from particleq.plots.style import BLACK, BLUE, GREY, ORANGE, RED, look, new_figure, panels

_VERDICTS = {"equivalent": BLUE, "undecided": ORANGE, "different": BLACK}
_MARKERS = {"online": "o", "offline": "s"}
_PHASES = {"online": BLUE, "offline": RED}
_MARGIN = "#e4e4e4"


def differences_figure(
    curves: pd.DataFrame, margin: float, domains: Mapping[str, str], title: str
) -> Figure:
    """Each row's `difference` and its interval, in a panel for its domain."""
    if curves.empty:
        figure = new_figure(1)
        figure.text(0.5, 0.5, "No curve of this build is one of the authors'.", ha="center")
        return figure
    algorithms = list(curves["algorithm"].unique())
    by_domain = curves.groupby("domain", sort=False)
    figure, axes = panels(len(by_domain), 3, 0.5 + 0.19 * len(algorithms), sharey=True)
    for ax, (domain, rows) in zip(axes, by_domain, strict=True):
        ax.axvspan(-margin, margin, color=_MARGIN, linewidth=0, zorder=0)
        ax.axvline(0, color=GREY, linewidth=0.6, zorder=1)
        for phase, own in rows.groupby("phase"):
            y = own["algorithm"].map(algorithms.index) + (0.19 if phase == "offline" else -0.19)
            colours = list(own["verdict"].map(_VERDICTS))
            ax.hlines(y, own["low"], own["high"], colors=colours, linewidth=1)
            faces = colours if phase == "online" else "white"
            ax.scatter(
                own["difference"], y, 9, faces, marker=_MARKERS[phase], edgecolors=colours, zorder=3
            )
        reach = 1.05 * max(3 * margin, rows[["low", "high"]].abs().max().max())
        ax.set(title=domains[domain], xlim=(-reach, reach), ylim=(len(algorithms) - 0.4, -0.6))
        ax.set_yticks(range(len(algorithms)), [look(name).label for name in algorithms], size=7)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], symmetric=True))
    counts = curves["verdict"].value_counts()
    key = [
        *(Line2D([], [], color=c, label=f"{v}: {counts.get(v, 0)}") for v, c in _VERDICTS.items()),
        Line2D([], [], color=GREY, marker="o", linestyle="", label="online"),
        Line2D([], [], color=GREY, marker="s", linestyle="", fillstyle="none", label="offline"),
        Patch(color=_MARGIN, label=f"margin, ±{margin:g}"),
    ]
    figure.legend(
        handles=key,
        loc="outside lower center",
        ncols=6,
        handlelength=1.5,
        columnspacing=1.2,
        title="Ours less the authors', as a share of the way from random play to the best policy",
    )
    figure.suptitle(title, fontsize="medium")
    return figure


def overlay_figure(blocks: pd.DataFrame, title: str) -> Figure:
    """A panel for each algorithm of one domain, with a point for each block of epochs.

    `blocks` has the `mean` and half the width of its interval, `margin`, of ours and `authors_`.
    """
    by_algorithm = blocks.groupby("algorithm", sort=False)
    figure, axes = panels(len(by_algorithm), 4, 1.45, sharex=True, sharey=True)
    for ax, (algorithm, rows) in zip(axes, by_algorithm, strict=True):
        for phase, own in rows.groupby("phase", sort=False):
            x, colour = (own["first_epoch"] + own["last_epoch"]) / 2, _PHASES[phase]
            ax.plot(x, own["mean"], color=colour, linewidth=1, label=f"Ours, {phase}")
            band = own["mean"] - own["margin"], own["mean"] + own["margin"]
            ax.fill_between(x, *band, color=colour, alpha=0.2, linewidth=0)
            ax.errorbar(
                x * (1.025 if phase == "offline" else 0.975),
                own["authors_mean"],
                own["authors_margin"],
                fmt=_MARKERS[phase],
                color=colour,
                markersize=2.5,
                markerfacecolor="white",
                markeredgewidth=0.6,
                elinewidth=0.5,
                label=f"Authors', {phase}",
            )
        ax.set_xscale("log")
        ax.set_xticks([1, 10, 100], ["1", "10", "100"])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_formatter(lambda value, _: f"{value:,g}".replace("-", "−"))
        ax.tick_params(labelsize=6.5, length=2.5, pad=1.5)
        ax.set_title(look(algorithm).label, fontsize=7)
    figure.supylabel("Mean episode return (0 where no episode finished)", fontsize="medium")
    figure.legend(
        *axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=4,
        title="Epoch (logarithmic). The authors' runs are by Likmeta, Metelli and Restelli",
    )
    figure.suptitle(title, fontsize="medium")
    return figure
