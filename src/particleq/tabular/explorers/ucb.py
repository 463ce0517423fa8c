"""The Q-ensembles of Chen et al. (2017) as tables, and their upper bound applied to particles."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import Field

from particleq.domains.mdp import TERMINAL
from particleq.schema import Probability
from particleq.tabular import policies, priors, targets
from particleq.tabular.agent import Agent, Task
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.compile.lanes import numbers, row
from particleq.tabular.ensemble import Ensemble, learner, members_of, update
from particleq.tabular.explorers.baselines import table_values
from particleq.tabular.explorers.scales import SpreadSettings
from particleq.tabular.rng import Rng, argmax


class TablesSettings(SpreadSettings, priors.BootstrapSettings):
    pass


class EnsembleUcbSettings(TablesSettings):
    deviations: float = Field(ge=0, le=1e6)
    """λ: how many standard deviations of the tables are added to their mean."""


class QuantileSettings(priors.EnsembleSettings):
    quantile: Probability
    """Which particle is the upper bound: 0 is the lowest and 1 the highest."""


def create_voters(task: Task, settings: TablesSettings, generator: np.random.Generator) -> Ensemble:
    prior = generator.normal(settings.start, settings.deviation, settings.shape(task))
    return settings.ensemble(prior, double=False, mask_probability=settings.mask_probability)


class EnsembleUcb(NamedTuple):
    table: Ensemble
    deviations: float


def create_ucb(
    task: Task, settings: EnsembleUcbSettings, generator: np.random.Generator
) -> EnsembleUcb:
    return EnsembleUcb(create_voters(task, settings, generator), settings.deviations)


class ParticleUcb(NamedTuple):
    table: Ensemble
    upper: int
    """One rate for all particles keeps them in order, so a quantile is always the same member."""


def create_particles(
    task: Task, settings: QuantileSettings, generator: np.random.Generator
) -> ParticleUcb:
    table = priors.particles(task, settings, generator, double=False)
    upper = round(settings.quantile * (settings.particles - 1))
    return ParticleUcb(table._replace(shared_visit_count=False), upper)


@inlined
def vote(agent: Ensemble, state: int, rng: Rng) -> int:
    policies.votes(agent, state, agent.scores)
    return argmax(agent.scores, rng)


@inlined
def upper_bound(agent: EnsembleUcb, state: int, rng: Rng) -> int:
    """The best μ + λσ (algorithm 2 of Chen et al.)."""
    belief, scores = agent.table.belief, agent.table.scores
    for action in range(len(scores)):
        members, mean = numbers(row(belief.members, state, action)), belief.mean[state, action]
        squares = 0.0
        for i in range(len(members)):
            squares += (members[i] - mean) ** 2
        scores[action] = mean + agent.deviations * math.sqrt(squares / len(members))
    return argmax(scores, rng)


_learn_tables = learner(targets.own_maximum)


@inlined
def learn_tables(
    agent: EnsembleUcb, state: int, action: int, reward: float, next_state: int, rng: Rng
) -> None:
    _learn_tables(agent.table, state, action, reward, next_state, rng)


@inlined
def best_quantile(agent: ParticleUcb, state: int, rng: Rng) -> int:
    return policies.best_of_member(agent.table, state, agent.upper, rng)


@inlined
def learn_particles(
    agent: ParticleUcb, state: int, action: int, reward: float, next_state: int, rng: Rng
) -> None:
    """Move towards the particles of the action whose upper quantile is the highest."""
    ends, following = next_state == TERMINAL, row(agent.table.target)
    if not ends:
        best = best_quantile(agent, next_state, rng)
        following = row(agent.table.belief.members, next_state, best)
    update(agent.table, state, action, reward, ends, following, rng)


_agent = partial(Agent, particles=members_of)

AGENTS = [
    _agent(
        "ensemble_ucb", create_ucb, upper_bound, learn_tables, table_values, EnsembleUcbSettings
    ),
    _agent("ensemble_vote", create_voters, vote, _learn_tables, policies.means, TablesSettings),
    _agent(
        "pql_ucb", create_particles, best_quantile, learn_particles, table_values, QuantileSettings
    ),
]
