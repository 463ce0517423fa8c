"""What the members move towards (section 4.3), before the reward and the discount.

In a double agent, `chooser` is the next state in the copy that is being updated and `valuer` is
the next state in the other copy; otherwise they are the same.
"""

import numpy as np

from particleq.tabular.compile.decorators import inlined
from particleq.tabular.compile.lanes import Row, maximum, row, where, write
from particleq.tabular.ensemble import Ensemble
from particleq.tabular.ranks.chances import probability_of_being_best
from particleq.tabular.rng import Rng, argmax


@inlined
def maximum_mean(agent: Ensemble, chooser: int, valuer: int, rng: Rng) -> Row:
    """The members of the action with the best mean (algorithm 6; Q-learning for one member)."""
    return row(agent.belief.members, valuer, argmax(agent.belief.mean[chooser], rng))


@inlined
def weighted(agent: Ensemble, chooser: int, valuer: int, rng: Rng) -> Row:
    """The barycenter of the actions, weighted by their probability of being best (algorithm 7)."""
    weights, target = agent.scores, row(agent.target)
    probability_of_being_best(agent.belief, chooser, agent.own_rank, weights)
    write(target, 0)
    for action in range(len(weights)):
        if weights[action]:
            write(target, target + weights[action] * row(agent.belief.members, valuer, action))
    return target


@inlined
def own_maximum(agent: Ensemble, chooser: int, valuer: int, rng: Rng) -> Row:
    """Each member's value of its own best action (section 3.2.1).

    Members start at continuous random values, so actions that tie have converged to one value.
    """
    members, target, top = agent.belief.members, row(agent.target), row(agent.spare)
    write(top, -np.inf)
    for action in range(len(agent.scores)):
        choice, value = row(members, chooser, action), row(members, valuer, action)
        write(target, where(choice > top, value, target))
        write(top, maximum(choice, top))
    return target
