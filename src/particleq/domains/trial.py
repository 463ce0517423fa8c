"""Holds a model against seeded play of the environment that it stands for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import isclose
from typing import Any

import numpy as np
from numpy.typing import NDArray

from particleq.domains.mdp import TERMINAL, FiniteMDP

RESETS = 1_000
STEPS = 10_000
"""Of random play, and at least as many of play that avoids endings."""
MAX_SEARCH = 1_000_000
"""Steps in which to meet every outcome."""
_FALSE_ALARM = 1e-6


class Mismatch(Exception):
    """What the environment did, and what the model says instead."""


def hold_against_play(env: Any, mdp: FiniteMDP, check_starts: bool) -> list[int]:
    """Raise a `Mismatch` if `env` is not `mdp`. Return the length at which it truncates, if any."""
    from particleq.domains import solvers

    with _borrowed(env):
        trial, dice = _Trial(env, mdp, check_starts), np.random.default_rng(0)
        for _ in range(RESETS):
            trial.reset()
        for _ in range(min(MAX_SEARCH, STEPS + 100 * len(mdp.reward))):
            if not trial.unmet:
                break
            trial.play(1, trial.towards_unmet)
        trial.play(STEPS, lambda _: int(dice.integers(mdp.n_actions)))
        # Only long episodes show a time limit.
        endings = replace(mdp, reward=-1.0 * (mdp.next_state == TERMINAL))
        safest = solvers.value_iteration(endings, 0.99).argmax(axis=1).tolist()
        trial.play(max(STEPS, 4 * mdp.n_states * mdp.n_actions), safest.__getitem__)
    trial.check_frequencies()
    return trial.time_limit()


@contextmanager
def _borrowed(env: Any) -> Iterator[None]:
    """Play without a window, and leave the owner's random numbers as they were."""
    inner = env.unwrapped
    mode, generator = inner.render_mode, inner.np_random
    if mode == "human":
        inner.render_mode = None
    try:
        env.reset(seed=0)
        yield
    finally:
        inner.render_mode, inner.np_random = mode, generator


def _unlikely(counts: NDArray, tries: NDArray | int, chances: NDArray) -> int | None:
    """The count that fits its chance worst, if it is beyond a binomial test of them all."""
    from scipy import stats

    drawn = stats.binom(tries, chances.clip(max=1))
    tails = np.minimum(drawn.cdf(counts), drawn.sf(counts - 1))
    return int(tails.argmin()) if tails.min() * len(tails) < _FALSE_ALARM else None


class _Trial:
    def __init__(self, env: Any, mdp: FiniteMDP, check_starts: bool) -> None:
        self.env, self.mdp, self.check_starts = env, mdp, check_starts
        self.offsets = mdp.offsets.tolist()
        columns = mdp.probability, mdp.next_state, mdp.reward
        self.outcomes = list(zip(*(column.tolist() for column in columns), strict=True))
        self.counts = [0] * len(self.outcomes)
        self.starts = np.zeros(mdp.n_states, int)
        self.visited: set[int] = set()
        self.unmet = 0
        """How many outcomes of the visited states have not happened yet."""
        self.distance = [0.0] * (mdp.n_states + 1)
        """At least how many steps lead from each state to one of those; last, from an ending."""
        self.cuts: set[int] = set()
        self.longest_uncut = self.length = self.state = 0

    def _of(self, state: int, action: int) -> range:
        pair = state * self.mdp.n_actions + action
        return range(self.offsets[pair], self.offsets[pair + 1])

    def _enter(self, state: int) -> None:
        self.state = state
        if state not in self.visited:
            self.visited.add(state)
            self.unmet += self._of(state, self.mdp.n_actions - 1).stop - self._of(state, 0).start

    def _number(self, observation: Any) -> int:
        number = np.asarray(observation)
        if number.ndim or number.dtype.kind not in "iu" or not 0 <= number < self.mdp.n_states:
            raise Mismatch(f"the observation {observation!r} is not the number of a state")
        return int(number)

    def reset(self) -> None:
        self._enter(self._number(self.env.reset()[0]))
        self.starts[self.state] += 1
        self.length, self.distance[TERMINAL] = 0, self.distance[self.state]

    def towards_unmet(self, state: int) -> int:
        """Real-time dynamic programming (Barto, Bradtke and Singh, 1995) on `distance`."""
        costs = [
            sum(
                self.outcomes[i][0] * (1 + self.distance[self.outcomes[i][1]])
                for i in self._of(state, action)
                if self.counts[i]
            )
            for action in range(self.mdp.n_actions)
        ]
        self.distance[state] = min(costs)
        return costs.index(min(costs))

    def play(self, steps: int, policy: Callable[[int], int]) -> None:
        first_action = int(self.env.action_space.start)
        for _ in range(steps):
            action = policy(self.state)
            observation, reward, ended, cut, _info = self.env.step(first_action + action)
            to = TERMINAL if ended else self._number(observation)
            self._count(action, to, float(reward))
            self.length += 1
            if not ended:
                self._enter(to)
                if cut:
                    self.cuts.add(self.length)
                else:
                    self.longest_uncut = max(self.longest_uncut, self.length)
            if ended or cut:
                self.reset()

    def _count(self, action: int, to: int, reward: float) -> None:
        listed = self._of(self.state, action)
        best = min(
            listed, key=lambda i: (self.outcomes[i][1] != to, abs(self.outcomes[i][2] - reward))
        )
        if self.outcomes[best][1] != to or not isclose(
            self.outcomes[best][2], reward, rel_tol=1e-6
        ):
            raise Mismatch(
                f"in state {self.state}, action {action} gave {_words(to, reward)}, and the table "
                f"has {' or '.join(_words(*self.outcomes[i][1:]) for i in listed[:4])}"
            )
        self.unmet -= self.counts[best] == 0
        self.counts[best] += 1

    def check_frequencies(self) -> None:
        mdp, counts, resets = self.mdp, np.array(self.counts), self.starts.sum()
        if self.check_starts and (i := _unlikely(self.starts, resets, mdp.start)) is not None:
            raise Mismatch(
                f"{self.starts[i]} of {resets} episodes started in state {i}, and "
                f"`initial_state_distrib` gives it the probability {mdp.start[i]:.3g}"
            )
        tries = np.bincount(mdp.pair, counts).astype(int)[mdp.pair]
        if (i := _unlikely(counts, tries, mdp.probability)) is not None:
            state, action = divmod(mdp.pair[i], mdp.n_actions)
            raise Mismatch(
                f"in state {state}, action {action} gave {_words(*self.outcomes[i][1:])} in "
                f"{counts[i]} of {tries[i]} tries, and the table has the probability "
                f"{mdp.probability[i]:.3g}"
            )

    def time_limit(self) -> list[int]:
        if self.cuts and min(self.cuts) <= self.longest_uncut:
            raise Mismatch(
                f"it truncated one episode after {min(self.cuts)} steps and let another go on, "
                "which is no time limit"
            )
        return list(self.cuts)


def _words(to: int, reward: float) -> str:
    return f"{'termination' if to == TERMINAL else f'state {to}'} with reward {reward:.7g}"
