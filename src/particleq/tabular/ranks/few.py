"""Eq. 4.31 among few actions, from the ranks of each action's members in each other action."""

from particleq.tabular.belief import Belief
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.compile.lanes import (
    LANES,
    Row,
    block_of,
    fits_lanes,
    numbers,
    rank,
    row,
    total,
    write,
)
from particleq.tabular.ranks.kept import Integers
from particleq.tabular.ranks.sorting import sort
from particleq.tabular.rng import Vector


@inlined
def _count_at_most(points: Row, among: Row, out: Row) -> None:
    """out[i] = #{x in among: x ≤ points[i]}. Sets larger than the lanes must be sorted."""
    others = numbers(among)
    if fits_lanes(points):
        write(out, rank(points, others))
        return
    passed = 0  # merging a block at a time keeps the time linear
    for start in range(0, len(others), LANES):
        block, reach = block_of(points, start), passed
        highest = numbers(block)[-1]
        while reach < len(others) and others[reach] <= highest:
            reach += 1
        write(block_of(out, start), passed + rank(block, others[passed:reach]))
        passed = reach


@inlined
def _members(belief: Belief, state: int, action: int) -> Row:
    x = row(belief.members, state, action)
    return x if fits_lanes(x) else row(belief.ranks.work, action)


@inlined
def _recount(belief: Belief, state: int, contenders: Integers, floor: float, own_rank: bool) -> int:
    """Bring the counts among the contenders up to date, and return their slot."""
    ranks, known = belief.ranks, belief.ranks.known[state]
    slot = state if state < len(ranks.owner) else state % len(ranks.owner)
    kept, ranks.owner[slot] = ranks.owner[slot] == state, state
    for action in range(len(known)):
        known[action] &= kept & (belief.high[state, action] >= floor)
    if not fits_lanes(row(ranks.work, 0)):
        for action in contenders:
            write(row(ranks.work, action), row(belief.members, state, action))
            sort(numbers(row(ranks.work, action)), None)

    for a in contenders:
        if not known[a]:
            x = _members(belief, state, a)
            for b in contenders:
                if known[b]:
                    y = _members(belief, state, b)
                    _count_at_most(x, y, row(ranks.counts, slot, a, b))
                    _count_at_most(y, x, row(ranks.counts, slot, b, a))
            if own_rank:
                _count_at_most(x, x, row(ranks.counts, slot, a, a))
            else:
                write(row(ranks.counts, slot, a, a), 1)
            known[a] = True
    return slot


@inlined
def weigh(
    belief: Belief, state: int, contenders: Integers, floor: float, own_rank: bool, out: Vector
) -> None:
    """out[a] = Σ_i Π_b #{j: x_b^j ≤ x_a^i}."""
    slot, product = _recount(belief, state, contenders, floor, own_rank), row(belief.ranks.work, 0)
    for a in contenders:
        write(product, 1)
        for b in contenders:
            write(product, product * row(belief.ranks.counts, slot, a, b))
        out[a] = total(product)
