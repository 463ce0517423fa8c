"""Diagrams of the domains, drawn from their definitions."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, Patch, Rectangle
from numpy.typing import NDArray

from particleq.domains.domain import Domain
from particleq.domains.mdp import TERMINAL, FiniteMDP
from particleq.plots.style import BLACK, GREEN, GREY, ORANGE, PINK, RED, SKY, new_figure

# Points of the plane are complex numbers, which makes turning them a product.
_RADIUS = 0.24
_LEGIBLE_SIDE = 50
"""A larger grid is drawn without lines and letters."""


def _around(centre: complex, radius: float, *degrees: float) -> list[complex]:
    return [centre + radius * np.exp(1j * np.radians(angle)) for angle in degrees]


_LAYOUTS: dict[str, list[complex]] = {
    "chain": [2 * i for i in range(5)],
    "river_swim": [2 * i for i in range(6)],
    "loop": [0, *_around(2, 2, 108, 36, -36, -108), *_around(-2, 2, 72, 144, -144, -72)],
    "six_arms": [0, *_around(0, 3.6, 200, 156, 112, 68, 24, -20)],
}

_CELLS = {
    "#": ("wall", "#444444"),
    "S": ("start", SKY),
    "F": ("passenger", ORANGE),
    "G": ("goal", GREEN),
    "P": ("princess", PINK),
    "T": ("town", SKY),
    "M": ("gold mine", ORANGE),
    "D": ("dragon", RED),
    "d": ("where the dragon can go", GREEN),
}


def _action_words(taken: list[str], actions: Sequence[str]) -> str:
    """A bare number would be taken for a state, and a row of them cannot be read."""
    left = [action for action in actions if action not in taken]
    if not left:
        return "any action"
    if len(left) < len(taken):
        return f"all but {', '.join(left)}"
    return "action " * taken[0].isdigit() + ", ".join(taken)


def _edge_labels(domain: Domain, mdp: FiniteMDP) -> dict[tuple[int, int], str]:
    edges: dict[tuple[int, int], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for state, action in np.ndindex(mdp.n_states, mdp.n_actions):
        for chance, successor, reward in mdp.outcomes(state, action):
            if successor != TERMINAL:
                words = f" ({chance:.0%})" * (not np.isclose(chance, 1))
                words += f", +{reward:,g}" * bool(reward)
                edges[state, successor][words].append(domain.actions[action])
    return {
        edge: "\n".join(
            _action_words(taken, domain.actions) + words for words, taken in lines.items()
        )
        for edge, lines in edges.items()
    }


def _arrow(ax: Axes, start: complex, end: complex, bend: float, label: str, at: complex) -> None:
    ends = (start.real, start.imag), (end.real, end.imag)
    style: dict[str, Any] = {
        "arrowstyle": "-|>",
        "mutation_scale": 9,
        "shrinkA": 0,
        "shrinkB": 0,
        "color": GREY,
    }
    ax.add_patch(FancyArrowPatch(*ends, connectionstyle=f"arc3,rad={-bend}", **style))
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.8}
    ax.text(at.real, at.imag, label, ha="center", va="center", fontsize=7, bbox=box)
    ax.update_datalim([(at.real + side * 0.5, at.imag + side * 0.35) for side in (-1, 1)])


def _draw_edges(ax: Axes, places: list[complex], labels: dict[tuple[int, int], str]) -> None:
    in_a_row = not any(place.imag for place in places)
    for (state, successor), label in labels.items():
        here, there = places[state], places[successor]
        if state == successor:
            out = 1j if in_a_row else here / abs(here) if here else -1j
            start, end = (here + _RADIUS * out * np.exp(turn * 0.6j) for turn in (1, -1))
            reach = 0.85 + 0.09 * label.count("\n") + 0.5 * abs(out.real)
            _arrow(ax, start, end, 1.7, label, here + reach * out)
            continue
        span = there - here
        two_way = (successor, state) in labels
        bend = (0.3 if in_a_row else 0.17) * (two_way or (in_a_row and abs(span) > 2))
        bend *= 1.7 if in_a_row and abs(span) > 2 else 1
        control = here + span / 2 + 1j * span * bend
        start, end = (end + _RADIUS * np.sign(control - end) for end in (here, there))
        t = 0.5 if in_a_row or not two_way else 0.65 if state == 0 else 0.55
        at = (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
        _arrow(ax, start, end, ((control - start) / (end - start)).imag, label, at)


def plot_graph(domain: Domain, mdp: FiniteMDP, ax: Axes, marked: NDArray[np.bool_]) -> None:
    """States as circles and outcomes as arrows. A domain with no layout gets its states alone."""
    side = int(np.ceil(np.sqrt(mdp.n_states)))
    in_rows = [complex(state % side, -(state // side)) * 0.6 for state in range(mdp.n_states)]
    places = [complex(place) for place in _LAYOUTS.get(domain.name, in_rows)]
    for state, place in enumerate(places):
        colour = SKY if marked[state] else "white"
        ax.add_patch(Circle((place.real, place.imag), _RADIUS, facecolor=colour, edgecolor=BLACK))
        ax.text(place.real, place.imag, str(state), ha="center", va="center_baseline")
    if domain.name in _LAYOUTS:
        _draw_edges(ax, places, _edge_labels(domain, mdp))
    ax.set_aspect("equal")
    ax.margins(0.02)
    ax.set_axis_off()


def plot_grid(rows: list[str], ax: Axes) -> list[Patch]:
    """Draw a picture in which @ is the agent, and return the entries of its legend."""
    side, letters = max(len(rows), len(rows[0])), np.array(list(map(list, rows)))
    legible = side <= _LEGIBLE_SIDE
    colours = np.ones((*letters.shape, 3))
    for letter, (_, colour) in _CELLS.items():
        colours[letters == letter] = to_rgb(colour)
    ax.pcolormesh(
        colours, edgecolor=GREY if legible else "none", linewidth=0.5, rasterized=not legible
    )
    if not legible:  # a frame for the floor, and dots for cells that would be too small to see
        ax.add_patch(Rectangle((0, 0), *letters.shape[::-1], fill=False, ec=GREY, clip_on=False))
        ys, xs = np.nonzero(np.strings.isupper(letters))
        ax.scatter(xs + 0.5, ys + 0.5, s=16, c=colours[ys, xs], clip_on=False)
    for y, x in np.argwhere(letters == "@"):
        ax.add_patch(Circle((x + 0.5, y + 0.5), 0.25, color=BLACK))
    size = min(14, 150 / side)
    for y, x in np.argwhere(np.strings.isupper(letters) & legible):
        ax.text(x + 0.5, y + 0.5, letters[y, x], ha="center", va="center_baseline", fontsize=size)
    ax.set(xlim=(-0.02, len(rows[0]) + 0.02), ylim=(len(rows) + 0.02, -0.02), aspect="equal")
    ax.set_axis_off()
    present = [letter for letter in _CELLS if letter in "".join(rows)]
    return [Patch(label=_CELLS[letter][0], color=_CELLS[letter][1]) for letter in present]


def domain_figure(domain: Domain, mdp: FiniteMDP) -> Figure:
    size = f"{domain.title}: {mdp.n_states:,} states, {mdp.n_actions} actions"
    if domain.picture:
        figure = new_figure(3.4, 5.2)
        start = domain.picture(mdp.labels[int(mdp.start.argmax())])
        # The agent hides the cell that it starts on; another state shows it.
        pictures = map(domain.picture, mdp.labels)
        at = "".join(start).index("@")
        beneath = next((rows for rows in pictures if "".join(rows)[at] != "@"), start)
        rows = [
            "".join(
                under if letter == "@" and under != "@" else letter
                for letter, under in zip(*pair, strict=True)
            )
            for pair in zip(start, beneath, strict=True)
        ]
        figure.legend(handles=plot_grid(rows, figure.subplots()), loc="outside right center")
        figure.suptitle(size)
        return figure
    figure = new_figure({"chain": 3.9, "river_swim": 2.3}.get(domain.name, 4.6))
    plot_graph(domain, mdp, figure.subplots(), mdp.start > 0)
    figure.suptitle(size, fontsize="medium")
    key = "On an arrow: actions (chance, unless certain), +reward. Blue marks the start."
    figure.supxlabel(key, fontsize="small")
    return figure


def state_image(domain: Domain, mdp: FiniteMDP, state: int) -> NDArray[np.uint8]:
    """The domain with the agent in `state`, as RGB pixels."""
    figure = new_figure(3.2, 4.8 if domain.picture else 7.2)
    if domain.picture:
        plot_grid(domain.picture(mdp.labels[state]), figure.subplots())
    else:
        plot_graph(domain, mdp, figure.subplots(), np.arange(mdp.n_states) == state)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
