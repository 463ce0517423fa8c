"""Figures 5.23 and 5.25: evaluation scores in an Atari game, or in a Gymnasium task."""

import itertools
import math
import textwrap
from collections.abc import Iterable
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from particleq.analysis.atari import (
    MILLION,
    SCHEDULE_SETTINGS,
    Experiment,
    format_length,
    format_seed_count,
    get_size_label,
    load_experiment,
    select_longest_variants,
    summarise,
)
from particleq.analysis.atari_published import prediction_intervals, published_breakout
from particleq.deep.games import FRAMES_PER_STEP, family_of, is_atari
from particleq.errors import UserError
from particleq.plots import style
from particleq.storage import StrPath
from particleq.variants import variant_name

TITLES = {"montezuma_revenge": "Montezuma's Revenge"}
FEWEST_FOR_A_BAND = 3
"""The interval of two seeds is 13 times as wide as their distance, so each is drawn instead."""
ZOOM_RATIO = 5
"""A Breakout curve that is this many times shorter than the longest gets a panel at its scale."""
DEFAULT_ZOOM_STEP = 5 * MILLION // FRAMES_PER_STEP
_SIZE_TITLES = {
    "full": "The thesis's experiment in full",
    "partial": "A partial run is not the thesis's result",
    "reduced": "Reduced run, not the thesis's result",
    "": "",
}


def _assign_colors(runs: pd.DataFrame) -> dict[tuple[str, str], Any]:
    """Return the color of each algorithm and variant.

    A sweep is colored by variant. Runs with the thesis's settings keep their algorithm's color,
    which the authors' curves have too, in the variant with the fewest overrides.
    """
    curves = list(dict.fromkeys(zip(runs["algorithm"], runs["variant"], strict=True)))
    variants = list(runs["variant"].unique())
    if len(variants) > 1 and not runs["thesis_settings"].all():
        few = len(variants) <= len(style.COLOURS)
        palette = style.COLOURS if few else sns.color_palette("viridis", len(variants))
        return {curve: palette[variants.index(curve[1])] for curve in curves}
    unused = itertools.cycle([style.RED, style.ORANGE, style.PINK, style.WINE, style.BLACK])
    by_override_count = runs.sort_values("overrides", key=lambda rows: rows.map(len), kind="stable")
    main_variants = by_override_count.groupby("algorithm")["variant"].first()
    return {
        (name, variant): style.look(name).colour if variant == main_variants[name] else next(unused)
        for name, variant in curves
    }


def _format_label(runs: pd.DataFrame) -> str:
    """Format the legend entry of the seeds of one algorithm and variant."""
    first = runs.iloc[0]
    game = first["game"]
    longest = runs[runs["last_step"] == runs["last_step"].max()]
    length, size = format_length(game, longest["last_step"].max()), get_size_label(longest)
    parts = [length + f" ({size})" * (size in ("partial", "reduced"))]
    parts.append(format_seed_count(len(longest)))
    if shorter_count := len(runs) - len(longest):
        parts[-1] += f" and {shorter_count} shorter"
    settings = {"num_envs": first["num_envs"]} if is_atari(game) else {}
    if first["thesis_settings"]:
        settings |= {k: v for k, v in first["overrides"].items() if k not in SCHEDULE_SETTINGS}
    parts += filter(None, dict.fromkeys(f"{variant_name(settings)},{first['variant']}".split(",")))
    return f"{style.look(first['algorithm']).label}: {', '.join(parts)}"


