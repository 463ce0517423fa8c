"""SARSA (section 2.3.3), and Q-learning given the chances that the thesis gives its own agents."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from particleq.domains.mdp import TERMINAL
from particleq.tabular import policies, targets
from particleq.tabular.agent import Agent, Task
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.compile.lanes import row
from particleq.tabular.ensemble import Ensemble, learner, members_of, new_ensemble, update
from particleq.tabular.explorers.scales import StartSettings, reward_unit
from particleq.tabular.priors import EpsilonSettings, LearningSettings
from particleq.tabular.rng import Rng, Vector
from particleq.tabular.schedules import Schedule, schedule

UNCHOSEN = -1


class GreedySettings(StartSettings, EpsilonSettings):
    pass


class CoolingSettings(StartSettings, LearningSettings):
    temperature: float = Field(ge=1e-9)
    """At a state's first visit, in units of (1 − γ)(`q_max` − `q_min`)."""
    cooling: float = Field(ge=0, le=10)
    """The n-th visit has the temperature `temperature` / n^`cooling`."""

    def exploration(self) -> Schedule:
        return schedule(1 / (self.temperature * reward_unit(self)), -self.cooling)


def q_table(task: Task, settings: GreedySettings | CoolingSettings, _: object = None) -> Ensemble:
    prior = np.full((task.n_states, task.n_actions, 1), settings.start)
    return new_ensemble(prior, False, settings.gamma, settings.rates(), settings.exploration())


@inlined
def table_values(agent: Any, state: int, out: Vector) -> None:
    """`values` for a memory with a field `table`."""
    policies.means(agent.table, state, out)


class Sarsa(NamedTuple):
    table: Ensemble
    next_action: NDArray[np.int64]
    """The action that the last update counted on."""


def create_sarsa(task: Task, settings: GreedySettings, _: np.random.Generator) -> Sarsa:
    return Sarsa(q_table(task, settings), np.full(1, UNCHOSEN))


@inlined
def forget_next_action(agent: Sarsa, rng: Rng) -> None:
    agent.next_action[0] = UNCHOSEN


@inlined
def act_sarsa(agent: Sarsa, state: int, rng: Rng) -> int:
    if agent.next_action[0] == UNCHOSEN:
        return policies.epsilon_greedy(agent.table, state, rng)
    return agent.next_action[0]


@inlined
def learn_sarsa(
    agent: Sarsa, state: int, action: int, reward: float, next_state: int, rng: Rng
) -> None:
    """Eq. 2.23 with the target r + γ Q(s′, a′), where a′ is the action that will be taken."""
    table = agent.table
    ends, following = next_state == TERMINAL, row(table.target)
    if not ends:
        agent.next_action[0] = policies.epsilon_greedy(table, next_state, rng)
        following = row(table.belief.members, next_state, agent.next_action[0])
    update(table, state, action, reward, ends, following, rng)


_Q_LEARNING = learner(targets.maximum_mean), policies.means
_table_agent = partial(Agent, particles=members_of)

AGENTS = [
    Agent(
        "sarsa",
        create_sarsa,
        act_sarsa,
        learn_sarsa,
        table_values,
        GreedySettings,
        begin_episode=forget_next_action,
    ),
    _table_agent("ql_optimistic", q_table, policies.epsilon_greedy, *_Q_LEARNING, GreedySettings),
    _table_agent("ql_cooling", q_table, policies.boltzmann, *_Q_LEARNING, CoolingSettings),
]
