"""The one planner: value iteration that starts from its last solution and follows the changes.

A state is backed up only when one of its pairs was rewritten or the value of a successor moved.
Pairs with a confidence set get the inner maximum of extended value iteration (section 3.1.4).
"""

from typing import Any, NamedTuple

import numpy as np

from particleq.tabular.belief import Table
from particleq.tabular.compile.decorators import inlined, outlined
from particleq.tabular.explorers.counts import Model
from particleq.tabular.explorers.records import Records, records
from particleq.tabular.rng import Vector


class Plan(NamedTuple):
    """An MDP that an agent has made of its counts, and the solution of that MDP."""

    q: Table
    values: Vector
    """The last is that of the end of an episode, 0."""
    pairs: Records
    """Optimism may move `budget` of a pair's probability, and `limit` of it to or from a state."""
    outcomes: Records
    queue: Records
    """A ring of states to back up. `holds` says whether the state of that index is in it."""
    best: Table
    """The `depth` highest values as optimism last saw them, and a row of working space."""
    cursor: Records
    gamma: float
    tolerance: float
    """The Bellman residual that may remain."""
    ceiling: float


def new_plan(
    model: Model, worth: float, gamma: float, tolerance: float, ceiling: float = np.inf
) -> Plan:
    """The solved plan in which every pair pays `worth` and leads nowhere."""
    n_states = len(model.latest_link) - 1
    number, whole = np.float64, np.int64
    pairs = records(
        len(model.pairs), reward=number, first=whole, size=whole, budget=number, limit=number
    )
    pairs["reward"] = worth
    return Plan(
        np.full((n_states, model.n_actions), float(worth)),
        np.append(np.full(n_states, float(min(worth, ceiling))), 0.0),
        pairs,
        records(len(model.outcomes), successor=whole, probability=number),
        records(n_states, state=whole, holds=np.bool_),
        np.zeros((2, n_states + 1)),
        records(1, head=whole, waiting=whole, depth=whole),
        float(gamma),
        float(tolerance),
        float(ceiling),
    )


@inlined
def enqueue(plan: Plan, state: int) -> None:
    queue, cursor = plan.queue, plan.cursor[0]
    if not queue[state].holds:
        tail = cursor.head + cursor.waiting
        queue[tail - len(queue) if tail >= len(queue) else tail].state = state
        queue[state].holds = True
        cursor.waiting += 1


@inlined
def adopt(plan: Plan, model: Model, pair: int) -> None:
    """Give a visited pair its mean reward and observed frequencies (eq. 3.2 and 3.3)."""
    counted, row = model.pairs[pair], plan.pairs[pair]
    row.first, row.size, row.reward = counted.first, counted.size, 0.0
    for i in range(row.first, row.first + row.size):
        seen, outcome = model.outcomes[i], plan.outcomes[i]
        outcome.successor, outcome.probability = seen.successor, seen.times / counted.visits
        row.reward += outcome.probability * seen.reward
    enqueue(plan, pair // model.n_actions)


@inlined
def optimistic_gain(plan: Plan, row: Any) -> float:
    """What is gained by moving probability from a pair's worst successors to the best states."""
    outcomes, values = plan.outcomes, plan.values
    for i in range(row.first + 1, row.first + row.size):  # mostly still in order
        while i > row.first and values[outcomes[i - 1].successor] > values[outcomes[i].successor]:
            one, other = outcomes[i - 1], outcomes[i]
            one.successor, other.successor = other.successor, one.successor
            one.probability, other.probability = other.probability, one.probability
            i -= 1
    gain, budget, taker, room = 0.0, row.budget, 0, row.limit
    for i in range(row.first, row.first + row.size):
        value = values[outcomes[i].successor]
        spare = min(outcomes[i].probability, row.limit, budget)
        while spare > 0 and taker < plan.cursor[0].depth and plan.best[0, taker] > value:
            moved = min(spare, room)
            gain += moved * (plan.best[0, taker] - value)
            spare, room, budget = spare - moved, room - moved, budget - moved
            if room <= 0:
                taker, room = taker + 1, row.limit
    return gain


@inlined
def _best_values_moved(plan: Plan) -> bool:
    """Find the highest values, and keep them if they differ from those that optimism used."""
    depth, best = plan.cursor[0].depth, plan.best
    for rank in range(depth):
        best[1, rank] = -np.inf
    for state in range(len(plan.values)):
        value, rank = plan.values[state], depth - 1
        if value > best[1, rank]:
            while rank > 0 and best[1, rank - 1] < value:
                best[1, rank] = best[1, rank - 1]
                rank -= 1
            best[1, rank] = value
    moved = False
    for rank in range(depth):
        moved |= abs(best[1, rank] - best[0, rank]) > plan.tolerance
    for rank in range(depth if moved else 0):
        best[0, rank] = best[1, rank]
    return moved


@outlined
def solve(plan: Plan, model: Model) -> None:
    """Back up states until none is off by more than the tolerance (section 2.2.3)."""
    cursor, values, outcomes = plan.cursor[0], plan.values, plan.outcomes
    n_states, n_actions = plan.q.shape
    while cursor.waiting:
        state = plan.queue[cursor.head].state
        plan.queue[state].holds = False
        cursor.head = cursor.head + 1 if cursor.head + 1 < n_states else 0
        cursor.waiting -= 1

        top = -np.inf
        for action in range(n_actions):
            row = plan.pairs[state * n_actions + action]
            future = optimistic_gain(plan, row) if row.budget > 0 else 0.0
            for i in range(np.uint64(row.first), np.uint64(row.first + row.size)):
                future += outcomes[i].probability * values[np.uint64(outcomes[i].successor)]
            plan.q[state, action] = q = row.reward + plan.gamma * future
            top = max(top, q)
        top = min(top, plan.ceiling)

        if abs(top - values[state]) > plan.tolerance:
            values[state] = top
            link = model.latest_link[state]
            while link:
                enqueue(plan, model.links[link].source)
                link = model.links[link].earlier
        if not cursor.waiting and cursor.depth and _best_values_moved(plan):
            for state in range(n_states):
                enqueue(plan, state)
