"""The runs in deep sea, tabular and deep."""

from functools import cached_property
from itertools import product
from typing import Any

from particleq.cell import Cell
from particleq.deep.settings import code_digest
from particleq.errors import UserError, spelled
from particleq.experiments.deep_sea.bsuite import budget
from particleq.pipeline import deep_plan
from particleq.pipeline.build import Build, Planned

DIVE = "particleq.experiments.deep_sea.tabular_runs:store_dives"
DEEP_DIVE = "particleq.experiments.deep_sea.deep_runs:store_dive"
_IDS = {
    "deep_sea": "particleq/DeepSea-v0",
    "deep_sea_stochastic": "particleq/DeepSeaStochastic-v0",
}


def _fixed(size: int, seed: int, episodes: int) -> dict[str, Any]:
    """The settings that the task decides. A seed also draws the layout."""
    return {
        "steps": budget(size, episodes) * size,
        "warmup_steps": 0,  # every episode counts against the budget
        "epoch_steps": size,
        "eval_steps": 0,
        "environment_kwargs": {"size": size, "layout_seed": seed},
    }


class Dives:
    def __init__(self, build: Build) -> None:
        self.build = build
        self.tabular_task = build.config.explorers.deep_sea
        self.deep_task = build.config.deep_explorers.deep_sea
        self.tabular_seeds = build.config.seeds[: self.tabular_task.seeds]

    @cached_property
    def tabular(self) -> Planned[list[Cell]]:
        """Each agent in each task and size, the smallest first, by the name of their table."""
        build = self.build
        names = build.selected.algorithms_or(self.tabular_task.algorithms)
        if not names:
            raise UserError("Tabular deep sea needs a tabular algorithm.")
        agents = {name: self._cells(name) for name in names}
        return Planned(
            (build.keyed(name, DIVE, cells, self.tabular_seeds), cells)
            for name, cells in agents.items()
        )

    def _cells(self, algorithm: str) -> list[Cell]:
        given, protocol, cells = self.tabular_task, self.build.config.explorers.protocol, []
        variants = [{}, *filter(None, [given.variants.get(algorithm)])]
        for variant, task, size in product(variants, set(given.tasks), set(given.sizes)):
            steps = size * (budget(size, given.max_episodes) + 1)
            lengths = {"steps_per_epoch": steps, "episode_length": size, "epochs": 1, "size": size}
            cells += self.build.cells([protocol], [task], [algorithm], **variant | lengths)
        return sorted(
            cells, key=lambda c: (repr([*c.variant.items()]), c.domain, c.options["size"])
        )

    def _deep_sizes(self, algorithm: str, task: Any) -> list[int]:
        given, where = self.deep_task, ("deep_explorers", "deep_sea")
        own = spelled(given.own_sizes, self.build.catalog.deep_agents, "deep algorithm")
        is_typed = self.build.config.is_typed
        if is_typed(*where, "sizes") and not is_typed(*where, "own_sizes"):
            own = {}
        return sorted(set(own.get(algorithm, {}).get(task, given.sizes)))

    @cached_property
    def deep(self) -> Planned[dict[str, Any]]:
        """The arguments of each run's job, by the name of its table."""
        plan, given, jobs = self.build.deep, self.deep_task, Planned[dict[str, Any]]()
        with deep_plan.told_of("deep_explorers.deep_sea"):
            for block in (given.settings, *given.algorithm_settings.values()):
                for key in set(map(str.lower, block)) & {
                    *_fixed(2, 0, 1),
                    "stop_score",
                    "stop_window",
                }:
                    raise UserError(f"{key} cannot be set here: the experiment decides it")
            runs = [
                (variant, task, size, seed)
                for variant, task in product(plan.variants(given.agents, given), given.tasks)
                for size in self._deep_sizes(variant.agent.name, task)
                for seed in plan.config.seeds[: given.seeds]
            ]
            if not runs:
                raise UserError("own_sizes leaves these agents no size of these tasks. Give sizes.")
            deep_plan.check_count(len(runs))
            for variant, task, size, seed in runs:
                run = plan.run(_IDS[task], variant, seed, **_fixed(size, seed, given.episodes))
                job = {"run": run, "agent": variant.name, "task": task, "code": code_digest(run)}
                jobs[self.build.keyed(run.algorithm, DEEP_DIVE, job)] = job
        return jobs
