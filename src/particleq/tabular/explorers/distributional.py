"""Tabular C51 and QRTD (section 3.3). They learn the spread of the return, and act ε-greedily."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from particleq.domains.mdp import TERMINAL
from particleq.tabular import policies, targets
from particleq.tabular.agent import Agent, Task
from particleq.tabular.belief import Table, summarise
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.compile.lanes import Row, count, fits_lanes, numbers, row, write
from particleq.tabular.ensemble import Ensemble, members_of, new_ensemble, next_rates
from particleq.tabular.explorers.baselines import GreedySettings, q_table, table_values
from particleq.tabular.explorers.scales import value_range
from particleq.tabular.priors import check_members
from particleq.tabular.ranks.sorting import sort
from particleq.tabular.rng import Rng, Vector, argmax
from particleq.tabular.schedules import schedule

_NEGLIGIBLE = 1e-30  # a probability left to shrink would turn subnormal, which is slow


class AtomSettings(GreedySettings):
    atoms: int = Field(ge=2, le=10_000)
    """The number of atoms or quantiles of each return."""

    def check_size(self, n_states: int, n_actions: int) -> None:
        check_members(n_states, n_actions, self.atoms, "atoms")


class Categorical(NamedTuple):
    table: Ensemble
    """The mean of each distribution."""
    probabilities: Table
    support: Vector
    projected: Vector


def create_categorical(task: Task, settings: AtomSettings, _: np.random.Generator) -> Categorical:
    support = np.linspace(settings.q_min, settings.q_max, settings.atoms)
    distance = np.abs(np.arange(settings.atoms) - settings.optimism * (settings.atoms - 1))
    probabilities = np.tile((1 - distance).clip(0), (task.n_states, task.n_actions, 1))
    return Categorical(q_table(task, settings), probabilities, support, np.zeros_like(support))


@inlined
def project(support: Vector, chances: Vector, reward: float, gamma: float, out: Vector) -> None:
    """Share the chance of each r + γz between the two nearest atoms (eq. 3.18).

    Algorithm 4 loses the chance of a return that falls exactly on an atom.
    """
    last = len(support) - 1
    offset = (reward + (gamma - 1) * support[0]) * last / (support[last] - support[0])
    for j in range(len(out)):
        out[j] = 0
    for j in range(len(out)):
        if chances[j] > 0:
            position = min(max(offset + gamma * j, 0.0), last)
            below = min(int(position), last - 1)
            out[below] += chances[j] * (below + 1 - position)
            out[below + 1] += chances[j] * (position - below)


@inlined
def act_categorical(agent: Categorical, state: int, rng: Rng) -> int:
    return policies.epsilon_greedy(agent.table, state, rng)


@inlined
def learn_categorical(
    agent: Categorical, state: int, action: int, reward: float, next_state: int, rng: Rng
) -> None:
    """Mix in the projected target: a table needs no gradient step to come nearer in KL."""
    table, chances = agent.table, agent.probabilities[state, action]
    following, gamma = chances, 0.0
    if next_state != TERMINAL:
        best = argmax(table.belief.mean[next_state], rng)
        following, gamma = agent.probabilities[next_state, best], table.gamma
    project(agent.support, following, reward, gamma, agent.projected)
    rate, total, mean = numbers(next_rates(table, state, action, rng))[0], 0.0, 0.0
    for i in range(len(chances)):
        chance = chances[i] + rate * (agent.projected[i] - chances[i])
        chances[i] = chance = chance if chance > _NEGLIGIBLE else 0.0
        total, mean = total + chance, mean + chance * agent.support[i]
    write(row(table.belief.members, state, action), mean / total)
    summarise(table.belief, state, action)


def create_quantiles(task: Task, settings: AtomSettings, _: np.random.Generator) -> Ensemble:
    """The step of eq. 3.26 is a distance, so the learning rate is a share of the range."""
    prior = np.full((task.n_states, task.n_actions, settings.atoms), settings.start)
    steps = schedule(settings.learning_rate * value_range(settings), settings.learning_rate_decay)
    return new_ensemble(prior, False, settings.gamma, steps, settings.exploration())


@inlined
def _count_below(returns: Row, bar: float) -> int:
    """Sets larger than the lanes must be sorted."""
    if fits_lanes(returns):
        return count(bar > returns)
    low, high = 0, len(numbers(returns))
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if numbers(returns)[middle] < bar else (low, middle)
    return low


@inlined
def learn_quantiles(
    agent: Ensemble, state: int, action: int, reward: float, next_state: int, rng: Rng
) -> None:
    """Eq. 3.26, averaged over all the quantiles of the next state."""
    if next_state == TERMINAL:
        write(row(agent.target), reward)
    else:
        following = targets.maximum_mean(agent, next_state, next_state, rng)
        write(row(agent.target), reward + agent.gamma * following)
    returns, rates = numbers(row(agent.target)), numbers(next_rates(agent, state, action, rng))
    quantiles = numbers(row(agent.belief.members, state, action))
    if not fits_lanes(row(agent.target)):
        sort(returns, None)
    for i in range(len(quantiles)):
        below = _count_below(row(agent.target), quantiles[i])
        quantiles[i] += rates[i] * (i + 0.5 - below) / len(returns)
    summarise(agent.belief, state, action)


AGENTS = [
    Agent(
        "categorical_ql",
        create_categorical,
        act_categorical,
        learn_categorical,
        table_values,
        AtomSettings,
    ),
    Agent(
        "quantile_ql",
        create_quantiles,
        policies.epsilon_greedy,
        learn_quantiles,
        policies.means,
        AtomSettings,
        particles=members_of,
    ),
]
