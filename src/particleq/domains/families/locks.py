"""Combination locks: only one action in each state leads on, and the last pays 1."""

import numpy as np

from particleq.domains.families.members import member, noisy
from particleq.domains.mdp import FiniteMDP, Outcome


def lock(
    length: int,
    actions: int,
    seed: int,
    episodic: bool = True,
    slip: float = 0,
    decoy: float = 0,
    effort: float = 0,
    noise: float = 0,
) -> FiniteMDP:
    """A wrong action pays `decoy` and starts over. The right one costs `effort`, and can `slip`."""
    code = np.random.default_rng(seed).integers(actions, size=length)
    over = None if episodic else 0

    def outcomes(state: int, action: int) -> list[Outcome]:
        if action != code[state]:
            return noisy([(1, over, decoy)], noise)
        to, reward = (over, 1) if state == length - 1 else (state + 1, -effort)
        return noisy([(1 - slip, to, reward), (slip, over, 0)], noise)

    return FiniteMDP.from_rules({0: 1}, actions, outcomes, range(length))


DOMAINS = [
    member("locks.20", lock, length=20, actions=4, seed=1, episodic=False, slip=0.03, decoy=0.002),
    member("locks.21", lock, length=21, actions=6, seed=6, slip=0.1, effort=-0.001),
    member("locks.30", lock, length=30, actions=2, seed=2, effort=0.005, noise=0.1),
    member("locks.22", lock, length=22, actions=3, seed=23, slip=0.05, decoy=-0.01),
    member("locks.25", lock, length=25, actions=5, seed=24, episodic=False, effort=0.01),
    member("locks.40", lock, length=40, actions=3, seed=25, slip=0.01, noise=0.05),
]
