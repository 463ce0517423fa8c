"""After Bellemare et al. (2016): the bonuses across games, and Montezuma's Revenge's rooms."""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from particleq.analysis.deep_runs import Curves
from particleq.deep.games import FRAMES_PER_STEP
from particleq.experiments.atari_explorers.scores import (
    best_scores,
    by_game,
    inter_algorithm_scores,
    rooms_entered,
)
from particleq.plots import style
from particleq.storage import StrPath

BONUS_FRAMES, BONUS_GAMES, ROOM_FRAMES = 200_000_000, 49, 50_000_000
"""The sizes of the full experiments."""
STAGES = (0.1, 0.2, 0.4, 1.0)
"""Shares of a run: 5M, 10M, 20M and 50M frames at full scale."""
PYRAMID = [(row, column) for row in range(4) for column in range(-row - 1, row + 2)]
"""Where each room lies, by its number: rows of 3, 5, 7 and 9."""
REDUCED = "Reduced run, not the published result"


def plot_distribution(scaled: pd.DataFrame, ax: Axes) -> None:
    """The share of games in which each agent reaches at least each inter-algorithm score."""
    scores = np.unique([0, 1, *scaled.to_numpy().ravel()])
    dashes = itertools.cycle([style.SOLID, style.DASHED, style.DASH_DOT, style.DOTTED])
    for agent, colour, line in zip(scaled, itertools.cycle(style.COLOURS), dashes):
        shares = [(scaled[agent] >= score).mean() for score in scores]
        ax.step(scores, shares, where="pre", color=colour, linestyle=line, label=agent)
    ax.set(xlabel="Inter-algorithm score: 0 for a game's worst agent, 1 for its best")
    ax.set(ylabel="Share of games with at least that score", xlim=(-0.01, 1), ylim=(-0.02, 1.02))


def distribution_figure(scores: pd.DataFrame) -> Figure:
    table = by_game(scores)
    scaled, frames = inter_algorithm_scores(table), scores["frames"].min()
    figure = style.new_figure(3.8)
    plot_distribution(scaled, figure.subplots())
    reduced = f". {REDUCED}" if frames < BONUS_FRAMES or len(table) < BONUS_GAMES else ""
    figure.suptitle(
        f"The actor-critic with each bonus{reduced}\nFrames per run: {frames:,}. Seeds: "
        f"{scores['seed'].nunique()}. Games: {len(table)}, of which {len(scaled)} rank the agents",
        fontsize="medium",
    )
    style.legend_below(figure, columns=4)
    return figure


def plot_rooms(shares: pd.Series, ax: Axes) -> None:
    """The pyramid, with each room shaded by the share of seeds that entered it."""
    for room, (row, column) in enumerate(PYRAMID):
        share = shares.get(room, 0.0)
        fill = to_rgba(style.SKY, share)
        corner = column - 0.45, row - 0.42
        ax.add_patch(Rectangle(corner, 0.9, 0.84, facecolor=fill, edgecolor=style.GREY, lw=0.5))
        colour = style.BLACK if share else style.GREY
        ax.text(column, row, str(room), ha="center", va="center", size="x-small", color=colour)
    ax.set(xlim=(-4.5, 4.5), ylim=(3.5, -0.5), xticks=[], yticks=[], frame_on=False)


def rooms_figure(runs: pd.DataFrame, entered: pd.DataFrame) -> Figure:
    agents, seeds, frames = runs["agent"].unique(), runs["seed"].nunique(), runs["frames"].min()
    figure = style.new_figure(5.2)
    axes = figure.subplots(len(STAGES), len(agents), squeeze=False)
    for row, stage in zip(axes, STAGES, strict=True):
        so_far = entered[entered["step"] * FRAMES_PER_STEP <= stage * frames]
        for ax, agent in zip(row, agents, strict=True):
            plot_rooms(so_far.loc[so_far["agent"] == agent, "room"].value_counts() / seeds, ax)
        row[0].set_ylabel(f"{stage * frames:,.0f}\nframes")
    for ax, agent in zip(axes[0], agents, strict=True):
        ax.set_title(agent)
    figure.suptitle(
        f"Montezuma's Revenge{f'. {REDUCED}' if frames < ROOM_FRAMES else ''}\n"
        f"Rooms entered in the training games finished so far, shaded by the share of seeds "
        f"({seeds} in all)",
        fontsize="medium",
    )
    return figure


def draw_distribution(curves: Curves, paths: Iterable[StrPath]) -> None:
    style.save(distribution_figure(best_scores(curves)), paths)


def draw_rooms(curves: Curves, paths: Iterable[StrPath]) -> None:
    style.save(rooms_figure(*rooms_entered(curves)), paths)
