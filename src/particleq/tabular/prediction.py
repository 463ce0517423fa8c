"""The value of a given policy from experience alone: Monte Carlo and TD(λ) (section 2.3.2)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from particleq.domains.mdp import TERMINAL, FiniteMDP
from particleq.errors import UserError
from particleq.tabular.compile.decorators import compiled
from particleq.tabular.loop import Integers
from particleq.tabular.rng import Rng, Vector, draw, new_rng
from particleq.tabular.schedules import Schedule, rate, schedule

_FAINTEST_TRACE = 1e-12


class Trajectory(NamedTuple):
    """Consecutive steps. A new episode follows each whose next state is `TERMINAL`."""

    n_states: int
    states: Integers
    rewards: Vector
    next_states: Integers


@compiled
def _walk(
    start: Vector, bounds: Integers, cumulative: Vector, successors: Integers, steps: int, rng: Rng
) -> tuple[Integers, Integers]:
    states, outcomes, state = np.empty(steps, np.int64), np.empty(steps, np.int64), TERMINAL
    for step in range(steps):
        states[step] = state = draw(start, 0, len(start) - 1, rng) if state == TERMINAL else state
        outcomes[step] = draw(cumulative, bounds[state], bounds[state + 1] - 1, rng)
        state = successors[outcomes[step]]
    return states, outcomes


def follow(mdp: FiniteMDP, policy: ArrayLike, steps: int, seed: int = 0) -> Trajectory:
    """Play `policy`, the probability of each action in each state, for `steps` steps."""
    policy = np.asarray(policy, float)
    shape = mdp.n_states, mdp.n_actions
    if policy.shape != shape or (policy < 0).any() or not np.allclose(policy.sum(axis=1), 1):
        raise UserError(f"policy must have the shape {shape}, with probabilities that sum to 1.")
    bounds = mdp.offsets[:: mdp.n_actions]
    running = np.concatenate([[0], np.cumsum(policy.ravel()[mdp.pair] * mdp.probability)])
    cumulative = running[1:] - running[bounds[mdp.pair // mdp.n_actions]]
    start = np.cumsum(mdp.start)
    states, outcomes = _walk(start, bounds, cumulative, mdp.next_state, steps, new_rng(seed))
    return Trajectory(mdp.n_states, states, mdp.reward[outcomes], mdp.next_state[outcomes])


def _check(trajectory: Trajectory, **shares: float) -> Trajectory:
    for name, share in shares.items():
        if not 0 <= share <= 1:
            raise UserError(f"{name} must be from 0 to 1, not {share}.")
    n_states, *columns = trajectory
    states, rewards, ends = map(np.array, columns, (np.int64, float, np.int64), strict=True)
    if not len(states) == len(rewards) == len(ends):
        raise UserError("states, rewards and next_states must have the same length.")
    if ((states < 0) | (states >= n_states) | (ends < TERMINAL) | (ends >= n_states)).any():
        raise UserError(f"The trajectory has a state outside 0 to {n_states - 1}.")
    return Trajectory(n_states, states, rewards, ends)


@compiled
def _monte_carlo(trajectory: Trajectory, gamma: float, first_visit: bool) -> tuple[Vector, Vector]:
    n_states, states, rewards, next_states = trajectory
    totals, counts, began = np.zeros(n_states), np.zeros(n_states), 0
    returns, last_seen = np.zeros(len(states)), np.full(n_states, -1)
    for end in range(len(states)):
        if next_states[end] == TERMINAL:
            future = 0.0
            for step in range(end, began - 1, -1):
                returns[step] = future = rewards[step] + gamma * future
            for step in range(began, end + 1):
                if not first_visit or last_seen[states[step]] < began:
                    totals[states[step]] += returns[step]
                    counts[states[step]] += 1
                last_seen[states[step]] = step
            began = end + 1
    return totals, counts


def monte_carlo(trajectory: Trajectory, gamma: float, first_visit: bool = True) -> Vector:
    """Each state's mean return in the finished episodes (eq. 2.22 with α = 1/n); NaN if none."""
    totals, counts = _monte_carlo(_check(trajectory, gamma=gamma), float(gamma), first_visit)
    if not counts.any():
        raise UserError("Monte Carlo needs an episode that ends. TD does not.")
    return totals / np.where(counts > 0, counts, np.nan)


@compiled
def _td(trajectory: Trajectory, gamma: float, trace_decay: float, rates: Schedule) -> Vector:
    n_states, states, rewards, next_states = trajectory
    values, visits, began = np.zeros(n_states), np.zeros(n_states, np.int64), 0
    for now in range(len(states)):
        ends = next_states[now] == TERMINAL
        future = 0.0 if ends else values[next_states[now]]
        error = rewards[now] + gamma * future - values[states[now]]
        visits[states[now]] += 1
        step, trace = now, 1.0
        while step >= began and trace > _FAINTEST_TRACE:
            values[states[step]] += rate(rates, visits[states[step]]) * trace * error
            step, trace = step - 1, trace * gamma * trace_decay
        began = now + 1 if ends else began
    return values


def temporal_difference(
    trajectory: Trajectory,
    gamma: float,
    trace_decay: float = 0.0,
    learning_rate: float = 1.0,
    learning_rate_decay: float = 0.7,
) -> Vector:
    """TD(λ) with accumulating traces, starting from 0. λ is `trace_decay`; 0 gives eq. 2.22."""
    rates = {"learning_rate": learning_rate, "learning_rate_decay": learning_rate_decay}
    trajectory = _check(trajectory, gamma=gamma, trace_decay=trace_decay, **rates)
    return _td(trajectory, float(gamma), float(trace_decay), schedule(*rates.values()))
