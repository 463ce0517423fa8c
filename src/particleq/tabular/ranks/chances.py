"""The probability that each action is the best (eq. 4.31)."""

import numpy as np

from particleq.tabular.belief import Belief
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.ranks import few, many
from particleq.tabular.ranks.kept import Order
from particleq.tabular.rng import Vector


@inlined
def _chances(belief: Belief, order: Order | None, state: int, own_rank: bool, out: Vector) -> None:
    # An action that lies wholly below another cannot be best, and changes no other's chance.
    floor, count = -np.inf, 0
    for action in range(len(out)):
        floor, out[action] = max(floor, belief.low[state, action]), 0
    for action in range(len(out)):
        belief.ranks.contenders[count] = action
        count += belief.high[state, action] >= floor
    contenders = belief.ranks.contenders[:count]
    if count == 1:
        out[contenders[0]] = 1
        return

    if order is None:  # of an argument, so numba compiles only the branch that a domain needs
        few.weigh(belief, state, contenders, floor, own_rank, out)
    else:
        many.weigh(belief, order, state, contenders, own_rank, out)
    weights = 0.0
    for action in contenders:
        weights += out[action]
    for action in contenders:
        out[action] /= weights


@inlined
def probability_of_being_best(belief: Belief, state: int, own_rank: bool, out: Vector) -> None:
    """out[a] ∝ Σ_i Π_{b ≠ a} #{j: x_b^j ≤ x_a^i}, normalised. `own_rank` includes b = a.

    One belief must always be asked with the same `own_rank`.
    """
    _chances(belief, belief.ranks.order, state, own_rank, out)
