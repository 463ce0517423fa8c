"""The particle rules of chapter 4, for a batch of states at once.

Every function takes `particles` of shape (batch, actions, particles).
"""

import torch
from torch import Tensor


def of_action(particles: Tensor, actions: Tensor) -> Tensor:
    """Return the particles of one action per state, of shape (batch, particles)."""
    return particles.gather(1, actions.view(-1, 1, 1).expand(-1, 1, particles.shape[2])).squeeze(1)


def probability_best(particles: Tensor, *, rank_own_action: bool) -> Tensor:
    """Return each action's probability of being the best (eq. 4.31), summing to 1.

    With `rank_own_action` the product also takes in a particle's rank in its own
    action, as in the authors' runs.
    """
    batch, actions, count = particles.shape
    ordered = particles.sort().values.contiguous()
    queries = particles.reshape(batch, 1, -1).expand(-1, actions, -1).contiguous()
    # Fractions, not counts: a product of 18 counts up to 20 overflows an integer.
    at_most = torch.searchsorted(ordered, queries, right=True) / count
    at_most = at_most.view(batch, actions, actions, count)
    if not rank_own_action:
        at_most.diagonal(dim1=1, dim2=2).fill_(1.0)
    weights = at_most.prod(dim=1).sum(dim=-1)
    return weights / weights.sum(dim=-1, keepdim=True)


def value_of_information(particles: Tensor, *, per_gaining_particle: bool) -> Tensor:
    """Return each action's myopic value of perfect information (eq. 4.29).

    With `per_gaining_particle` the summed gain is divided by the number of particles
    that gain, ties counting a half, as in the authors' runs.
    """
    means = particles.mean(dim=-1, keepdim=True)
    best, runner_up = means.topk(2, dim=1).values.split(1, dim=1)
    is_best = torch.zeros_like(means, dtype=torch.bool)
    is_best.scatter_(1, means.argmax(dim=1, keepdim=True), value=True)
    margins = torch.where(is_best, runner_up - particles, particles - best)
    gains = margins.clamp(min=0)
    if not per_gaining_particle:
        return gains.mean(dim=-1)
    gaining = (margins.sign() + 1).sum(dim=-1) / 2
    return gains.sum(dim=-1) / gaining.clamp(min=0.5)


def maximum_mean(particles: Tensor) -> Tensor:
    """Return the sorted particles of the action with the best mean (algorithm 6)."""
    return of_action(particles, particles.mean(dim=-1).argmax(dim=1)).sort().values


def weighted_mixture(
    particles: Tensor, *, rank_own_action: bool, sort_first: bool = True
) -> Tensor:
    """Return the barycentre of the actions, weighted by being best (eq. 4.33).

    Without `sort_first` the actions are mixed head by head, as in the authors' runs. That is no
    barycentre: it averages unrelated particles, and so has less spread.
    """
    weights = probability_best(particles, rank_own_action=rank_own_action)[:, :, None]
    if sort_first:
        return (weights * particles.sort().values).sum(dim=1)
    return (weights * particles).sum(dim=1).sort().values


def moments(particles: Tensor, _settings: object) -> tuple[Tensor, Tensor]:
    """Return the mean and the standard deviation of each set of particles."""
    return particles.mean(dim=-1), particles.std(dim=-1, correction=0)
