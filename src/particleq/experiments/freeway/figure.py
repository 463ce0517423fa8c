"""Pseudo-counts of the start and of the crossing in Freeway, above the true counts."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from particleq import storage
from particleq.experiments.freeway.counts import KIND
from particleq.plots import style
from particleq.storage import StrPath

PUBLISHED_FRAMES = 250_000
EVENTS = {"start": ("At the start", style.BLUE), "crossing": ("Crossing", style.RED)}


def summarise(counts: pd.DataFrame, every: int) -> pd.DataFrame:
    """Quartiles of the pseudo-counts, and the `visits` so far, at every `every` frames."""
    binned = counts.assign(frame=-(-counts["frame"] // every) * every)
    groups = binned.groupby(["event", "seen", "frame"])["pseudo_count"]
    # Not interpolated, since a frame from which the model gains nothing counts as infinite.
    quartiles = groups.quantile([0.25, 0.5, 0.75], interpolation="nearest").unstack()
    quartiles.columns = ["low", "median", "high"]
    visits = binned.groupby(["event", "frame"])["seen"].sum().groupby("event").cumsum()
    return quartiles.reset_index().join(visits.rename("visits"), on=["event", "frame"])


def plot_event(summary: pd.DataFrame, event: str, counts: Axes, visits: Axes) -> None:
    name, colour = EVENTS[event]
    rows = summary[summary["event"] == event].assign(frame=summary["frame"] / 1000)
    seen, probed = rows[rows["seen"]], rows[~rows["seen"]]
    counts.plot(seen["frame"], seen["median"], color=colour, label=f"{name}, as seen")
    counts.fill_between(seen["frame"], seen["low"], seen["high"], color=colour, alpha=0.15, lw=0)
    dotted: dict[str, Any] = {"ls": style.DOTTED, "lw": 0.9, "label": f"{name}, fixed probe frames"}
    counts.plot(probed["frame"], probed["median"], color=colour, **dotted)
    visits.plot(probed["frame"], probed["visits"], color=colour)


def freeway_figure(counts: pd.DataFrame, settings: dict[str, int]) -> Figure:
    wait, up, every = settings["wait_frames"], settings["up_frames"], settings["probe_every"]
    summary = summarise(counts, every)
    figure = style.new_figure(4.8)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2.5, 1])
    for event in EVENTS:
        plot_event(summary, event, top, bottom)
    for ax in (top, bottom):
        ax.axvspan(wait / 1000, (wait + up) / 1000, color=style.GREY, alpha=0.1, linewidth=0)
    for middle, phase in [(wait / 2, "Waiting"), (wait + up / 2, "Holding UP")]:
        top.text(middle / 1000, 0.94, phase, transform=top.get_xaxis_transform(), ha="center")
    top.set(ylabel="Pseudo-count of a frame", ylim=(None, 1.08 * top.get_ylim()[1]))
    bottom.set_yscale("symlog", linthresh=10)
    bottom.yaxis.set_major_formatter("{x:,.0f}")
    bottom.set(xlabel="Frames (thousands)", ylabel="Steps so far")
    bottom.set(xlim=(0, (wait + up) / 1000), ylim=(-1, None))
    reduced = " (reduced run)" if min(wait, up) < PUBLISHED_FRAMES else ""
    figure.suptitle(
        f"Freeway: pseudo-counts from the CTS model{reduced}\n"
        f"Median and quartiles of each {every:,} frames, and median of the probes; 1 seed",
        fontsize="medium",
    )
    style.legend_below(figure, columns=2)
    return figure


def draw(counts: StrPath, paths: Iterable[StrPath]) -> None:
    table, about = storage.read_table(counts, KIND)
    style.save(freeway_figure(table, about["settings"]), paths)
