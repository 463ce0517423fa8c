"""Rates that fall with a visit count: initial / n^decay (eq. 5.1)."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from particleq.tabular.compile.decorators import inlined, natural
from particleq.tabular.compile.lanes import LANES, Row, indices, numbers, window, write
from particleq.tabular.rng import Vector

TABLE_SIZE = 2**17


class Schedule(NamedTuple):
    initial: float
    decay: float
    table: Vector
    """The first values, because a power costs as much as the rest of a Q-learning step."""


@lru_cache(maxsize=32)
def schedule(initial: float, decay: float) -> Schedule:
    # float_power calls the C library; `**` rounds differently from one processor to the next.
    powers = np.float_power(np.arange(TABLE_SIZE + LANES).clip(1), -decay)
    table = initial * powers
    table.flags.writeable = False  # runs share it
    return Schedule(float(initial), float(decay), table)


@inlined
def rate(schedule: Schedule, n: int) -> float:
    """The value at the n-th visit, counted from 1."""
    if n < TABLE_SIZE:
        return schedule.table[natural(n)]
    return schedule.initial * float(n) ** -schedule.decay


@inlined
def consecutive_rates(schedule: Schedule, n: int, room: Row) -> Row:
    """The values at visits n, n + 1, …: a stretch of the table, or else written to `room`."""
    size = len(numbers(room))
    if n + size <= TABLE_SIZE:
        return window(schedule.table, n, room)
    if n < 1000 * size:
        for k in range(size):
            numbers(room)[k] = rate(schedule, n + k)
    else:
        # One power serves all: the series of (1 + i/n)^−decay is exact to twelve digits here.
        linear = -schedule.decay / n
        square = linear * (-schedule.decay - 1) / (2 * n)
        cubic = square * (-schedule.decay - 2) / (3 * n)
        i = indices(room)
        write(room, rate(schedule, n) * (1 + i * (linear + i * (square + i * cubic))))
    return room
