"""The leaderboard, and the learning curves behind it."""

from collections.abc import Iterable
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from particleq.analysis.intervals import mean_interval
from particleq.experiments.leaderboard import report as leaderboard
from particleq.experiments.leaderboard.names import readable
from particleq.experiments.leaderboard.report import Leaderboard
from particleq.plots import style
from particleq.storage import StrPath

FAMILIES = {
    leaderboard.MODEL_BASED: (style.BLUE, "o", style.SOLID),
    leaderboard.MODEL_FREE: (style.GREEN, "s", style.DASHED),
    leaderboard.TUNED: (style.RED, "D", style.DASH_DOT),
    leaderboard.THESIS: (style.BLACK, "^", style.DOTTED),
    leaderboard.OWN: (style.PINK, "P", style.SOLID),
}
_SCALE = "(0 is optimal, 1 is random play)"


def _title(figure: Figure, board: Leaderboard, subject: str) -> None:
    figure.suptitle(
        f"{subject}\nProtocol {board.protocol}, {board.epochs['epoch'].max()} epochs, "
        + style.seeds_note(board.seeds),
        fontsize="medium",
    )


def plot_ranking(ranking: pd.DataFrame, ax: Axes) -> None:
    for name, rows in ranking.groupby("family", sort=False):
        colour, marker, _ = FAMILIES[str(name)]
        ax.hlines(rows.index, rows["low"], rows["high"], color=colour, linewidth=1)
        ax.plot(rows["regret"], rows.index, marker, color=colour, markersize=3.5, label=name)
    ax.set_yticks(ranking.index, ranking["algorithm"].map(readable), fontsize="x-small")
    ax.set(xlabel=f"Mean regret over the domains\n{_SCALE}", ylim=(len(ranking) - 0.5, -0.5))
    ax.set_xlim(left=min(0, ranking["regret"].min()) - 0.01)
    ax.grid(color="0.92", linewidth=0.6)


def plot_grid(grid: pd.DataFrame, ax: Axes) -> None:
    ax.imshow(grid, cmap="Oranges", norm=PowerNorm(0.6, 0, 1.3, clip=True), aspect="auto")
    for row, regrets in enumerate(grid.to_numpy()):
        for column, regret in enumerate(regrets):
            ink = "white" if regret > 0.7 else style.BLACK
            ax.text(column, row, f"{regret:z.2f}", ha="center", va="center", size=6, color=ink)
    ax.set_xticks(range(grid.shape[1]), grid.columns, rotation=40, ha="right", fontsize="small")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def ranking_figure(board: Leaderboard) -> Figure:
    ranking, domains = board.ranking, len(board.titles)
    figure = style.new_figure(2 + 0.16 * len(ranking), style.WIDTH + 0.28 * max(domains - 6, 0))
    overall, grid, time = figure.subplots(1, 3, sharey=True, width_ratios=[7, max(domains, 2), 3])
    plot_grid(board.grid.rename(columns=board.titles), grid)
    plot_ranking(ranking, overall)
    colours = [FAMILIES[name][0] for name in ranking["family"]]
    time.scatter(ranking["cpu_seconds"], ranking.index, s=8, c=colours)
    time.set(xscale="log", xlabel="CPU seconds,\nall domains")
    time.xaxis.set_major_formatter("{x:g}")
    time.xaxis.set_minor_formatter("")
    powers = np.log10(ranking["cpu_seconds"].clip(lower=1e-6))
    time.set_xlim(
        10 ** np.floor(powers.min()), 10 ** max(powers.max() + 0.3, np.ceil(powers.min()))
    )
    time.xaxis.set_major_locator(LogLocator(numticks=5))
    time.tick_params(axis="x", labelsize="small")
    time.grid(color="0.92", linewidth=0.6)
    time.set_axisbelow(True)
    _title(figure, board, f"Online regret in {board.where}")
    style.legend_below(figure, columns=5)
    return figure


def _so_far(epochs: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The mean regret up to each epoch, which ends at the leaderboard's number."""
    seeds = epochs.groupby([*by, "seed", "epoch"], as_index=False)["regret"].mean()
    seeds["regret"] = seeds.groupby([*by, "seed"])["regret"].cumsum() / seeds["epoch"]
    return mean_interval(seeds, [*by, "epoch"], "regret")


def leaders_figure(board: Leaderboard) -> Figure:
    """The best agent of each family, in each domain."""
    leaders = {best: name for name in FAMILIES if (best := board.best(name))}
    curves = _so_far(board.epochs.query("algorithm in @leaders"), ["algorithm", "domain"])
    figure, axes = style.panels(len(board.titles), 3, 1.8, sharex=True, sharey=False)
    for ax, (domain, title) in zip(axes, board.titles.items(), strict=True):
        for algorithm, name in leaders.items():
            rows = curves[(curves["algorithm"] == algorithm) & (curves["domain"] == domain)]
            colour, _, line = FAMILIES[name]
            label = f"{name}: {readable(algorithm)}"
            style.draw_curve(
                ax, rows, "epoch", algorithm, label=label, color=colour, linestyle=line
            )
        ax.set(title=title, xscale="log", xlabel="Epoch")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("")
    figure.supylabel(f"Mean regret so far\n{_SCALE}", fontsize="medium", ma="center")
    _title(figure, board, "The best agent of each family")
    style.legend_below(figure, columns=2)
    return figure


def all_curves_figure(board: Leaderboard) -> Figure:
    """A small panel for each agent, best first, with the winner in each for scale."""
    curves = _so_far(board.epochs, ["algorithm"]).groupby("algorithm")
    winner = board.ranking["algorithm"].iloc[0]
    for_scale = f"{readable(winner)}, for scale"
    figure, axes = style.panels(len(board.ranking), 5, 1, sharex=True, sharey=True)
    entries = board.ranking[["algorithm", "family"]].to_numpy()
    for ax, (algorithm, name) in zip(axes, entries, strict=True):
        best = curves.get_group(winner)
        ax.plot(best["epoch"], best["mean"], color="0.7", linewidth=0.8, label=for_scale)
        line = {"label": name, "color": FAMILIES[name][0], "linestyle": style.SOLID}
        style.draw_curve(ax, curves.get_group(algorithm), "epoch", algorithm, **line)
        ax.set_title(fill(readable(algorithm), 22), fontsize=6, pad=2)
        ax.tick_params(labelsize="x-small")
    figure.supylabel(
        f"Mean regret so far, over the domains\n{_SCALE}", fontsize="medium", ma="center"
    )
    for ax in axes[-5:]:
        ax.set_xlabel("Epoch", fontsize="small")
    _title(figure, board, "Every agent")
    style.legend_below(figure, columns=3)
    return figure


FIGURES = {
    "leaderboard": ranking_figure,
    "unseen": ranking_figure,
    "leaders": leaders_figure,
    "curves": all_curves_figure,
}


def draw(view: str, regrets: StrPath, reduced: Iterable[str], paths: Iterable[StrPath]) -> None:
    """`reduced` are the keys of the config by which the build departs from the full one."""
    figure = FIGURES[view](Leaderboard(regrets))
    if other := [key for key in reduced if key not in ("algorithms", "protocols")]:
        note = f"A reduced or altered run, with other {', '.join(other)}"
        figure.suptitle(f"{figure.get_suptitle()}\n{note}", fontsize="medium")
    style.save(figure, paths)
