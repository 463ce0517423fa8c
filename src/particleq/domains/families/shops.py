"""Inventory control: order stock each day, against a random demand. It never ends."""

from collections.abc import Iterator

import numpy as np

from particleq.domains.families.members import member
from particleq.domains.mdp import FiniteMDP, Outcome


def shop(capacity: int, crate: int, seed: int, delivery: float = 4) -> FiniteMDP:
    """An action orders 0 to 3 crates. An item costs 1, sells for 2, and costs 0.05 a night."""
    demands = np.random.default_rng(seed).dirichlet(np.ones(2 * crate))

    def outcomes(stock: int, crates: int) -> Iterator[Outcome]:
        cost, held = crates * crate + delivery * (crates > 0), min(stock + crates * crate, capacity)
        for demand, chance in enumerate(demands):
            sold = min(demand, held)
            yield chance, held - sold, 2 * sold - cost - 0.05 * (held - sold)

    return FiniteMDP.from_rules({0: 1}, 4, outcomes, range(capacity + 1))


DOMAINS = [
    member("shops.20", shop, capacity=20, crate=3, seed=21, delivery=2),
    member("shops.50", shop, capacity=50, crate=5, seed=22),
]
