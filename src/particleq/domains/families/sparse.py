"""Random continuing MDPs in which each action leads to a few states (Garnets)."""

import numpy as np

from particleq.domains.families.members import member, noisy
from particleq.domains.mdp import FiniteMDP, Outcome


def sparse(
    states: int,
    actions: int,
    seed: int,
    successors: int = 3,
    paying: float = 1,
    reward: float = 1,
    noise: float = 0,
) -> FiniteMDP:
    """The share `paying` of the pairs pay a uniform draw between 0 and `reward`."""
    generator, shape = np.random.default_rng(seed), (states, actions)
    following = generator.integers(states, size=(*shape, successors))
    following[:, 0, 0] = np.roll(range(states), -1)  # so that every state can be reached
    chances = generator.dirichlet(np.ones(successors), shape)
    pays = generator.permutation(states * actions).reshape(shape) < paying * states * actions
    means = reward * generator.random(shape) * pays

    def outcomes(state: int, action: int) -> list[Outcome]:
        moves = zip(chances[state, action], following[state, action].tolist(), strict=True)
        return noisy(((chance, to, means[state, action]) for chance, to in moves), noise)

    return FiniteMDP.from_rules({0: 1}, actions, outcomes, range(states))


DOMAINS = [
    member("sparse.20", sparse, states=20, actions=4, seed=1, noise=0.5),
    member("sparse.40", sparse, states=40, actions=5, seed=2, paying=0.02, reward=100),
    member("sparse.80", sparse, states=80, actions=3, seed=3, successors=2, reward=-5),
    member("sparse.150", sparse, states=150, actions=3, seed=4, paying=0.1, noise=0.1),
    member("sparse.30", sparse, states=30, actions=6, seed=25, successors=5, reward=-1, noise=1),
    member("sparse.60", sparse, states=60, actions=4, seed=26, successors=2, paying=0.05),
    member("sparse.100", sparse, states=100, actions=4, seed=27, reward=10),
    member("sparse.300", sparse, states=300, actions=2, seed=28, paying=0.02, noise=0.05),
]
