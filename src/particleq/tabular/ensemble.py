"""The memory that the thesis's agents share, and its update."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from particleq.domains.mdp import TERMINAL
from particleq.tabular.belief import Belief, Table, average, move_towards, new_belief
from particleq.tabular.compile.decorators import inlined, natural
from particleq.tabular.compile.lanes import Row, Sets, new_sets, numbers, row, write
from particleq.tabular.rng import Rng, Vector, uniform
from particleq.tabular.schedules import Schedule, consecutive_rates, rate

# Multiplying by a bool compiles to a branch, which a random mask mispredicts half the time.
_OFF_ON = np.array([0.0, 1.0])


class Ensemble(NamedTuple):
    belief: Belief
    """A double agent stacks three along the states: the mean of its copies, then each copy."""
    copy_offset: int
    """The number of states for a double agent, otherwise 0."""
    updates: NDArray[np.int64]
    visits: NDArray[np.int64]
    head: NDArray[np.int64]
    """The member that the bootstrapped policy follows in this episode."""

    gamma: float
    learning_rate: Schedule
    exploration: Schedule
    """ε, or Boltzmann's β."""
    mask_probability: float
    shared_visit_count: bool
    vpi_over_gainers: bool
    own_rank: bool

    scores: Vector
    target: Sets
    rates: Sets
    spare: Sets
    """With `scores`, `target` and `rates`, working space: compiled parts create no arrays."""


def new_ensemble(
    prior: Table,
    double: bool,
    gamma: float,
    learning_rate: Schedule,
    exploration: Schedule | None = None,
    mask_probability: float = 1.0,
    shared_visit_count: bool = False,
    vpi_over_gainers: bool = False,
    own_rank: bool = False,
) -> Ensemble:
    """`prior` holds the starting members, indexed by state, action and member."""
    n_states, n_actions, size = prior.shape
    belief = new_belief(np.concatenate([prior] * 3) if double else prior)
    return Ensemble(
        belief,
        n_states if double else 0,
        np.zeros(belief.mean.shape, np.int64),
        np.zeros(n_states, np.int64),
        np.zeros(1, np.int64),
        gamma,
        learning_rate,
        exploration or learning_rate,
        mask_probability,
        shared_visit_count,
        vpi_over_gainers,
        own_rank,
        np.zeros(n_actions),
        *(new_sets(size) for _ in range(3)),
    )


def members_of(memory: Any) -> Table:
    """What the policy sees, of an ensemble or of a memory that has one as its `table`."""
    ensemble = getattr(memory, "table", memory)
    return ensemble.belief.members.values[: len(ensemble.visits)]


@inlined
def next_rates(agent: Ensemble, state: int, action: int, rng: Rng) -> Row:
    """Count this update and give each member's learning rate, 0 for those that sit it out."""
    n, rates = agent.updates[state, action] + 1, row(agent.rates)
    if agent.shared_visit_count:
        rates = consecutive_rates(agent.learning_rate, n, rates)
    else:
        write(rates, rate(agent.learning_rate, n))
    learners = agent.rates.size
    if agent.mask_probability < 1:
        offered, rates, learners = numbers(rates), row(agent.spare), 0
        for i in range(len(offered)):
            learns = int(uniform(rng) < agent.mask_probability)
            numbers(rates)[i] = offered[learners] * _OFF_ON[learns]
            learners += learns
    agent.updates[state, action] += learners if agent.shared_visit_count else 1
    return rates


@inlined
def update(
    agent: Ensemble, state: int, action: int, reward: float, ends: bool, following: Row, rng: Rng
) -> None:
    """Learn from a step after which the members' values are `following`, unless it `ends`."""
    rates = next_rates(agent, state, action, rng)
    move_towards(agent.belief, state, action, reward, 0 if ends else agent.gamma, following, rates)


Target = Callable[[Ensemble, int, int, Rng], Row]
"""(agent, state that chooses, state that gives the values, rng) → the values that follow."""


@cache
def learner(target: Target) -> Callable[[Ensemble, int, int, float, int, Rng], None]:
    """The update towards `target`, single or double (van Hasselt, 2010)."""

    @inlined
    def learn(
        agent: Ensemble, state: int, action: int, reward: float, next_state: int, rng: Rng
    ) -> None:
        belief, offset = agent.belief, natural(agent.copy_offset)
        mine = other = 0
        if offset:
            mine = offset + offset * (uniform(rng) < 0.5)
            other = 3 * offset - mine

        ends, following = next_state == TERMINAL, row(agent.target)
        if not ends:
            following = target(agent, natural(mine + next_state), natural(other + next_state), rng)
        update(agent, mine + state, action, reward, ends, following, rng)
        if offset:
            average(belief, state, action, mine + state, other + state)

    return learn
