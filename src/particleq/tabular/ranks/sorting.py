"""Sorting in compiled parts, which create no arrays."""

from typing import Any

from particleq.tabular.compile.decorators import inlined, outlined
from particleq.tabular.rng import Vector


@inlined
def _key(item: Any, values: Vector | None) -> float:
    return item if values is None else -values[item]


@outlined
def sort(items: Any, values: Vector | None) -> None:
    """Sort numbers upwards or, given `values`, places from the highest value down.

    Shell sort: in place, and one pass for particles that are still in order.
    """
    in_order = True
    for i in range(1, len(items)):
        in_order &= _key(items[i - 1], values) <= _key(items[i], values)
    gap = 1 if in_order else len(items)
    while gap > 1:
        gap = (gap // 3) | 1
        for i in range(gap, len(items)):
            item, j = items[i], i
            while j >= gap and _key(items[j - gap], values) > _key(item, values):
                items[j] = items[j - gap]
                j -= gap
            items[j] = item
