"""How an ensemble chooses its action (section 4.2), and how it ranks the actions offline."""

import numpy as np

from particleq.tabular.belief import Belief
from particleq.tabular.compile.decorators import inlined, natural
from particleq.tabular.compile.lanes import Row, count, maximum, numbers, row, total
from particleq.tabular.ensemble import Ensemble
from particleq.tabular.ranks.chances import probability_of_being_best
from particleq.tabular.rng import Rng, Vector, argmax, draw, integer, uniform
from particleq.tabular.schedules import rate


@inlined
def _exploration(agent: Ensemble, state: int) -> float:
    agent.visits[state] += 1
    return rate(agent.exploration, agent.visits[state])


@inlined
def epsilon_greedy(agent: Ensemble, state: int, rng: Rng) -> int:
    """A random action with probability ε(n(s)), otherwise the best mean."""
    if uniform(rng) < _exploration(agent, state):
        return integer(rng, len(agent.scores))
    return argmax(agent.belief.mean[state], rng)


@inlined
def boltzmann(agent: Ensemble, state: int, rng: Rng) -> int:
    """An action with probability proportional to exp(β(n(s)) Q)."""
    means, cumulative = agent.belief.mean[state], agent.scores
    beta = _exploration(agent, state)
    top, total = -np.inf, 0.0
    for action in range(len(means)):
        top = max(top, beta * means[action])
    for action in range(len(means)):
        exponent = beta * means[action] - top
        if exponent > -40:  # anything smaller is lost in rounding, and slow to compute
            total += np.exp(exponent) if exponent < 0 else 1.0
        cumulative[action] = total
    for action in range(len(means)):
        cumulative[action] /= total
    return draw(cumulative, 0, len(means) - 1, rng)


@inlined
def draw_head(agent: Ensemble, rng: Rng) -> None:
    agent.head[0] = integer(rng, agent.belief.members.size)


@inlined
def best_of_member(agent: Ensemble, state: int, member: int, rng: Rng) -> int:
    for action in range(len(agent.scores)):
        agent.scores[action] = numbers(row(agent.belief.members, state, action))[natural(member)]
    return argmax(agent.scores, rng)


@inlined
def bootstrapped(agent: Ensemble, state: int, rng: Rng) -> int:
    """The best action of the member drawn for this episode (algorithm 3)."""
    return best_of_member(agent, state, agent.head[0], rng)


@inlined
def weighted(agent: Ensemble, state: int, rng: Rng) -> int:
    """The best of one member drawn from each action (section 4.2.2)."""
    for action in range(len(agent.scores)):
        x = numbers(row(agent.belief.members, state, action))
        agent.scores[action] = x[integer(rng, len(x))]
    return argmax(agent.scores, rng)


@inlined
def _expected_gain(excess: Row, size: int, over_gainers: bool) -> float:
    """Eq. 4.29. `over_gainers` divides by the number of members that gain, a tie being a half."""
    gainers = (count(excess > 0) + count(excess >= 0)) / 2
    return total(maximum(excess, 0)) / (gainers if over_gainers else size)


@inlined
def vpi_scores(belief: Belief, state: int, over_gainers: bool, out: Vector) -> None:
    """Mean plus value of perfect information (eq. 4.26)."""
    means, size = belief.mean[state], belief.members.size
    best, top, runner_up = 0, means[0], -np.inf
    for action in range(1, len(means)):
        runner_up = max(runner_up, min(top, means[action]))
        if means[action] > top:
            best, top = action, means[action]
    for action in range(len(means)):
        x, gain = row(belief.members, state, action), 0.0
        # Eq. 4.27: the best action gains below the runner-up, and any other above the best.
        if action == best and belief.low[state, action] < runner_up:
            gain = _expected_gain(runner_up - x, size, over_gainers)
        elif action != best and belief.high[state, action] > top:
            gain = _expected_gain(x - top, size, over_gainers)
        out[action] = means[action] + gain


@inlined
def vpi(agent: Ensemble, state: int, rng: Rng) -> int:
    """The action with the best mean plus value of perfect information (section 4.2.1)."""
    vpi_scores(agent.belief, state, agent.vpi_over_gainers, agent.scores)
    return argmax(agent.scores, rng)


@inlined
def means(agent: Ensemble, state: int, out: Vector) -> None:
    for action in range(len(out)):
        out[action] = agent.belief.mean[state, action]


@inlined
def chances_of_being_best(agent: Ensemble, state: int, out: Vector) -> None:
    probability_of_being_best(agent.belief, state, agent.own_rank, out)


@inlined
def votes(agent: Ensemble, state: int, out: Vector) -> None:
    """How many members hold each action to be the best."""
    members = agent.belief.members.padded[state]
    for action in range(len(out)):
        out[action] = 0
    for i in range(agent.belief.members.size):
        best = 0
        for action in range(1, len(out)):
            if members[action, i] > members[best, i]:
                best = action
        out[best] += 1
