"""Exact values of a known MDP (section 2.2)."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

from particleq.domains.episodes import measure_episode, total_with_restarts
from particleq.domains.mdp import TERMINAL, FiniteMDP

Values = NDArray[np.float64]
Policy = NDArray[np.float64]
"""The probability of each action in each state."""

_PRECISION = 1e-12  # relative to the largest value


def backup(mdp: FiniteMDP, rewards: Values, values: Values, gamma: float) -> Values:
    """Q(s, a) = R(s, a) + γ Σ P(s' | s, a) V(s')."""
    return rewards + gamma * (mdp.transitions @ values).reshape(rewards.shape)


def greedy(q: Values) -> Policy:
    """The first best action in each state, ignoring differences that are only rounding."""
    best = q >= q.max(axis=1, keepdims=True) - 1e3 * _PRECISION * np.abs(q).max()
    return np.eye(q.shape[1])[best.argmax(axis=1)]


def uniform(mdp: FiniteMDP) -> Policy:
    return np.full((mdp.n_states, mdp.n_actions), 1 / mdp.n_actions)


def value_iteration(mdp: FiniteMDP, gamma: float) -> Values:
    """Q* by repeated Bellman optimality backups (section 2.2.3)."""
    rewards, values = mdp.expectation(mdp.reward), np.zeros(mdp.n_states)
    while True:
        q = backup(mdp, rewards, values, gamma)
        previous, values = values, q.max(axis=1)
        if np.abs(values - previous).max() <= _PRECISION * np.abs(values).max():
            return q


def _follow(mdp: FiniteMDP, policy: Policy) -> tuple[sparse.csr_array, Values]:
    """The transitions and rewards of the Markov chain that `policy` makes."""
    pairs = np.arange(policy.size)
    choice = sparse.csr_array((policy.ravel(), (pairs // mdp.n_actions, pairs)))
    choice.eliminate_zeros()
    return choice @ mdp.transitions, choice @ mdp.expectation(mdp.reward).ravel()


def policy_evaluation(mdp: FiniteMDP, policy: Policy, gamma: float) -> Values:
    """V of `policy`: the solution of its Bellman equation."""
    chain, rewards = _follow(mdp, policy)
    return np.atleast_1d(spsolve((sparse.eye_array(mdp.n_states) - gamma * chain).tocsc(), rewards))


def policy_iteration_steps(mdp: FiniteMDP, gamma: float) -> Iterator[tuple[Values, Values]]:
    """V and Q of each policy in turn, from uniform play until it stays the same (section 2.2.2)."""
    rewards, policy = mdp.expectation(mdp.reward), uniform(mdp)
    while True:
        values = policy_evaluation(mdp, policy, gamma)
        q = backup(mdp, rewards, values, gamma)
        yield values, q
        previous, policy = policy, greedy(q)
        if np.array_equal(policy, previous):
            return


def policy_iteration(mdp: FiniteMDP, gamma: float) -> Values:
    """Q* by policy iteration."""
    return deque(policy_iteration_steps(mdp, gamma), maxlen=1)[0][1]


def _measure(mdp: FiniteMDP, policy: Policy, length: int, measure: Callable[..., float]) -> float:
    """`measure` of the expected reward, and the chance of ending, at each step of an episode."""
    chain, rewards = _follow(mdp, policy)
    endings = (policy * mdp.expectation(mdp.next_state == TERMINAL)).sum(axis=1)
    return measure_episode(chain, mdp.start, np.stack([rewards, endings]), length, measure)


def expected_score(mdp: FiniteMDP, policy: Policy, episode_length: int) -> float:
    """The expected undiscounted return of one episode."""
    return _measure(mdp, policy, episode_length, lambda paid, _: float(paid.sum()))


def expected_total_reward(mdp: FiniteMDP, policy: Policy, episode_length: int, steps: int) -> float:
    """The expected reward of `steps` steps, in which a new episode follows each that ends."""
    total = partial(total_with_restarts, steps=steps)
    return _measure(mdp, policy, min(episode_length, steps), total)
