"""Decision trees whose branches pay random, noisy rewards. An episode ends at a leaf."""

import numpy as np

from particleq.domains.families.members import member, noisy
from particleq.domains.mdp import FiniteMDP, Outcome


def tree(depth: int, branches: int, seed: int, slip: float = 0.1, noise: float = 1) -> FiniteMDP:
    """A branch's mean reward is a standard normal draw. With `slip` a random branch is taken."""
    nodes = (branches**depth - 1) // (branches - 1)
    means = np.random.default_rng(seed).normal(size=(nodes, branches))

    def outcomes(node: int, action: int) -> list[Outcome]:
        chances = slip / branches + (1 - slip) * (np.arange(branches) == action)
        children = [branches * node + 1 + branch for branch in range(branches)]
        following = [child if child < nodes else None for child in children]
        return noisy(zip(chances, following, means[node], strict=True), noise)

    return FiniteMDP.from_rules({0: 1}, branches, outcomes, range(nodes))


DOMAINS = [
    member("trees.4", tree, depth=4, branches=4, seed=21),
    member("trees.8", tree, depth=8, branches=2, seed=22, noise=0.5),
]
