"""Bayesian Q-learning (section 3.1.6): a normal-gamma belief about each pair's return.

The return is normal with precision τ ~ Gamma(α, β), and its mean is Normal(μ, 1 / (λτ)).
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from particleq.domains.mdp import TERMINAL
from particleq.tabular.agent import Agent, Task
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.explorers.records import Records, records
from particleq.tabular.explorers.scales import SpreadSettings
from particleq.tabular.explorers.student import (
    Student,
    expected_excess,
    fill_weights,
    student_tables,
)
from particleq.tabular.rng import Rng, Vector, argmax, student_t

PRIOR_ALPHA = 2.0
MIN_ALPHA = 1.001  # the return has a variance only above 1


class BayesSettings(SpreadSettings):
    prior_count: float = Field(gt=0, le=1e6)
    """λ at the start: the prior mean weighs as much as this many observations."""


class Bayes(NamedTuple):
    beliefs: Records
    gamma: float
    by_vpi: bool
    by_mixture: bool
    student: Student
    scores: Vector
    weights: Vector


def create(
    task: Task, settings: BayesSettings, _: np.random.Generator, by_vpi: bool, by_mixture: bool
) -> Bayes:
    number = np.float64
    beliefs = records(
        task.n_states * task.n_actions, mu=number, lam=number, alpha=number, beta=number
    ).reshape(task.n_states, task.n_actions)
    beta = settings.deviation**2 * settings.prior_count * (PRIOR_ALPHA - 1)
    beliefs[:] = settings.start, settings.prior_count, PRIOR_ALPHA, beta
    student = student_tables()
    spaces = np.zeros(task.n_actions), np.zeros_like(student.nodes)
    return Bayes(beliefs, settings.gamma, by_vpi, by_mixture, student, *spaces)


@inlined
def _scale(belief: Any) -> float:
    """The Q-value is μ plus this times Student's t with 2α degrees of freedom."""
    return math.sqrt(belief.beta / (belief.lam * belief.alpha))


@inlined
def means(agent: Bayes, state: int, out: Vector) -> None:
    for action in range(len(out)):
        out[action] = agent.beliefs[state, action].mu


@inlined
def add_vpi(agent: Bayes, state: int, scores: Vector) -> None:
    """Turn the means in `scores` into eq. 3.9."""
    top = runner_up = -np.inf
    for action in range(len(scores)):
        top, runner_up = max(top, scores[action]), max(runner_up, min(top, scores[action]))
    for action in range(len(scores)):
        belief = agent.beliefs[state, action]
        # The best action gains below the runner-up, any other above the best; t is symmetric.
        gap, scale = top - min(belief.mu, runner_up), _scale(belief)
        scores[action] += scale * expected_excess(agent.student, 2 * belief.alpha, gap / scale)


@inlined
def act(agent: Bayes, state: int, rng: Rng) -> int:
    means(agent, state, agent.scores)
    if agent.by_vpi:
        add_vpi(agent, state, agent.scores)
    else:
        for action in range(len(agent.scores)):
            belief = agent.beliefs[state, action]
            agent.scores[action] += _scale(belief) * student_t(rng, 2 * belief.alpha)
    return argmax(agent.scores, rng)


@inlined
def moment_update(belief: Any, mean: float, variance: float) -> None:
    """Eq. 3.11, where M₁ is `mean` and M₂ − M₁² is `variance`."""
    error = mean - belief.mu
    belief.beta += (variance + belief.lam * error**2 / (belief.lam + 1)) / 2
    belief.mu += error / (belief.lam + 1)
    belief.lam += 1
    belief.alpha += 0.5


@inlined
def log_minus_digamma(inverse: float) -> float:
    """log α − ψ(α) at α = 1 / `inverse`, by a continued fraction good to 0.1% from α = 1."""
    square = inverse**2
    return inverse / 2 + square / (12 + 1.2 * square / (1 + 79 / 210 * square))


@inlined
def mixture_update(agent: Bayes, belief: Any, mean: float, scale: float, degrees: float) -> None:
    """The normal-gamma nearest to eq. 3.12, for a return of `mean` + `scale` × Student's t.

    Nearest in KL divergence, so it keeps the mixture's E[τ], E[τμ], E[τμ²] and E[log τ].
    """
    fill_weights(agent.student, degrees, agent.weights)
    lam, alpha = belief.lam + 1, belief.alpha + 0.5
    surprise = belief.lam / (2 * lam * belief.beta)
    total = mass = first = second = logs = 0.0
    for k in range(len(agent.weights)):
        weight, error = agent.weights[k], mean + scale * agent.student.nodes[k] - belief.mu
        growth = 1 + surprise * error**2  # of β, had this been the return
        share = weight / growth
        total, mass, logs = total + weight, mass + share, logs + weight * math.log(growth)
        first, second = first + share * error, second + share * error**2
    precision = alpha * mass / (total * belief.beta)
    error = first / mass
    belief.mu += error / lam
    belief.lam = 1 / (1 / lam + precision * max(second / mass - error**2, 0.0) / lam**2)

    inverse = 1 / alpha
    wanted = log_minus_digamma(inverse) + max(math.log(mass / total) + logs / total, 0.0)
    for _ in range(4):  # Newton's method
        step = (wanted - log_minus_digamma(inverse)) / (0.5 + inverse / 6)
        inverse = min(inverse + step, 1 / MIN_ALPHA)
    belief.alpha = 1 / inverse
    belief.beta = belief.alpha / precision


@inlined
def learn(agent: Bayes, state: int, action: int, reward: float, next_state: int, rng: Rng) -> None:
    belief = agent.beliefs[state, action]
    if next_state == TERMINAL:  # the return is known, and both updates are Bayes's rule
        moment_update(belief, reward, 0.0)
        return
    means(agent, next_state, agent.scores)
    best = agent.beliefs[next_state, argmax(agent.scores, rng)]
    mean = reward + agent.gamma * best.mu
    spread = agent.gamma**2 * best.beta * (best.lam + 1) / best.lam
    if agent.by_mixture:
        mixture_update(agent, belief, mean, math.sqrt(spread / best.alpha), 2 * best.alpha)
    else:
        moment_update(belief, mean, spread / (best.alpha - 1))  # eq. 3.10


AGENTS = [
    Agent(
        f"bayes_ql_{policy}_{update}",
        partial(create, by_vpi=policy == "vpi", by_mixture=update == "mixture"),
        act,
        learn,
        means,
        BayesSettings,
    )
    for policy in ("sampling", "vpi")
    for update in ("moment", "mixture")
]
