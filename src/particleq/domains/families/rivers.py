"""Long RiverSwims: a small reward at the mouth, and a large one against the current."""

import numpy as np

from particleq.domains.families.members import member, noisy
from particleq.domains.mdp import FiniteMDP, Outcome


def river(
    length: int,
    seed: int,
    gain: float = 0.35,
    small: float = 0.005,
    large: float = 1,
    noise: float = 0,
) -> FiniteMDP:
    """Swimming up gains a state with a chance near `gain`, and loses one with a fifth of that."""
    generator, last = np.random.default_rng(seed), length - 1
    upstream = generator.integers(2, size=length)
    gains = gain * generator.uniform(0.8, 1.2, length)

    def outcomes(state: int, action: int) -> list[Outcome]:
        below, above, up = max(state - 1, 0), min(state + 1, last), gains[state]
        if action != upstream[state]:
            return noisy([(1, below, small * (state == 0))], noise)
        stroke = (up, above, large * (state == last)), (up / 5, below, 0), (1 - 1.2 * up, state, 0)
        return noisy(stroke, noise)

    return FiniteMDP.from_rules({0: 1}, 2, outcomes, range(length))


DOMAINS = [
    member("rivers.20", river, length=20, seed=1, small=5, large=10_000),
    member("rivers.35", river, length=35, seed=2, gain=0.6, small=0.02, noise=0.05),
    member("rivers.25", river, length=25, seed=23, gain=0.5, small=1, large=50, noise=1),
    member("rivers.30", river, length=30, seed=24),
    member("rivers.60", river, length=60, seed=25, gain=0.65),
]
