"""Eq. 4.31 among many actions, in time linear in their number.

Each member that stands above x lowers the product for x by at least 1 / M of itself. So only the
highest 62 M members have a term that can reach the last digit of the sum, however many there are.
"""

from particleq.tabular.belief import Belief
from particleq.tabular.compile.decorators import inlined, outlined
from particleq.tabular.compile.lanes import fits_lanes, numbers, row, total, write
from particleq.tabular.ranks.kept import Integers, Order
from particleq.tabular.ranks.sorting import sort
from particleq.tabular.rng import Vector

_NEGLIGIBLE = 2.0**-90
_HUGE = 2.0**500  # a power of two, so dividing by it changes no digit


@inlined
def _reorder(order: Order, descending: Integers, values: Vector, known: Integers) -> None:
    """Take out the members that have moved, sort them, and merge them back from the end."""
    kept = moved = 0
    for place in descending:
        if known[order.action_of[place]]:
            descending[kept] = place
            kept += 1
        else:
            order.moved[moved] = place
            moved += 1
    sort(order.moved[:moved], values)
    while moved:
        lowest = order.moved[moved - 1]
        while kept and values[descending[kept - 1]] < values[lowest]:
            descending[kept + moved - 1] = descending[kept - 1]
            kept -= 1
        descending[kept + moved - 1] = lowest
        moved -= 1
    for action in range(len(known)):
        known[action] = True


@inlined
def _list_highest(order: Order, descending: Integers, values: Vector, size: int) -> int:
    """Note the places of the members whose terms matter, and return how many there are."""
    for action in range(len(order.n_places)):
        order.n_places[action] = 0
    end, chance_all_lower = 0, 1.0
    while chance_all_lower > _NEGLIGIBLE:
        first, end = end, end + 1
        while end < len(descending) and values[descending[end]] == values[descending[first]]:
            end += 1
        for k in range(first, end):
            action = order.action_of[descending[k]]
            above = order.n_places[action]
            order.places[action, above], order.first_lower[k] = k, end
            order.n_places[action] += 1
            chance_all_lower *= (size - above - 1) / (size - above)
    return end


@inlined
def _scale(values: Vector, factor: float) -> None:
    for k in range(len(values)):
        values[k] *= factor


@inlined
def _multiply(order: Order, products: Vector, action: int, size: int, own_rank: bool) -> None:
    """Multiply the product for each x by #{j: x_action^j ≤ x}, which falls in steps."""
    own, start = order.places[action, : order.n_places[action]], 0
    for above, k in enumerate(own):
        order.saved[above] = products[k]
    for above, k in enumerate(own):
        _scale(products[start : order.first_lower[k]], size - above)
        start = order.first_lower[k]
    _scale(products[start:], size - len(own))
    if not own_rank:
        for above, k in enumerate(own):
            products[k] = order.saved[above]


@outlined
def weigh(
    belief: Belief, order: Order, state: int, contenders: Integers, own_rank: bool, out: Vector
) -> None:
    """out[a] ∝ Σ_i Π_b #{j: x_b^j ≤ x_a^i}."""
    members, size = belief.members.padded[state], belief.members.size
    values, descending = members.reshape(members.size), order.descending[state]
    _reorder(order, descending, values, belief.ranks.known[state])
    products = order.products[: _list_highest(order, descending, values, size)]
    for k in range(len(products)):
        products[k] = 1
    for b in contenders:
        _multiply(order, products, b, size, own_rank)
        if products[0] > _HUGE:
            _scale(products, 1 / _HUGE)

    terms = row(belief.ranks.work, 0)
    for a in contenders:
        write(terms, 0)
        for above, k in enumerate(order.places[a, : order.n_places[a]]):
            # Summed in the order in which `few` sums them, so that both round alike.
            i = descending[k] - a * members.shape[1] if fits_lanes(terms) else size - 1 - above
            numbers(terms)[i] = products[k]
        out[a] = total(terms)
