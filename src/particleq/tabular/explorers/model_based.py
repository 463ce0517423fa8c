"""What the model-based agents share: counts, a plan to act on, and when to plan again."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from particleq.errors import UserError
from particleq.tabular.agent import Agent, Settings, Task
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.explorers.counts import Model, new_model
from particleq.tabular.explorers.planner import Plan, adopt, enqueue, new_plan, solve
from particleq.tabular.explorers.scales import reward_unit
from particleq.tabular.rng import Rng, Vector, argmax


class PlanningSettings(Settings):
    max_pairs: ClassVar[int] = 100_000
    """Memory is linear in the domain, but the time to plan grows faster."""

    replan_growth: float = Field(ge=1, le=1000)
    """Plan again when the visits of a state and action have grown by this factor; 1 for always."""
    planning_precision: float = Field(gt=0, le=1)
    """How far planned values may be off, as a share of `q_max` − `q_min`."""

    def check_size(self, n_states: int, n_actions: int) -> None:
        if n_states * n_actions > self.max_pairs:
            raise UserError(
                f"This model-based agent plans for at most {self.max_pairs:,} states × actions, "
                f"and the domain has {n_states * n_actions:,}. Choose a model-free agent."
            )


class Core(NamedTuple):
    model: Model
    plan: Plan
    due: NDArray[np.int64]
    """The visit at which each pair next changes the plan."""
    growth: float
    estimate: Plan
    """The observed MDP with no optimism, solved only when its values are asked for."""
    estimated_at: NDArray[np.int64]


def new_core(
    task: Task, settings: PlanningSettings, untried: float, ceiling: float = np.inf
) -> Core:
    """`untried` is what the plan takes a pair to be worth until it is rewritten."""
    model = new_model(task)
    largest = max(abs(untried), max(-task.reward_min, task.reward_max) / (1 - settings.gamma))
    # A tolerance below the rounding of the values might never be met.
    tolerance = max(settings.planning_precision * reward_unit(settings), 1e-13 * largest)
    return Core(
        model,
        new_plan(model, untried, settings.gamma, tolerance, ceiling),
        np.ones(len(model.pairs), np.int64),
        settings.replan_growth,
        new_plan(model, settings.q_min, settings.gamma, tolerance),
        np.zeros(1, np.int64),
    )


@inlined
def is_due(core: Core, pair: int) -> bool:
    return core.model.pairs[pair].visits >= core.due[pair]


@inlined
def postpone(core: Core, pair: int) -> None:
    core.due[pair] = np.ceil(core.model.pairs[pair].visits * core.growth)


@inlined
def follow_plan(agent: Any, state: int, rng: Rng) -> int:
    return argmax(agent.core.plan.q[state], rng)


@inlined
def estimated_values(agent: Any, state: int, out: Vector) -> None:
    """Q* of the observed MDP, in which an untried pair is worth `q_min`."""
    core = agent.core
    model, estimate = core.model, core.estimate
    if core.estimated_at[0] != model.totals[0].steps:
        core.estimated_at[0] = model.totals[0].steps
        # Starting from the last estimate would make a run depend on when it was looked at.
        for other in range(len(estimate.q)):
            estimate.values[other] = core.plan.values[other]
            enqueue(estimate, other)
        for pair in range(len(model.pairs)):
            if model.pairs[pair].visits:
                adopt(estimate, model, pair)
        solve(estimate, model)
    for action in range(len(out)):
        out[action] = estimate.q[state, action]


def model_based_agent(
    name: str,
    create: Callable[..., Any],
    learn: Callable[..., None],
    settings: type[PlanningSettings],
    act: Callable[..., int] = follow_plan,
) -> Agent:
    """An agent whose memory has a field `core`."""
    return Agent(name, create, act, learn, estimated_values, settings)
