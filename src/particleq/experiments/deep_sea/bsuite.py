"""bsuite's test of whether a run has solved deep sea (Osband et al., 2020), for any agent."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from particleq.domains.deep_sea import rightwards
from particleq.domains.mdp import FiniteMDP

_TESTS = {"deep_sea": (0.9, 1), "deep_sea_stochastic": (0.8, 100)}
"""The share of bad episodes to get under, and the first episode at which that counts."""
_EPISODES_AT_A_TIME = 20

COLUMNS = ["algorithm", "task", "size", "seed", "episodes_to_solve", "budget"]


def bad_moves(mdp: FiniteMDP, size: int, layout_seed: int) -> NDArray[np.bool_]:
    """By state and action: a chosen move off the diagonal. An episode has one at most."""
    rows, columns = np.transpose(mdp.labels)
    leftwards = np.arange(2) != rightwards(size, layout_seed)[rows, columns, None]
    return leftwards & (rows == columns)[:, None]


def budget(size: int, episodes: int) -> int:
    """A size must be solved before episode 2^size + 100, about when random play would do it."""
    return min(episodes, 2**size + 99)


def episodes_to_solve(task: str, episodes: int, play: Callable[[int], NDArray[np.bool_]]) -> float:
    """NaN if none of `episodes` does. `play(n)` plays up to episode n, and says which were bad."""
    (share, first), played = _TESTS[task], 0
    while played < episodes:
        played = min(played + max(_EPISODES_AT_A_TIME, played // 20), episodes)
        so_far = np.arange(1, played + 1)
        solved = (np.cumsum(play(played)) / so_far < share) & (so_far >= first)
        if solved.any():
            return float(solved.argmax() + 1)
    return np.nan
