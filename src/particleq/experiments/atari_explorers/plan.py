"""The runs of the three Atari experiments of the target `deep_explorers`."""

from functools import cached_property

from particleq.experiments.atari.plan import check_games
from particleq.experiments.atari_explorers.config import ExplorerScale
from particleq.pipeline.build import Build
from particleq.pipeline.deep_plan import Curves

EPSILON = {"epsilon_greedy": True, "final_epsilon": 0.1, "late_epsilon": 0.01}
"""The table scores training games, so all its Q-learners play them with one schedule of ε."""


class Games:
    def __init__(self, build: Build) -> None:
        self.build, self.given = build, build.config.deep_explorers
        self.scale = self.given.scales.get(build.config.scale, ExplorerScale())

    def _runs(self, experiment: str, games: list[str] | None = None, **common: object) -> Curves:
        games = games or self.build.config.games or self.scale.games or self.given.games
        settings = {"eval_steps": 0} | common | getattr(self.scale, experiment)
        agents = getattr(self.given, experiment)
        return self.build.deep.at_scale(check_games(games), agents, self.scale.seeds, **settings)

    @cached_property
    def table(self) -> Curves:
        return self._runs("table", None, **EPSILON) | self.bonuses

    @cached_property
    def bonuses(self) -> Curves:
        return self._runs("bonuses")

    @cached_property
    def rooms(self) -> Curves:
        return self._runs("rooms", ["montezuma_revenge"])
