"""The thesis's explanatory figures that are boxes and arrows: 2.1 and 3.2."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from particleq.plots.style import BLACK, GREEN, ORANGE, SKY, new_figure

Point = tuple[float, float]


def _canvas(width: float, height: float, title: str) -> tuple[Figure, Axes]:
    figure = new_figure(height * 0.6 + 0.3, width * 0.6)
    ax = figure.subplots()
    ax.set(xlim=(0, width), ylim=(0, height), aspect="equal", title=title)
    ax.set_axis_off()
    return figure, ax


def _box(ax: Axes, centre: Point, size: Point, text: str, colour: str) -> None:
    corner = centre[0] - size[0] / 2, centre[1] - size[1] / 2
    shape = "round,pad=0,rounding_size=0.12"
    ax.add_patch(FancyBboxPatch(corner, *size, shape, facecolor=(colour, 0.4), edgecolor=BLACK))
    ax.text(*centre, text, ha="center", va="center")


def _arrow(ax: Axes, *points: Point) -> None:
    ax.plot(*zip(*points[:-1], strict=True), color=BLACK, linewidth=1)
    style = {"arrowstyle": "-|>", "color": BLACK, "shrinkA": 0, "shrinkB": 0, "linewidth": 1}
    ax.annotate("", points[-1], points[-2], arrowprops=style)


def interaction() -> Figure:
    figure, ax = _canvas(9, 4, "The agent and its environment")
    _box(ax, (4.5, 3.2), (2.6, 1), "Agent", SKY)
    _box(ax, (4.5, 0.8), (2.6, 1), "Environment", GREEN)
    _arrow(ax, (5.8, 3.2), (7.2, 3.2), (7.2, 0.8), (5.8, 0.8))
    _arrow(ax, (3.2, 1), (2.2, 1), (2.2, 3), (3.2, 3))
    _arrow(ax, (3.2, 0.6), (1.6, 0.6), (1.6, 3.4), (3.2, 3.4))
    ax.text(7.35, 2, "action a", va="center")
    ax.text(2.35, 2, "reward r", va="center")
    ax.text(1.45, 2, "next\nstate s′", va="center", ha="right")
    return figure


def bootstrapped_network() -> Figure:
    figure, ax = _canvas(11, 4.4, "Bootstrapped DQN: one shared trunk and K heads")
    _box(ax, (1, 2.2), (1.8, 1.3), "4 frames\n84 × 84", ORANGE)
    _box(ax, (3.9, 2.2), (2.4, 1.3), "Shared\nconvolutions", GREEN)
    _arrow(ax, (1.9, 2.2), (2.7, 2.2))
    for y, head in ((3.8, "1"), (2.6, "2"), (0.6, "K")):
        _box(ax, (7.4, y), (1.8, 0.8), f"Head {head}", SKY)
        _arrow(ax, (5.1, 2.2), (6.5, y))
        _arrow(ax, (8.3, y), (9, y))
        ax.text(9.1, y, f"Q(s, ·; {head})", va="center")
    ax.text(7.4, 1.6, "⋮", ha="center", va="center", fontsize=14)
    return figure
