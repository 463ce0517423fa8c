"""What a belief keeps between questions, so that only the actions that moved are ranked again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from particleq.tabular.compile.lanes import Sets, new_sets, padded_size
from particleq.tabular.rng import Vector

FEW_ACTIONS = 48
"""Up to here, a count for every pair of actions costs less than an order of all members."""
_BUDGET = 2**26  # counts: 128 MB

Integers = NDArray[np.int64]


class Order(NamedTuple):
    descending: NDArray[np.int32]
    """[state, k]: the k-th highest member, as its place among the state's padded sets."""
    action_of: NDArray[np.int32]
    """The action at each such place."""

    moved: NDArray[np.int32]
    products: Vector
    first_lower: Integers
    """[k]: where the members below the k-th highest begin."""
    places: Integers
    """[action, j]: where its j-th highest member stands in the order."""
    n_places: Integers
    saved: Vector


class Ranks(NamedTuple):
    known: NDArray[np.bool_]
    """[state, action]: `counts` or `order` is up to date among the actions marked here."""
    counts: Sets
    """[slot, a, b, i]: how many members of b are at most the i-th of a. For few actions."""
    owner: Integers
    """The state in each slot. In a large domain, states take turns."""
    order: Order | None
    """For many actions."""

    contenders: Integers
    work: Sets
    """A set for each action."""


def _new_order(n_states: int, n_actions: int, size: int) -> Order:
    places = np.arange(n_actions * padded_size(size), dtype=np.int32).reshape(n_actions, -1)
    members = places[:, :size].ravel()
    return Order(
        descending=np.tile(members, (n_states, 1)),
        action_of=places.ravel() // np.int32(places.shape[1]),
        moved=np.zeros_like(members),
        products=np.zeros(len(members)),
        first_lower=np.zeros(len(members), np.int64),
        places=np.zeros((n_actions, size), np.int64),
        n_places=np.zeros(n_actions, np.int64),
        saved=np.zeros(size),
    )


def new_ranks(n_states: int, n_actions: int, size: int) -> Ranks:
    few = n_actions <= FEW_ACTIONS
    slots = min(n_states, max(1, _BUDGET // (n_actions**2 * padded_size(size)))) if few else 0
    return Ranks(
        known=np.zeros((n_states, n_actions), bool),
        counts=new_sets(slots, n_actions, n_actions, size, dtype=np.uint16),
        owner=np.full(slots, -1),
        order=None if few else _new_order(n_states, n_actions, size),
        contenders=np.zeros(n_actions, np.int64),
        work=new_sets(n_actions, size),
    )
