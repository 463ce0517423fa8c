"""One look for every figure, and one colour and line style for each algorithm."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from particleq.storage import StrPath, atomic

# Okabe and Ito's colour-blind-safe palette, with Tol's wine in place of its faint yellow.
BLUE, SKY, GREEN, ORANGE = "#0072B2", "#56B4E9", "#009E73", "#E69F00"
RED, PINK, WINE, BLACK, GREY = "#D55E00", "#CC79A7", "#882255", "#000000", "#777777"
COLOURS = (BLUE, RED, GREEN, ORANGE, PINK, SKY, WINE, BLACK)
SOLID, DASHED, DOTTED, DASH_DOT = "-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5))
WIDTH = 7.2  # inches: a page's text width
_REDUCED = "reduced"

RC: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper"),
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.use_mathtext": False,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "text.parse_math": False,  # users' names stay text
    "pdf.fonttype": 42,
}


class Look(NamedTuple):
    label: str
    colour: str
    line: Any


LOOKS = {
    "ql_egreedy": Look("Q-learning, ε-greedy", BLACK, DOTTED),
    "ql_boltzmann": Look("Q-learning, Boltzmann", WINE, DOTTED),
    "bql_boot": Look("BQL, bootstrapped", GREEN, DASH_DOT),
    "bql_weighted": Look("BQL, weighted", PINK, DASH_DOT),
    "pql_w_w": Look("PQL_W_W", BLUE, SOLID),
    "pql_w_m": Look("PQL_W_M", SKY, DASHED),
    "pql_v_w": Look("PQL_V_W", ORANGE, DASHED),
    "pql_v_m": Look("PQL_V_M", RED, SOLID),
    "pql_ucb": Look("PQL_UCB", WINE, SOLID),
    "ql_optimistic": Look("Q-learning, optimistic", GREY, DASHED),
    "mbie_eb": Look("MBIE-EB", PINK, SOLID),
    "psrl": Look("PSRL", BLACK, SOLID),
    "dqn": Look("DQN", BLACK, DOTTED),
    "double_dqn": Look("Double DQN", WINE, DOTTED),
    "boot_dqn": Look("Boot_DQN", GREEN, DASH_DOT),
    "p_dqn_w_w": Look("P_DQN_W_W", BLUE, SOLID),
    "p_dqn_w_m": Look("P_DQN_W_M", SKY, DASHED),
    "p_dqn_plus": Look("P_DQN+", PINK, SOLID),
    "p_dqn_v_w": Look("P_DQN_V_W", ORANGE, DASHED),
    "p_dqn_v_m": Look("P_DQN_V_M", RED, SOLID),
}


def look(algorithm: str) -> Look:
    """A double agent looks like its single twin; a user's agent gets a look from its name."""
    if algorithm in LOOKS:
        return LOOKS[algorithm]
    if twin := LOOKS.get(algorithm.removeprefix("double_")):
        return twin._replace(label=f"Double {twin.label}")
    code = zlib.crc32(algorithm.encode())
    return Look(algorithm, COLOURS[code % 8], (0, (7 + code // 8 % 3, 1, 1, 1, 1, 1)))


def new_figure(height: float, width: float = WIDTH) -> Figure:
    """A figure in the project's style, unknown to pyplot."""
    mpl.rcParams.update(RC)
    return Figure(figsize=(width, height), layout="constrained")


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in rows of `height` inches. `shared` is `sharex` or `sharey`."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = new_figure(1.4 + height * rows)
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for ax in axes[count:]:
        ax.remove()
    for ax in axes[count - columns : count]:
        ax.tick_params(labelbottom=True)
    return figure, axes[:count]


def draw_curve(ax: Axes, summary: pd.DataFrame, x: str, algorithm: str, **line: Any) -> None:
    """One algorithm's rows of `mean_interval`: the mean, and its band where there is one."""
    label, colour, dashes = look(algorithm)
    line = {"label": label, "color": colour, "linestyle": dashes, "linewidth": 1.2} | line
    ax.plot(summary[x], summary["mean"], **line)
    ax.fill_between(
        summary[x], summary["low"], summary["high"], color=line["color"], alpha=0.15, linewidth=0
    )


def legend_below(figure: Figure, columns: int = 3) -> None:
    """One legend for all panels, clear of the data."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    figure.legend(entries.values(), list(entries), loc="outside lower center", ncols=columns)


def seeds_note(seeds: int) -> str:
    return "1 seed, no interval" if seeds == 1 else f"mean of {seeds} seeds with 95% interval"


@contextmanager
def _untitled(figure: Figure) -> Iterator[Bbox | None]:
    """Hide the title of a figure that is laid out, and give the part of the page below it."""
    title = figure.get_suptitle()
    if not title or _REDUCED in title.lower():
        yield None
        return
    text = next(text for text in figure.texts if text.get_text() == title)
    foot = text.get_window_extent(RendererAgg(1, 1, figure.dpi)).y0 / figure.dpi
    below = Bbox.from_bounds(0, 0, figure.get_figwidth(), foot)
    text.set_visible(False)
    try:
        yield below
    finally:
        text.set_visible(True)


def save(figure: Figure, paths: Iterable[StrPath]) -> None:
    """Write `figure` in the format of each path's suffix, the same bytes for the same figure.

    A PDF is for a paper, which has its own caption, so the title goes to the file's metadata.
    Only a title that warns of a reduced run stays on the page.
    """
    for index, path in enumerate(map(Path, paths)):
        with atomic(path) as scratch:
            if path.suffix == ".pdf":
                if index == 0:
                    figure.draw_without_rendering()
                    figure.set_layout_engine("none")
                about = {"CreationDate": None, "Title": figure.get_suptitle().replace("\n", "; ")}
                with _untitled(figure) as page:
                    figure.savefig(scratch, format="pdf", dpi=150, metadata=about, bbox_inches=page)
            else:
                figure.savefig(
                    scratch, format=path.suffix[1:], dpi=150, metadata={"Software": None}
                )
        figure.set_layout_engine("none")  # laid out once is enough
