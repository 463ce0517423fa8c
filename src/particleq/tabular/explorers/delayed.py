"""Delayed Q-learning (section 3.1.5): optimistic values, lowered only by a batch of samples."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from particleq.domains.mdp import TERMINAL
from particleq.tabular.agent import Agent, Settings, Task
from particleq.tabular.belief import Table
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.explorers.records import Records, records
from particleq.tabular.explorers.scales import reward_unit
from particleq.tabular.rng import Rng, Vector, argmax


class DelayedSettings(Settings):
    delay: int = Field(ge=1, le=10**12)
    """m, the samples in an attempted update."""
    margin: float = Field(ge=0, le=1e6)
    """ε₁, in units of (1 − γ)(`q_max` − `q_min`)."""


class Delayed(NamedTuple):
    q: Table
    attempts: Records
    """A pair is `resting` where the thesis's flag LEARN is false."""
    clock: Records
    gamma: float
    delay: int
    margin: float


def create(task: Task, settings: DelayedSettings, _: np.random.Generator) -> Delayed:
    q = np.full((task.n_states, task.n_actions), settings.q_max)
    attempts = records(q.size, total=np.float64, samples=np.int64, began=np.int64, resting=np.bool_)
    return Delayed(
        q,
        attempts.reshape(q.shape),
        records(1, now=np.int64, last_update=np.int64),
        settings.gamma,
        settings.delay,
        settings.margin * reward_unit(settings),
    )


@inlined
def act(agent: Delayed, state: int, rng: Rng) -> int:
    return argmax(agent.q[state], rng)


@inlined
def learn(
    agent: Delayed, state: int, action: int, reward: float, next_state: int, rng: Rng
) -> None:
    attempt, clock = agent.attempts[state, action], agent.clock[0]
    clock.now += 1
    if attempt.resting and attempt.began > clock.last_update:
        return
    if attempt.samples == 0:
        attempt.began, attempt.resting = clock.now, False
    attempt.samples += 1
    attempt.total += reward
    if next_state != TERMINAL:
        attempt.total += agent.gamma * agent.q[next_state, argmax(agent.q[next_state], rng)]

    if attempt.samples == agent.delay:
        mean = attempt.total / agent.delay
        if agent.q[state, action] - mean >= 2 * agent.margin:  # eq. 3.8
            agent.q[state, action] = mean + agent.margin  # eq. 3.7
            clock.last_update = clock.now
        else:
            attempt.resting = attempt.began > clock.last_update
        attempt.total, attempt.samples = 0.0, 0


@inlined
def values(agent: Delayed, state: int, out: Vector) -> None:
    for action in range(len(out)):
        out[action] = agent.q[state, action]


AGENTS = [Agent("delayed_ql", create, act, learn, values, DelayedSettings)]
