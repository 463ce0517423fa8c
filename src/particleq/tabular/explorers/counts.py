"""The counts behind the model-based agents (eq. 3.2 and 3.3), stored sparsely.

A pair is a state and an action, numbered `state * n_actions + action`. An outcome is a next state
with a reward. The end of an episode is one more state, numbered `n_states`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from particleq.domains.mdp import TERMINAL
from particleq.tabular.agent import Task
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.explorers.records import Records, records


class Model(NamedTuple):
    n_actions: int
    pairs: Records
    """A pair's outcomes are `outcomes[first : first + size]`."""
    outcomes: Records
    latest_link: NDArray[np.int64]
    links: Records
    """From `latest_link[state]`, a list of the states seen to lead there. Link 0 ends it."""
    totals: Records


def new_model(task: Task) -> Model:
    return Model(
        task.n_actions,
        records(task.n_states * task.n_actions, visits=np.int64, first=np.int64, size=np.int64),
        # Rows double as they fill, so n outcomes use fewer than 4n places.
        records(4 * task.n_outcomes, successor=np.int64, reward=np.float64, times=np.int64),
        np.zeros(task.n_states + 1, np.int64),
        records(task.n_outcomes + 1, source=np.int64, earlier=np.int64),
        records(1, steps=np.int64, places=np.int64, links=np.int64),
    )


@inlined
def observe(model: Model, state: int, action: int, reward: float, next_state: int) -> int:
    """Count one transition, and return the number of its pair."""
    pair = state * model.n_actions + action
    row, outcomes, totals = model.pairs[pair], model.outcomes, model.totals[0]
    successor = len(model.latest_link) - 1 if next_state == TERMINAL else next_state
    row.visits += 1
    totals.steps += 1
    for i in range(row.first, row.first + row.size):
        if outcomes[i].successor == successor and outcomes[i].reward == reward:
            outcomes[i].times += 1
            return pair

    if row.size & (row.size - 1) == 0:  # 0 or a power of two: the row is full
        for i in range(row.size):
            outcomes[totals.places + i] = outcomes[row.first + i]
        row.first = totals.places
        totals.places += max(1, 2 * row.size)
    new = outcomes[row.first + row.size]
    new.successor, new.reward, new.times = successor, reward, 1
    row.size += 1

    totals.links += 1
    link = model.links[totals.links]
    link.source, link.earlier = state, model.latest_link[successor]
    model.latest_link[successor] = totals.links
    return pair
