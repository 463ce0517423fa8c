"""The runs of the Atari experiment: each game, algorithm, point of a sweep and seed."""

import re
from collections.abc import Mapping
from pathlib import Path

from particleq.deep import results
from particleq.deep.games import atari_games
from particleq.deep.settings import Run
from particleq.errors import UserError, check_name
from particleq.pipeline.build import Build
from particleq.pipeline.deep_plan import game_folder, runs_of

STORE_DIRECTORY = Path(__file__).with_name("runs")
"""The stored runs that the package ships, as `GAME/ALGORITHM/SETTINGS/seedN/`."""
STORED_FIGURES = "atari/thesis"
"""The directory, inside `figures_dir`, of the outputs that are made from the stored runs."""
SCORE_FIGURES = {"breakout": "fig_5_23_", "montezuma_revenge": "fig_5_25_"}
FRAME_FIGURES = {
    "fig_2_03_space_invaders_frame": ("space_invaders", 100),
    "fig_5_22_breakout_frame": ("breakout", 12),
    "fig_5_24_montezuma_revenge_frame": ("montezuma_revenge", 0),
}
"""Each thesis figure's game, and the steps of random play before the picture."""


def figure_name(game: str) -> str:
    return f"{SCORE_FIGURES.get(game, '')}{game_folder(game)}_scores"


def check_games(games: list[str]) -> list[str]:
    """Refuse a name that is neither an Atari game's nor in the form of a Gymnasium id."""
    for game in games:
        if not re.search(r"[/:]|-v[0-9]+$", game):
            check_name(game, atari_games(), "game")
    return games


def plan(build: Build) -> dict[str, Run]:
    """Each run, by the file of its finished curve."""
    config, scale = build.config, build.deep.scale
    games = check_games(config.games or scale.games or config.atari.games)
    algorithms = build.selected.deep_algorithms_or(scale.algorithms or config.atari.algorithms)
    typed = scale.takes_typed_seeds and "seeds" in build.selected.typed
    return runs_of(
        build.deep.at_scale(games, algorithms, len(config.seeds) if typed else scale.seeds)
    )


def by_figure(runs: Mapping[str, Run]) -> dict[str, list[str]]:
    """The curves in each game's figure."""
    figures: dict[str, list[str]] = {}
    for curve, run in runs.items():
        figures.setdefault(figure_name(run.game), []).append(curve)
    return figures


def get_trained_figures_directory(scale: str) -> str:
    """Return the output directory of the target `atari`, which is never `STORED_FIGURES`.

    Args:
        scale: The name of the configured scale.

    Returns:
        A path relative to `figures_dir`. One of its parts is `scale`, so that a build at another
        scale does not remove its files as leftovers.
    """
    directory = f"atari/{scale}"
    return f"{directory}/trained" if directory == STORED_FIGURES else directory


class StoredRuns:
    """The score files of the stored runs, found without reading them.

    Args:
        build: The build, whose `atari.store_dir` replaces `STORE_DIRECTORY` if it is set.

    Attributes:
        directory: The store.
        by_figure: The score files of each game, by the name of its figure.
    """

    def __init__(self, build: Build) -> None:
        self.directory = build.config.atari.store_dir or STORE_DIRECTORY
        self.by_figure: dict[str, list[str]] = {}
        for file in sorted(self.directory.glob(f"*/*/*/seed*/{results.SCORES}")):
            game = file.relative_to(self.directory).parts[0]
            self.by_figure.setdefault(figure_name(game), []).append(file.as_posix())

    def get_score_files(self) -> list[str]:
        """Return the score files of all games.

        Returns:
            Their paths, sorted.

        Raises:
            UserError: The store holds no run.
        """
        if not self.by_figure:
            raise UserError(
                f"The store {self.directory} holds no run. Add one with `particleq store`, "
                "or correct atari.store_dir."
            )
        return [file for files in self.by_figure.values() for file in files]


def get_default_target_note(build: Build) -> str | None:
    """Explain that the default target ignores the user's choice of deep runs.

    Args:
        build: The build.

    Returns:
        The note, or None if the user has overridden no key that selects deep runs.
    """
    keys: list[str] = [key for key in ("scale", "games", "device") if key in build.selected.typed]
    if build.selected.deep_algorithms:
        keys.append("the deep names in algorithms")
    if not keys:
        return None
    return (
        f"The default target draws the stored Atari runs and ignores {', '.join(keys)}. "
        "To train, name the target `atari`."
    )
