"""Posterior sampling (Osband et al., 2013): draw an MDP from the posterior, solve and follow it.

A pair's outcomes have a Dirichlet posterior over those seen and one that stands for all the unseen.
That one is worth a return drawn uniformly from [q_min, q_max], which is the particles' prior.
So a draw is as sparse as the counts.
"""

from typing import ClassVar, NamedTuple

import numpy as np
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
from particleq.tabular.explorers.planner import enqueue, solve
from particleq.tabular.explorers.records import Records, records
from particleq.tabular.explorers.scales import value_range
from particleq.tabular.rng import Rng, gamma, uniform


class PsrlSettings(PlanningSettings):
    max_pairs: ClassVar[int] = 20_000

    prior_count: float = Field(gt=0, le=1e6)
    """The prior weighs as much as this many observations."""


class Psrl(NamedTuple):
    core: Core
    prior_count: float
    q_min: float
    q_range: float
    draws: Records
    """How many whole MDPs have been drawn, and the step at which the last one expires."""


def create(task: Task, settings: PsrlSettings, _: np.random.Generator) -> Psrl:
    return Psrl(
        new_core(task, settings, untried=settings.q_max),
        settings.prior_count,
        settings.q_min,
        value_range(settings),
        records(1, made=np.int64, expiry=np.int64),
    )


@inlined
def redraw(agent: Psrl, pair: int, rng: Rng) -> None:
    """Give one pair of the plan a draw from its posterior."""
    model, plan = agent.core.model, agent.core.plan
    counted, row = model.pairs[pair], plan.pairs[pair]
    row.first, row.size = counted.first, counted.size
    total = gamma(rng, agent.prior_count) if row.size else 1.0
    paid = total * (agent.q_min + agent.q_range * uniform(rng))
    for i in range(row.first, row.first + row.size):
        seen, outcome = model.outcomes[i], plan.outcomes[i]
        outcome.successor, outcome.probability = seen.successor, gamma(rng, float(seen.times))
        total += outcome.probability
        paid += outcome.probability * seen.reward
    for i in range(row.first, row.first + row.size):
        plan.outcomes[i].probability /= total
    row.reward = paid / total
    enqueue(plan, pair // model.n_actions)


@inlined
def learn(agent: Psrl, state: int, action: int, reward: float, next_state: int, rng: Rng) -> None:
    """The k-th MDP lasts k steps. A pair whose counts have outgrown its draw gets a new one."""
    core, draws = agent.core, agent.draws[0]
    pair = observe(core.model, state, action, reward, next_state)
    first = end = pair
    if is_due(core, pair):
        postpone(core, pair)
        end += 1
    if core.model.totals[0].steps >= draws.expiry:
        draws.made += 1
        draws.expiry = core.model.totals[0].steps + draws.made
        first, end = 0, len(core.due)
    if first < end:
        for stale in range(first, end):
            redraw(agent, stale, rng)
        solve(core.plan, core.model)


AGENTS = [model_based_agent("psrl", create, learn, PsrlSettings)]
