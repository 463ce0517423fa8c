"""Integrals over Student's t, tabulated once because Bayesian Q-learning needs them every step.

Rows run over 1 / degrees of freedom, from 0 (the normal distribution) to 1/2.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from particleq.tabular.belief import Table
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.rng import Vector

ROWS, COLUMNS = 64, 512


class Student(NamedTuple):
    excess: Table
    """E[max(T − z, 0)]. Columns run over z / (1 + z), from 0 to 1."""
    nodes: Vector
    weights: Table
    """With `nodes`, a quadrature rule for each row."""


@cache
def student_tables() -> Student:
    from scipy import special

    degrees = 1 / np.linspace(0, 0.5, ROWS + 1).clip(1e-8)[:, None]

    def density(z: Vector) -> Table:
        kernel = np.exp(-(degrees + 1) / 2 * np.log1p(z**2 / degrees))
        return kernel / (np.sqrt(degrees) * special.beta(degrees / 2, 0.5))

    z = np.arange(COLUMNS) / (COLUMNS - np.arange(COLUMNS))
    excess = (degrees + z**2) / (degrees - 1) * density(z) - z * special.stdtr(degrees, -z)
    # The trapezoid rule after z = sinh(u), which reaches far into heavy tails with few nodes.
    u = np.linspace(-3.6, 3.6, 19)
    weights = density(np.sinh(u)) * np.cosh(u)
    weights /= weights.sum(axis=1, keepdims=True)
    # Single precision hides the last digits, which differ from one processor to the next.
    tables = np.pad(excess, [(0, 0), (0, 1)]), np.sinh(u), weights
    return Student(*(table.astype(np.float32).astype(float) for table in tables))


@inlined
def _between(position: float, cells: int) -> tuple[int, float]:
    cell = min(int(position * cells), cells - 1)
    return cell, position * cells - cell


@inlined
def expected_excess(tables: Student, degrees: float, z: float) -> float:
    """E[max(T − z, 0)] for z ≥ 0."""
    row, down = _between(2 / degrees, ROWS)
    column, across = _between(1 - 1 / (1 + z), COLUMNS)
    table = tables.excess
    upper = table[row, column] + across * (table[row, column + 1] - table[row, column])
    lower = table[row + 1, column] + across * (table[row + 1, column + 1] - table[row + 1, column])
    return upper + down * (lower - upper)


@inlined
def fill_weights(tables: Student, degrees: float, out: Vector) -> None:
    """E[f(T)] ≈ Σ out[k] f(nodes[k])."""
    row, down = _between(2 / degrees, ROWS)
    for k in range(len(out)):
        out[k] = (1 - down) * tables.weights[row, k] + down * tables.weights[row + 1, k]
