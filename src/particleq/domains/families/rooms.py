"""Mazes of square rooms, with a random door in each wall and passengers to bring to the goal."""

import numpy as np

from particleq.domains.families.members import member
from particleq.domains.maze import Maze
from particleq.domains.mdp import FiniteMDP


def rooms(across: int, width: int, seed: int, passengers: int = 0, slip: float = 0.1) -> FiniteMDP:
    """`across` × `across` rooms of `width` × `width` cells. k passengers pay 3^k."""
    generator, period = np.random.default_rng(seed), width + 1
    plan = np.full((across * period - 1,) * 2, ".")
    for view in (plan, plan.T):
        view[width::period] = "#"
    for view in (plan, plan.T):
        for wall in view[width::period]:
            wall[np.arange(across) * period + generator.integers(width, size=across)] = "."
    plan[0, 0], plan[-1, -1] = "S", "G"
    plan.flat[generator.choice(np.flatnonzero(plan == "."), passengers, replace=False)] = "F"
    return Maze(tuple(map("".join, plan))).model(slip, [3**k for k in range(passengers + 1)])


DOMAINS = [
    member("rooms.4", rooms, across=2, width=5, seed=21, slip=0.3),
    member("rooms.9", rooms, across=3, width=3, seed=22, passengers=1),
    member("rooms.36", rooms, across=6, width=5, seed=23),
]
