"""Figures 2.3, 5.22 and 5.24: screens from the emulator."""

from collections.abc import Iterable

from particleq.deep.video import screenshot
from particleq.plots import style
from particleq.storage import StrPath


def draw_frame(game: str, steps: int, paths: Iterable[StrPath]) -> None:
    """The screen after `steps` steps of random play, in the 4:3 shape of a television."""
    figure = style.new_figure(height=3, width=4)
    ax = figure.add_axes((0, 0, 1, 1))
    ax.imshow(screenshot(game, steps), aspect="auto", interpolation="nearest")
    ax.set_axis_off()
    figure.set_layout_engine("none")
    style.save(figure, paths)
