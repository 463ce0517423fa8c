"""Slippery square grids with a goal in the far corner, and pits that also end the episode."""

from collections.abc import Iterator

import numpy as np

from particleq.domains.families.members import member, noisy
from particleq.domains.mdp import FiniteMDP, Outcome

_MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))


def grid(
    side: int,
    seed: int,
    slip: float = 0.1,
    pits: float = 0,
    goal: float = 1,
    fall: float = 0,
    step: float = 0,
    noise: float = 0,
) -> FiniteMDP:
    """A move is random with the chance `slip`. `goal`, `fall` and `step` are rewards."""
    generator, last = np.random.default_rng(seed), side - 1
    is_pit = generator.random((side, side)) < pits
    downwards = generator.permutation([0, 1] * last)
    is_pit[downwards.cumsum(), (1 - downwards).cumsum()] = is_pit[0, 0] = False  # a way through

    def outcomes(cell: tuple[int, int], action: int) -> Iterator[Outcome]:
        for move, (down, right) in enumerate(_MOVES):
            chance = slip / len(_MOVES) + (1 - slip) * (move == action)
            to = min(max(cell[0] + down, 0), last), min(max(cell[1] + right, 0), last)
            if to == (last, last):
                yield chance, None, goal
            else:
                yield (chance, None, fall) if is_pit[to] else (chance, to, step)

    return FiniteMDP.from_rules({(0, 0): 1}, 4, lambda *pair: noisy(outcomes(*pair), noise))


DOMAINS = [
    member("grids.6", grid, side=6, seed=1, slip=0.3, pits=0.2),
    member("grids.8", grid, side=8, seed=8, slip=0.6, pits=0.1),
    member("grids.9", grid, side=9, seed=2, pits=0.1, goal=50, fall=-50, step=-1),
    member("grids.12", grid, side=12, seed=3, slip=0.2, noise=0.05),
    member("grids.14", grid, side=14, seed=4, pits=0.05, goal=10, fall=-1, step=-0.01),
    member("grids.7", grid, side=7, seed=25, slip=0.2, pits=0.15, fall=-1, noise=0.1),
    member("grids.10", grid, side=10, seed=26, slip=0.3, goal=100, step=-1, noise=1),
    member("grids.16", grid, side=16, seed=27, slip=0.05, pits=0.1),
]
