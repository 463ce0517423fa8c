"""A finite MDP, stored as the list of outcomes of each state and action."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from particleq.errors import UserError

if TYPE_CHECKING:
    from scipy import sparse

TERMINAL = -1
"""The next state of an outcome that ends the episode."""

MAX_STATES = 500_000
_TOLERANCE = 1e-6  # on sums of probabilities, which may come from single precision

Outcome = tuple[float, Any, float]
"""Probability, next state (None if the episode ends) and reward."""


@dataclass(frozen=True, eq=False, repr=False)
class FiniteMDP:
    """Build one with `from_arrays` or `from_rules`.

    The outcomes of action `a` in state `s` are entries `offsets[i]:offsets[i + 1]` of
    `probability`, `next_state` and `reward`, where `i = s * n_actions + a`.
    """

    n_actions: int
    offsets: NDArray[np.int64]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int64]
    reward: NDArray[np.float64]
    start: NDArray[np.float64]
    """The probability of starting in each state."""
    labels: Sequence[Any] = ()
    """What each state stands for, if the model came from rules."""

    def __post_init__(self) -> None:
        self._refuse(self.pair[~(self.probability >= 0)], "has a negative or NaN probability")
        self._refuse(self.pair[~np.isfinite(self.reward)], "has a reward that is NaN or infinite")
        outside = (self.next_state < TERMINAL) | (self.next_state >= self.n_states)
        self._refuse(self.pair[outside], "leads to a state that does not exist")
        totals = self.expectation(1.0).ravel()
        if (wrong := np.flatnonzero(np.abs(totals - 1) > _TOLERANCE)).size:
            self._refuse(wrong, f"has probabilities that sum to {totals[wrong[0]]:.8g}, not 1")
        if not (self.start >= 0).all() or abs(self.start.sum() - 1) > _TOLERANCE:
            raise UserError("The start probabilities must be non-negative and sum to 1.")

    def _refuse(self, pairs: NDArray[np.int64], fault: str) -> None:
        if pairs.size:
            state, action = divmod(int(pairs[0]), self.n_actions)
            label = (
                f" ({self.labels[state]!r})" if self.labels and self.labels[state] != state else ""
            )
            raise UserError(f"State {state}{label}, action {action} {fault}.")

    def __repr__(self) -> str:
        return f"FiniteMDP({self.n_states} states, {self.n_actions} actions)"

    @property
    def n_states(self) -> int:
        return len(self.start)

    @cached_property
    def pair(self) -> NDArray[np.int64]:
        """`state * n_actions + action` of each outcome."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @cached_property
    def digest(self) -> str:
        """A hash of the dynamics, by which results tell whether their domain has changed."""
        arrays = self.offsets, self.probability, self.next_state, self.reward, self.start
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]

    @cached_property
    def transitions(self) -> sparse.csr_array:
        """P(s' | s, a) with a row for each pair; what a row lacks of 1 ends the episode."""
        from scipy import sparse

        goes_on = self.next_state != TERMINAL
        return sparse.csr_array(
            (self.probability[goes_on], (self.pair[goes_on], self.next_state[goes_on])),
            shape=(self.n_states * self.n_actions, self.n_states),
        )

    def expectation(self, of_outcomes: ArrayLike) -> NDArray[np.float64]:
        """The expectation, for each state and action, of a number given for each outcome."""
        weighted = self.probability * np.asarray(of_outcomes)
        totals = np.bincount(self.pair, weighted, self.n_states * self.n_actions)
        return totals.astype(float).reshape(self.n_states, self.n_actions)

    def outcomes(self, state: int, action: int) -> list[tuple[float, int, float]]:
        pair = state * self.n_actions + action
        span = slice(self.offsets[pair], self.offsets[pair + 1])
        columns = self.probability[span], self.next_state[span], self.reward[span]
        return list(zip(*(column.tolist() for column in columns), strict=True))

    @classmethod
    def from_rules(
        cls,
        start: Mapping[Any, float],
        n_actions: int,
        outcomes: Callable[[Any, int], Iterable[Outcome]],
        states: Iterable[Hashable] = (),
    ) -> FiniteMDP:
        """The MDP over `states`, in that order, and all others reachable from them or `start`."""
        labels = list(dict.fromkeys([*states, *start]))
        number: dict[Any, int] = {None: TERMINAL} | {label: i for i, label in enumerate(labels)}
        offsets, rows = [0], []
        for label in labels:  # grows while we walk it
            if len(labels) > MAX_STATES:
                raise UserError(f"The domain has more than {MAX_STATES:,} states.")
            for action in range(n_actions):
                merged: dict[tuple[int, float], float] = {}
                for probability, successor, reward in outcomes(label, action):
                    if probability == 0:
                        continue
                    if probability < 0:  # merging could hide it
                        raise UserError(
                            f"State {label!r}, action {action} has a negative probability."
                        )
                    if successor not in number:
                        number[successor] = len(labels)
                        labels.append(successor)
                    key = number[successor], reward
                    merged[key] = merged.get(key, 0) + probability
                rows += [(probability, *key) for key, probability in merged.items()]
                offsets.append(len(rows))
        chances, successors, rewards = np.array(rows, float).reshape(-1, 3).T.copy()
        starts = np.array([start.get(label, 0) for label in labels], float)
        return cls(
            n_actions, np.array(offsets), chances, successors.astype(int), rewards, starts, labels
        )

    @classmethod
    def from_arrays(
        cls, transitions: Any, rewards: Any, start: ArrayLike = 0, terminal: ArrayLike = ()
    ) -> FiniteMDP:
        """The MDP with P(s' | s, a) = `transitions[s, a, s']`.

        `rewards` is indexed by `[s, a]` or `[s, a, s']`. Either may be a SciPy sparse matrix, with
        the row `s * n_actions + a` in place of `[s, a]`. `start` is a state or a probability for
        each state. Entering a state in `terminal` (numbers, or a mask) ends the episode.
        """
        from particleq.domains.arrays import read_arrays

        return cls(*read_arrays(transitions, rewards, start, terminal))

    @classmethod
    def from_mdptoolbox(
        cls, transitions: Any, rewards: Any, start: ArrayLike = 0, terminal: ArrayLike = ()
    ) -> FiniteMDP:
        """The MDP with P(s' | s, a) = `transitions[a][s, s']`, as pymdptoolbox lays it out.

        `rewards` is indexed by `[s]`, `[s, a]` or `[a][s, s']`. Each matrix may be sparse.
        """
        from particleq.domains.arrays import read_toolbox

        return cls.from_arrays(*read_toolbox(transitions, rewards), start, terminal)