def plot_scores(experiment: Experiment, ax: Axes, max_step: int | None = None) -> None:
    """Draw each algorithm and variant of one game.

    A curve is the mean of the seeds that have the greatest length, so it is over the same seeds
    at every point. Shorter seeds are drawn as thin lines.

    Args:
        experiment: Runs of one game, with at least one evaluation.
        ax: The axes to draw on.
        max_step: Draw only the evaluations up to this step. By default all.
    """
    curves, runs = experiment
    if max_step is not None:
        curves = curves[curves["step"] <= max_step]
    family, colors = family_of(runs["game"].iloc[0]), _assign_colors(runs)
    length = curves["step"].max() * family.frames_per_step
    unit, size = ("millions", MILLION) if length >= MILLION else ("thousands", 1000)
    curves = curves.assign(x=curves["step"] * family.frames_per_step / size)
    for (algorithm, variant), rows in curves.groupby(["algorithm", "variant"], sort=False):
        seeds = runs[(runs["algorithm"] == algorithm) & (runs["variant"] == variant)]
        longest = set(seeds.loc[seeds["last_step"] == seeds["last_step"].max(), "seed"])
        color = colors[str(algorithm), str(variant)]
        summary = summarise(rows[rows["seed"].isin(longest)]).sort_values("step")
        summary["x"] = summary["step"] * family.frames_per_step / size
        summary.loc[summary["runs"] < FEWEST_FOR_A_BAND, ["low", "high"]] = math.nan
        style.draw_curve(ax, summary, "x", str(algorithm), label=_format_label(seeds), color=color)
        for seed, run in rows.groupby("seed"):
            if seed not in longest or 1 < len(longest) < FEWEST_FOR_A_BAND:
                ax.plot(run["x"], run["score"], color=color, linewidth=0.5, alpha=0.5)
    ax.set(xlabel=f"Training {family.unit} ({unit})", ylabel="Evaluation score")
    ax.set_xlim(left=0)


def overlay_authors(ax: Axes, frames: int) -> None:
    """Their means up to `frames`, and the range in which one more run of theirs would lie."""
    theirs, expected = (
        table[table["frames"] <= frames] for table in (published_breakout(), prediction_intervals())
    )
    x, low, high = expected["frames"] / MILLION, expected["low"], expected["high"]
    shade: dict[str, Any] = {"color": style.GREY, "alpha": 0.25, "linewidth": 0, "zorder": 0}
    shade["label"] = f"Authors: 95% prediction interval ({expected['runs'].max()} runs)"
    if len(expected) > 10:
        ax.fill_between(x, low, high, **shade)
    else:  # a band between so few points would show values that they never measured
        ax.bar(x, high - low, 0.04 * frames / MILLION, low, **shade)
    dot: dict[str, Any] = {"marker": "o", "linestyle": "", "markersize": 3.5, "fillstyle": "none"}
    for algorithm, rows in theirs.groupby("algorithm"):
        colour = style.look(str(algorithm)).colour
        ax.plot(rows["million_frames"], rows["mean"], color=colour, **dot)
    ax.plot([], [], color=style.BLACK, label="Authors: each agent's mean", **dot)
    ax.set_xlim(0, 1.04 * frames / MILLION)


def plot_authors(ax: Axes) -> None:
    theirs = published_breakout()
    for algorithm, rows in theirs.groupby("algorithm"):
        style.draw_curve(ax, rows, "million_frames", str(algorithm))
    ax.set(xlabel="Training frames (millions)", ylabel="Evaluation score", xlim=(0, None))
    ax.set_title(
        "The authors' published result\nLikmeta, Metelli and Restelli; 1 emulator\n"
        + style.seeds_note(theirs["runs"].max()),
        fontsize="small",
    )
    ax.legend(loc="upper left", fontsize="x-small")


def _format_title(experiment: Experiment, width: int) -> str:
    """Format the title of our panel, in lines of at most `width` characters."""
    runs = experiment.runs
    lengths = runs.groupby(["algorithm", "variant"])["last_step"]
    is_longest = runs["last_step"] == lengths.transform("max")
    seed_counts = runs[is_longest].groupby(["algorithm", "variant"]).size()
    notes = []
    if seed_counts.max() >= FEWEST_FOR_A_BAND:
        notes.append("bands: 95% interval of the mean")
    if seed_counts.between(2, FEWEST_FOR_A_BAND - 1).any() or not is_longest.all():
        notes.append("thin lines: single seeds")
    if not runs["finished"].all():
        notes.append(f"{(~runs['finished']).sum()} unfinished")
    lines = [_SIZE_TITLES[get_size_label(runs)], experiment.making, "; ".join(notes)]
    if is_atari(runs["game"].iloc[0]):
        lines.append("num_envs counts the training emulators; the authors had 1")
    return "\n".join(textwrap.fill(line, width) for line in lines if line)


