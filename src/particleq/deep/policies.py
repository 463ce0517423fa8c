"""How the network's outputs become actions.

A policy scores every action, and `choose` takes the best. Those that draw random numbers run on
the host, so a run draws them all from NumPy generators on any device.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from particleq.compile_cache import kept
from particleq.deep import losses, particles
from particleq.deep.hyperparameters import EpsilonGreedy


class Context(NamedTuple):
    """What a policy may use beside the outputs; `head` is drawn once per episode."""

    settings: Any
    """The agent's own."""
    rng: np.random.Generator
    head: Any = 0
    """An integer. Only the policies of this module may get one for each row."""


Policy = Callable[[Tensor, Context], Tensor]
"""Maps outputs (batch, actions, heads or atoms) to scores (batch, actions)."""


def best_mean(outputs: Tensor, _context: Context) -> Tensor:
    """Score an action by the mean of its heads or quantiles."""
    return outputs.mean(dim=-1)


def best_expectation(outputs: Tensor, context: Context) -> Tensor:
    """Score an action by the mean of its categorical distribution (eq. 3.16)."""
    return outputs.softmax(dim=-1) @ losses.support(outputs, context.settings)


def episode_head(outputs: Tensor, context: Context) -> Tensor:
    """Follow the head drawn for this episode (algorithm 3)."""
    return torch.from_numpy(outputs.numpy()[np.arange(len(outputs)), :, context.head])


def majority_vote(outputs: Tensor, _context: Context) -> Tensor:
    """Score an action by the number of heads that prefer it."""
    return (outputs == outputs.amax(dim=1, keepdim=True)).sum(dim=-1)


def upper_confidence(outputs: Tensor, context: Context) -> Tensor:
    """Add a multiple of the heads' standard deviation to their mean (Chen et al.)."""
    spread = outputs.std(dim=-1, correction=0)
    return outputs.mean(dim=-1) + context.settings.ucb_weight * spread


def sampled_particle(outputs: Tensor, context: Context) -> Tensor:
    """Draw one particle per action, independently (section 4.2.2)."""
    batch, actions, count = outputs.shape
    drawn = context.rng.integers(count, size=batch * actions)
    drawn += np.arange(0, batch * actions * count, count)
    return torch.from_numpy(outputs.numpy().take(drawn).reshape(batch, actions))


def most_probably_best(outputs: Tensor, context: Context) -> Tensor:
    """Score an action by its probability of being the best (eq. 4.31)."""
    own = context.settings.rank_own_action
    return particles.probability_best(outputs, rank_own_action=own)


def mean_plus_information(outputs: Tensor, context: Context) -> Tensor:
    """Add the value of perfect information to the mean (eq. 4.26)."""
    gaining = context.settings.vpi_per_gaining_particle
    gain = particles.value_of_information(outputs, per_gaining_particle=gaining)
    return outputs.mean(dim=-1) + gain


DETERMINISTIC = (
    *(best_mean, best_expectation, majority_vote),
    *(upper_confidence, most_probably_best, mean_plus_information),
)
"""These depend on the outputs alone, so evaluation runs them on the device."""


def apply_policy(policy: Policy, context: Context, outputs: Tensor) -> Tensor:
    """Call `policy`, whose parameters may have any names."""
    return policy(outputs, context)


def score_actions(
    policy: Policy,
    outputs: Tensor,
    settings: Any,
    rng: np.random.Generator,
    heads: NDArray[np.int64],
) -> Tensor:
    """Apply `policy` to the `outputs` of several episodes, each of which has one of `heads`."""
    distinct_heads = list(dict.fromkeys(heads.tolist()))
    if len(distinct_heads) == 1:
        return policy(outputs, Context(settings, rng, distinct_heads[0]))
    if getattr(policy, "__module__", None) == __name__:
        return policy(outputs, Context(settings, rng, heads))
    rows = {head: np.flatnonzero(heads == head) for head in distinct_heads}
    scores = [policy(outputs[own], Context(settings, rng, head)) for head, own in rows.items()]
    return torch.cat(scores)[np.concatenate(list(rows.values())).argsort()]


@kept(nogil=True)
def _break_ties(scores: NDArray[Any], noise: NDArray[np.float64]) -> NDArray[np.int64]:
    actions = np.empty(len(scores), np.int64)
    for row in range(len(scores)):
        actions[row] = ((scores[row] == scores[row].max()) + noise[row]).argmax()
    return actions


def choose(scores: Tensor, rng: np.random.Generator) -> NDArray[np.int64]:
    """Return each row's best action, breaking ties at random."""
    values = scores.numpy()
    return _break_ties(values, rng.random(values.shape))


def annealed_epsilon(step: int, settings: EpsilonGreedy) -> float:
    """Return ε, which falls in straight lines from 1 to its final value, and on to a late one."""
    final, reached = settings.final_epsilon, settings.epsilon_steps
    if settings.late_epsilon is None or step <= reached:
        return max(final, 1 - (1 - final) * step / reached)
    share = min((step - reached) / (settings.late_epsilon_steps - reached), 1)
    return final + share * (settings.late_epsilon - final)
