"""Explicit Explore or Exploit (section 3.1.2, algorithm 2).

Algorithm 2 exploits when the plan is worth more than a threshold, which takes knowing V*.
This is the form that needs no V*: explore whenever an unknown state is within reach.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from particleq.tabular.agent import Task
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.explorers.counts import observe
from particleq.tabular.explorers.model_based import (
    Core,
    is_due,
    model_based_agent,
    new_core,
    postpone,
)
from particleq.tabular.explorers.planner import Plan, adopt, new_plan, solve
from particleq.tabular.explorers.rmax import KnownSettings
from particleq.tabular.rng import Rng, Vector, argmax


class E3Settings(KnownSettings):
    escape_threshold: float = Field(gt=0, le=1)
    """Explore while the discounted chance of reaching an unknown state is at least this."""


class E3(NamedTuple):
    core: Core
    """Its plan exploits the known states; the others are worth `q_min`."""
    escape: Plan
    """Pays 1 in an unknown state and nothing elsewhere."""
    unknown_actions: NDArray[np.int64]
    known_after: int
    threshold: float
    scores: Vector


def create(task: Task, settings: E3Settings, _: np.random.Generator) -> E3:
    core = new_core(task, settings, untried=settings.q_min)
    tolerance = settings.planning_precision * (1 - settings.gamma)
    return E3(
        core,
        new_plan(core.model, 1.0, settings.gamma, max(tolerance, 1e-13)),
        np.full(task.n_states, task.n_actions),
        settings.known_after,
        settings.escape_threshold,
        np.zeros(task.n_actions),
    )


@inlined
def act(agent: E3, state: int, rng: Rng) -> int:
    scores = agent.scores
    for action in range(len(scores)):
        if agent.unknown_actions[state]:  # balanced wandering
            scores[action] = -agent.core.model.pairs[state * len(scores) + action].visits
        elif agent.escape.values[state] >= agent.threshold:
            scores[action] = agent.escape.q[state, action]
        else:
            scores[action] = agent.core.plan.q[state, action]
    return argmax(scores, rng)


@inlined
def learn(agent: E3, state: int, action: int, reward: float, next_state: int, rng: Rng) -> None:
    core, model = agent.core, agent.core.model
    pair = observe(model, state, action, reward, next_state)
    agent.unknown_actions[state] -= model.pairs[pair].visits == agent.known_after
    if agent.unknown_actions[state] == 0 and is_due(core, pair):
        for sibling in range(pair - action, pair - action + model.n_actions):
            postpone(core, sibling)
            adopt(core.plan, model, sibling)
            adopt(agent.escape, model, sibling)
            agent.escape.pairs[sibling].reward = 0.0
        solve(core.plan, model)
        solve(agent.escape, model)


AGENTS = [model_based_agent("e3", create, learn, E3Settings, act)]
