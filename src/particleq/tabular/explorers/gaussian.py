"""Gaussian Wasserstein Q-learning (Metelli, Likmeta and Restelli, 2019), the thesis's sequel.

Each Q-value is believed to be Normal(μ, σ). The Wasserstein barycenter of normal distributions is
normal, with the mean of their μ and of their σ, so both follow the update of eq. 4.32.
"""

import math
from functools import partial
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from particleq.domains.mdp import TERMINAL
from particleq.tabular.agent import Agent, Task
from particleq.tabular.belief import Belief, Table, new_belief, summarise
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.compile.lanes import LANES, row, window, write
from particleq.tabular.explorers.scales import value_range
from particleq.tabular.priors import LearningSettings, check_members
from particleq.tabular.ranks.chances import probability_of_being_best
from particleq.tabular.rng import Rng, Vector, argmax, normal
from particleq.tabular.schedules import Schedule, rate

_QUANTILES = np.array([NormalDist().inv_cdf((i + 0.5) / LANES) for i in range(LANES)])


class GaussianSettings(LearningSettings):
    failure_chance: float = Field(0.1, ge=1e-12, le=0.5)
    """δ: the upper bound of a Q-value is μ + Φ⁻¹(1 − δ) σ."""
    next_belief: Literal["policy", "mean"] = "policy"
    """What follows a step: the actions as the policy takes them, or that with the best mean."""

    def check_size(self, n_states: int, n_actions: int) -> None:
        check_members(n_states, n_actions, LANES, "quantiles")


class Gaussian(NamedTuple):
    mu: Table
    sigma: Table
    quantiles: Belief
    """Evenly spaced ones, from which eq. 4.31 gives the chance of being best."""
    updates: NDArray[np.int64]
    learning_rate: Schedule
    gamma: float
    deviations: float
    """Φ⁻¹(1 − δ)."""
    samples: bool
    follows_mean: bool
    scores: Vector


def create(
    task: Task, settings: GaussianSettings, _: np.random.Generator, samples: bool
) -> Gaussian:
    """The prior has the mean and deviation of a uniform draw from [q_min, q_max]."""
    shape = task.n_states, task.n_actions
    mu, sigma = (settings.q_min + settings.q_max) / 2, value_range(settings) / math.sqrt(12)
    return Gaussian(
        mu=np.full(shape, mu),
        sigma=np.full(shape, sigma),
        quantiles=new_belief(np.broadcast_to(mu + sigma * _QUANTILES, (*shape, LANES))),
        updates=np.zeros(shape, np.int64),
        learning_rate=settings.rates(),
        gamma=settings.gamma,
        deviations=NormalDist().inv_cdf(1 - settings.failure_chance),
        samples=samples,
        follows_mean=settings.next_belief == "mean",
        scores=np.zeros(task.n_actions),
    )


@inlined
def act(agent: Gaussian, state: int, rng: Rng) -> int:
    """The best of one draw from each action, or the best upper bound."""
    for action in range(len(agent.scores)):
        z = normal(rng) if agent.samples else agent.deviations
        agent.scores[action] = agent.mu[state, action] + z * agent.sigma[state, action]
    return argmax(agent.scores, rng)


@inlined
def _next_belief(agent: Gaussian, state: int, rng: Rng) -> tuple[float, float]:
    if agent.follows_mean or not agent.samples:
        best = argmax(agent.mu[state], rng) if agent.follows_mean else act(agent, state, rng)
        return agent.mu[state, best], agent.sigma[state, best]
    probability_of_being_best(agent.quantiles, state, False, agent.scores)
    mu = sigma = 0.0
    for action, chance in enumerate(agent.scores):
        mu += chance * agent.mu[state, action]
        sigma += chance * agent.sigma[state, action]
    return mu, sigma


@inlined
def believe(agent: Gaussian, state: int, action: int, mu: float, sigma: float) -> None:
    agent.mu[state, action], agent.sigma[state, action] = mu, sigma
    x = row(agent.quantiles.members, state, action)
    write(x, mu + sigma * window(_QUANTILES, 0, x))
    summarise(agent.quantiles, state, action)


@inlined
def learn(
    agent: Gaussian, state: int, action: int, reward: float, next_state: int, rng: Rng
) -> None:
    """μ ← μ + α (r + γ μ′ − μ) and σ ← σ + α (γ σ′ − σ). After the end, μ′ = σ′ = 0."""
    next_mu = next_sigma = 0.0
    if next_state != TERMINAL:
        next_mu, next_sigma = _next_belief(agent, next_state, rng)
    agent.updates[state, action] += 1
    alpha = rate(agent.learning_rate, agent.updates[state, action])
    mu, sigma = agent.mu[state, action], agent.sigma[state, action]
    mu += alpha * (reward + agent.gamma * next_mu - mu)
    sigma += alpha * (agent.gamma * next_sigma - sigma)
    believe(agent, state, action, mu, sigma)


@inlined
def means(agent: Gaussian, state: int, out: Vector) -> None:
    for action in range(len(out)):
        out[action] = agent.mu[state, action]


def _quantiles(agent: Gaussian) -> Table:
    return agent.quantiles.members.values


AGENTS = [
    Agent(
        f"gaussian_wql_{policy}",
        partial(create, samples=policy == "sampling"),
        act,
        learn,
        means,
        GaussianSettings,
        particles=_quantiles,
    )
    for policy in ("sampling", "bound")
]
