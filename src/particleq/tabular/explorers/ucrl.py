"""UCRL and UCRL2 (section 3.1.4): act on the best MDP in a confidence set.

UCRL bounds each transition probability, and UCRL2 their summed error. Both plan here for the
discounted return, as every other agent does, where the papers plan for the average reward.
"""

import math
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from particleq.tabular.agent import Task
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.explorers.counts import observe
from particleq.tabular.explorers.model_based import (
    Core,
    PlanningSettings,
    is_due,
    model_based_agent,
    new_core,
    postpone,
)
from particleq.tabular.explorers.planner import adopt, solve
from particleq.tabular.explorers.records import Records, records
from particleq.tabular.rng import Rng

DELTA = 0.05  # UCRL2's chance of failure
ALPHA = 2.0  # UCRL's power of t, at its lower limit


class ConfidenceSettings(PlanningSettings):
    max_pairs: ClassVar[int] = 20_000

    reward_confidence: float = Field(ge=0, le=1e6)
    transition_confidence: float = Field(ge=0, le=1e6)
    """With `reward_confidence`, multiplies the paper's confidence radius."""


class Ucrl(NamedTuple):
    core: Core
    summed_error: bool
    """True for UCRL2."""
    reward_max: float
    reward_scale: float
    transition_scale: float
    changed: NDArray[np.int64]
    """The pairs visited since the last plan."""
    planned_visits: NDArray[np.int64]
    progress: Records
    """The length of `changed`, and the t of the radii: the time, rounded up to a power of two."""


def create(
    task: Task, settings: ConfidenceSettings, _: np.random.Generator, summed_error: bool
) -> Ucrl:
    # With no data, the best plausible pair pays the most and leads to the best state, or ends.
    untried = task.reward_max + settings.gamma * max(settings.q_max, 0)
    core = new_core(task, settings, untried, ceiling=settings.q_max)
    return Ucrl(
        core,
        summed_error,
        task.reward_max,
        settings.reward_confidence * (task.reward_max - task.reward_min),
        settings.transition_confidence,
        np.zeros_like(core.due),
        np.zeros_like(core.due),
        records(1, changes=np.int64, time=np.int64),
    )


@inlined
def radii(summed_error: bool, n_states: int, n_actions: int, time: float) -> tuple[float, float]:
    """Those of the reward and of the transitions after one visit. They shrink as 1 / √visits."""
    if summed_error:
        return (
            math.sqrt(3.5 * math.log(2 * n_states * n_actions * time / DELTA)),
            math.sqrt(14 * n_states * math.log(2 * n_actions * time / DELTA)),
        )
    return (  # eq. 3.5 and 3.6
        math.sqrt(math.log(2 * time**ALPHA * n_states * n_actions) / 2),
        math.sqrt(math.log(4 * time**ALPHA * n_states**2 * n_actions) / 2),
    )


@inlined
def _replan(agent: Ucrl) -> None:
    core, progress = agent.core, agent.progress[0]
    model, plan = core.model, core.plan
    if model.totals[0].steps > progress.time:  # every radius grows
        while progress.time < model.totals[0].steps:
            progress.time = max(1, 2 * progress.time)
        progress.changes = 0
        for pair in range(len(model.pairs)):
            agent.changed[progress.changes] = pair
            progress.changes += model.pairs[pair].visits > 0

    n_states, n_actions = plan.q.shape
    for_reward, for_moves = radii(agent.summed_error, n_states, n_actions, float(progress.time))
    for i in range(progress.changes):
        pair = agent.changed[i]
        agent.planned_visits[pair] = visits = model.pairs[pair].visits
        postpone(core, pair)
        adopt(plan, model, pair)
        row, shrink = plan.pairs[pair], 1 / math.sqrt(visits)
        row.reward = min(row.reward + agent.reward_scale * for_reward * shrink, agent.reward_max)
        radius = agent.transition_scale * for_moves * shrink
        row.budget, row.limit = (radius / 2, 1.0) if agent.summed_error else (1.0, radius)
        takers = 1 if agent.summed_error else min(row.size, len(plan.values))
        plan.cursor[0].depth = max(plan.cursor[0].depth, takers)
    progress.changes = 0
    solve(plan, model)


@inlined
def learn(agent: Ucrl, state: int, action: int, reward: float, next_state: int, rng: Rng) -> None:
    core, progress = agent.core, agent.progress[0]
    pair = observe(core.model, state, action, reward, next_state)
    if core.model.pairs[pair].visits == agent.planned_visits[pair] + 1:
        agent.changed[progress.changes] = pair
        progress.changes += 1
    if is_due(core, pair):
        _replan(agent)


AGENTS = [
    model_based_agent(name, partial(create, summed_error=summed), learn, ConfidenceSettings)
    for name, summed in (("ucrl", False), ("ucrl2", True))
]