def _get_zoom_step(runs: pd.DataFrame) -> int | None:
    """Return the end of the panel that enlarges the start of the curves, or None for no panel."""
    steps = runs.groupby(["algorithm", "variant"])["last_step"].max()
    short = steps[steps.between(MILLION / FRAMES_PER_STEP, steps.max() / ZOOM_RATIO)]
    if len(short):
        return int(short.max())
    return DEFAULT_ZOOM_STEP if steps.max() >= ZOOM_RATIO * DEFAULT_ZOOM_STEP else None


def scores_figure(experiment: Experiment) -> Figure:
    """Draw the curves of one game, with each one's length, seeds and `num_envs` in the legend.

    For Breakout, the authors' curves are on the same axes and beside them.

    Args:
        experiment: Runs of one game, finished or not.

    Returns:
        The figure.

    Raises:
        UserError: The runs are of several games.
    """
    game, *others = experiment.runs["game"].unique()
    if others:
        raise UserError(f"A figure shows one game. Choose it with .of_game({game!r}).")
    curves, runs = experiment
    # The legend has one column, so the figure grows with it.
    legend_height = 0.18 * len(runs.groupby(["algorithm", "variant"]))
    zoom_step = _get_zoom_step(runs) if game == "breakout" else None
    if zoom_step:
        figure = style.new_figure(6.3 + legend_height)
        axes = figure.subplot_mosaic([["ours", "ours"], ["zoom", "authors"]], height_ratios=[5, 4])
    elif game == "breakout":
        figure = style.new_figure(3.9 + legend_height)
        axes = figure.subplot_mosaic([["ours", "authors"]], width_ratios=[3, 2])
    else:
        figure = style.new_figure(3.6 + legend_height)
        axes = figure.subplot_mosaic([["ours"]])
    ours = axes["ours"]
    ours.set_title(_format_title(experiment, 68 if len(axes) == 2 else 110), fontsize="small")
    if curves.empty:
        ours.text(0.5, 0.5, "No evaluation", ha="center", transform=ours.transAxes)
    else:
        plot_scores(experiment, ours)
    if not math.isnan(random := experiment.random_score):
        ours.axhline(random, color=style.GREY, linewidth=0.8, label="Random play")
    if "authors" in axes:
        plot_authors(axes["authors"])
        if len(curves) and (frames := curves["frames"].max()) >= MILLION:
            overlay_authors(ours, frames)
    if zoom_step:
        plot_scores(experiment, axes["zoom"], zoom_step)
        overlay_authors(axes["zoom"], zoom_step * FRAMES_PER_STEP)
        axes["zoom"].set_title(f"The first {format_length(game, zoom_step)}", fontsize="small")
    if (curves["score"] >= 0).all():  # an interval can reach far below any score
        for ax in figure.axes:
            top = max(ax.get_ylim()[1], 1)
            ax.set_ylim(-0.02 * top, top)
    figure.suptitle(TITLES.get(game, game.replace("_", " ").title()) if is_atari(game) else game)
    figure.legend(*ours.get_legend_handles_labels(), loc="outside lower center")
    return figure


def draw_scores(curves: list[str], paths: Iterable[StrPath]) -> None:
    style.save(scores_figure(load_experiment(curves)), paths)


def draw_longest_runs(score_files: list[str], paths: Iterable[StrPath]) -> None:
    """Draw one game from the variant of each algorithm that has the longest run.

    Args:
        score_files: The `scores.parquet` of each run.
        paths: The files to write, each in the format of its suffix.

    Raises:
        UserError: A file is corrupt, or the runs are of several games.
    """
    draw_scores(list(select_longest_variants(load_experiment(score_files).runs)["path"]), paths)
