"""RandQL (Tiapkin et al., 2023): tables that differ by their random learning rates.

The paper's returns span H steps. Here they are discounted, and H is 1 / (1 − γ).
"""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from particleq.domains.mdp import TERMINAL
from particleq.tabular.agent import Agent, Settings, Task
from particleq.tabular.belief import Belief, Table, new_belief, summarise
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.compile.lanes import numbers, row
from particleq.tabular.priors import check_members
from particleq.tabular.rng import Rng, Vector, argmax, beta


class RandQlSettings(Settings):
    tables: int = Field(10, ge=1, le=10_000)
    prior_visits: float | None = Field(None, gt=0, le=1e6)
    """n₀: `q_max` weighs in a target as much as this many visits; null for 1 / states."""

    def check_size(self, n_states: int, n_actions: int) -> None:
        check_members(n_states, n_actions, self.tables, "tables")


class RandQl(NamedTuple):
    belief: Belief
    visits: Table
    gamma: float
    q_max: float
    prior_visits: float


def create(task: Task, settings: RandQlSettings, _: np.random.Generator) -> RandQl:
    shape = task.n_states, task.n_actions
    belief = new_belief(np.full((*shape, settings.tables), settings.q_max))
    prior_visits = settings.prior_visits or 1 / task.n_states
    return RandQl(belief, np.zeros(shape), settings.gamma, settings.q_max, prior_visits)


@inlined
def act(agent: RandQl, state: int, rng: Rng) -> int:
    """The action with the highest value in any table."""
    return argmax(agent.belief.high[state], rng)


@inlined
def learn(agent: RandQl, state: int, action: int, reward: float, next_state: int, rng: Rng) -> None:
    """Q ← Q + α (w (r + γ Q′) + (1 − w) q_max − Q), with α ~ Beta(H + 1, n) and w ~ Beta(n, n₀)."""
    q = following = numbers(row(agent.belief.members, state, action))
    gamma, horizon = 0.0, 1 / (1 - agent.gamma)
    if next_state != TERMINAL:
        following = numbers(row(agent.belief.members, next_state, act(agent, next_state, rng)))
        gamma = agent.gamma
    n = agent.visits[state, action] = agent.visits[state, action] + 1
    for j in range(len(q)):
        alpha, weight = beta(rng, horizon + 1, n), beta(rng, n, agent.prior_visits)
        target = weight * (reward + gamma * following[j]) + (1 - weight) * agent.q_max
        q[j] += alpha * (target - q[j])
    summarise(agent.belief, state, action)


@inlined
def means(agent: RandQl, state: int, out: Vector) -> None:
    for action in range(len(out)):
        out[action] = agent.belief.mean[state, action]


def _tables(agent: RandQl) -> Table:
    return agent.belief.members.values


AGENTS = [Agent("randql", create, act, learn, means, RandQlSettings, particles=_tables)]
