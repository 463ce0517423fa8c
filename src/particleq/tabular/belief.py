"""What an ensemble believes of each Q-value: M equally likely members (eq. 4.1 and 4.2).

The members are particles, bootstrapped estimates or, with M = 1, a plain Q-value.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from particleq.tabular.compile.decorators import inlined
from particleq.tabular.compile.lanes import (
    Row,
    Sets,
    largest,
    new_sets,
    numbers,
    row,
    smallest,
    total,
    write,
)
from particleq.tabular.ranks.kept import Ranks, new_ranks

Table = NDArray[np.float64]


class Belief(NamedTuple):
    members: Sets
    """Indexed by state, action and member."""
    mean: Table
    low: Table
    high: Table
    """With `mean` and `low`, a summary of each set of members, which lets most work be skipped."""
    ranks: Ranks


def new_belief(start: Table) -> Belief:
    """`start` is indexed by state, action and member."""
    members = new_sets(*start.shape)
    values = members.values
    values[:] = start
    summary = values.mean(axis=2), values.min(axis=2), values.max(axis=2)
    return Belief(members, *summary, new_ranks(*start.shape))


@inlined
def summarise(belief: Belief, state: int, action: int) -> None:
    """Bring the summary up to date after writing to the members of (state, action)."""
    x = row(belief.members, state, action)
    mean, low, high = total(x) / len(numbers(x)), smallest(x), largest(x)
    belief.mean[state, action] = mean
    belief.low[state, action], belief.high[state, action] = low, high
    belief.ranks.known[state, action] = False


@inlined
def move_towards(
    belief: Belief, state: int, action: int, reward: float, gamma: float, following: Row, rate: Row
) -> None:
    """x ← x + α (r + γ x′ − x): eq. 4.32 for particles, and eq. 2.25 for one Q-value."""
    x = row(belief.members, state, action)
    write(x, x + rate * (reward + gamma * following - x))
    summarise(belief, state, action)


@inlined
def average(belief: Belief, state: int, action: int, first: int, second: int) -> None:
    """Make the members of `state` the means of those of the states `first` and `second`."""
    one, two = row(belief.members, first, action), row(belief.members, second, action)
    write(row(belief.members, state, action), (one + two) * 0.5)
    summarise(belief, state, action)
