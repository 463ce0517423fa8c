"""Deep sea, from Osband, Van Roy, Russo and Wen (2019): a direct test of deep exploration.

A diver sinks one row a step through a square grid. Only `size` moves to the right in a row reach
the treasure, each costs a little, and which action means right differs from cell to cell.
The stochastic form is that of bsuite (Osband et al., 2020).
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from particleq.domains.domain import Domain
from particleq.domains.mdp import FiniteMDP, Outcome
from particleq.schema import Section

TREASURE = 1.0
COST_OF_DIVE = 0.01

# A finite stand-in for standard normal noise: 256 of its quantiles, scaled to variance 1.
_QUANTILES = np.array([NormalDist().inv_cdf((i + 0.5) / 256) for i in range(256)])
_NOISE = (_QUANTILES / _QUANTILES.std()).tolist()


class Options(Section):
    size: int = Field(ge=1, le=500)
    """The depth, which is the length of an episode."""
    layout_seed: int = Field(ge=0)
    """Draws which action moves right in each cell."""


def rightwards(size: int, layout_seed: int) -> NDArray[np.int64]:
    """The action that moves right, by row and column."""
    return np.random.default_rng(layout_seed).integers(2, size=(size, size))


def build(options: Options, stochastic: bool = False) -> FiniteMDP:
    size, right = options.size, rightwards(options.size, options.layout_seed)
    stays = stochastic / size

    def outcomes(cell: tuple[int, int], action: int) -> list[Outcome]:
        row, column = cell
        if action == right[cell]:
            moves = (1 - stays, column + 1), (stays, column)
            reward = TREASURE * (column == size - 1) - COST_OF_DIVE / size
        else:
            moves, reward = ((1, max(column - 1, 0)), (0, column)), 0
        if row + 1 < size:
            return [(chance, (row + 1, to), reward) for chance, to in moves]
        noises = _NOISE if stochastic and column in (0, size - 1) else [0]
        return [(1 / len(noises), None, reward + noise) for noise in noises]

    return FiniteMDP.from_rules({(0, 0): 1}, 2, outcomes)


DOMAIN = Domain("deep_sea", "Deep sea", build, Options, ("0", "1"))
STOCHASTIC = Domain(
    "deep_sea_stochastic",
    "Stochastic deep sea",
    lambda options: build(options, stochastic=True),
    Options,
    ("0", "1"),
)
