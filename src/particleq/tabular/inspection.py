"""The compiled rules of section 4.2 for plain arrays, and a record of particles as they learn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from particleq.tabular.belief import Table, new_belief
from particleq.tabular.compile.decorators import compiled
from particleq.tabular.policies import vpi_scores
from particleq.tabular.ranks.chances import probability_of_being_best
from particleq.tabular.session import Session


@compiled
def _each_state(rule: Callable[..., None], belief: Any, option: bool, out: Table) -> None:
    for state in range(len(out)):
        rule(belief, state, option, out[state])


def _apply(rule: Callable[..., None], particles: ArrayLike, option: bool) -> Table:
    sets = np.asarray(particles, float)
    belief = new_belief(sets.reshape(-1, *sets.shape[-2:]))
    out = np.zeros(belief.mean.shape)
    _each_state(rule, belief, option, out)
    return out.reshape(sets.shape[:-1])


def chance_of_being_best(particles: ArrayLike, own_rank: bool = False) -> Table:
    """Eq. 4.31 for particles indexed by [..., action, particle]."""
    return _apply(probability_of_being_best, particles, own_rank)


def value_of_information(particles: ArrayLike, over_gainers: bool = False) -> Table:
    """Eq. 4.29 for particles indexed by [..., action, particle]."""
    return _apply(vpi_scores, particles, over_gainers) - np.asarray(particles).mean(axis=-1)


def particles_of(session: Session, state: int) -> Table:
    """A copy of the members that the policy sees in `state`, indexed by action and member."""
    return session.particles(state)


def record(session: Session, state: int, steps: ArrayLike) -> Table:
    """Train on, and return the particles of `state` at each of the rising step counts `steps`."""
    snapshots = []
    for step in np.asarray(steps):
        session.advance(int(step) - session.steps)
        snapshots.append(particles_of(session, state))
    return np.array(snapshots)
