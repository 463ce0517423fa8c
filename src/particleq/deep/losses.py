"""The losses, each a mean over the batch and a sum over heads or quantiles.

`predicted` holds the outputs for the action taken and `future` what a rule from
`targets` made of the next state. Both have the shape (batch, n).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from particleq.deep.hyperparameters import QSettings, Quantiles, ValueRange


class Outcome(NamedTuple):
    """What followed each sampled action, in columns of shape (batch, 1).

    The target is `returns + discounts * future`. `masks`, of shape (batch, heads),
    says which heads learn from the transition.
    """

    returns: Tensor
    discounts: Tensor
    masks: Tensor

    def back_up(self, future: Tensor) -> Tensor:
        """Apply the Bellman operator to values of the next state."""
        return self.returns + self.discounts * future


Loss = Callable[[Tensor, Tensor, Outcome, Any], Tensor]


def huber(predicted: Tensor, future: Tensor, outcome: Outcome, settings: QSettings) -> Tensor:
    """Return the Huber loss of each head against its own target (eq. 3.15)."""
    threshold = settings.huber_threshold or math.inf
    errors = functional.huber_loss(predicted, outcome.back_up(future), "none", threshold)
    return (outcome.masks * errors).sum() / len(errors)


def sorted_huber(
    predicted: Tensor, future: Tensor, outcome: Outcome, settings: QSettings
) -> Tensor:
    """Pair the sorted particles with the target's, which come sorted (eq. 4.32)."""
    return huber(predicted.sort().values, future, outcome, settings)


def quantile_huber(
    predicted: Tensor, future: Tensor, outcome: Outcome, settings: Quantiles
) -> Tensor:
    """Return the quantile Huber loss (eq. 3.25), divided by its threshold κ."""
    count = predicted.shape[1]
    midpoints = (torch.arange(count, device=predicted.device)[:, None] + 0.5) / count
    quantiles, samples = torch.broadcast_tensors(
        predicted[:, :, None], outcome.back_up(future)[:, None, :]
    )
    errors = functional.smooth_l1_loss(
        quantiles, samples, reduction="none", beta=settings.quantile_threshold
    )
    weights = torch.where(samples < quantiles, 1 - midpoints, midpoints)
    return (weights * errors).sum() / (len(predicted) * count)


def support(like: Tensor, settings: ValueRange) -> Tensor:
    """Return the atoms of C51, evenly spaced over [q_min, q_max]."""
    return torch.linspace(settings.q_min, settings.q_max, like.shape[-1], device=like.device)


def categorical_moments(logits: Tensor, settings: ValueRange) -> tuple[Tensor, Tensor]:
    """Return the mean (eq. 3.16) and the standard deviation of C51's distributions."""
    probabilities, atoms = logits.softmax(dim=-1), support(logits, settings)
    mean = probabilities @ atoms
    return mean, (probabilities * (atoms - mean[..., None]).square()).sum(dim=-1).sqrt()


def project(locations: Tensor, probabilities: Tensor, atoms: Tensor) -> Tensor:
    """Share each probability between the two atoms around its location (eq. 3.18)."""
    distances = locations.clamp(atoms[0], atoms[-1])[:, None, :] - atoms[:, None]
    shares = (1 - distances.abs() / (atoms[1] - atoms[0])).clamp(min=0)
    return (shares * probabilities[:, None, :]).sum(dim=-1)


def cross_entropy(
    predicted: Tensor, future: Tensor, outcome: Outcome, settings: ValueRange
) -> Tensor:
    """Return the cross-entropy with the projected target (algorithm 4)."""
    atoms = support(predicted, settings)
    target = project(outcome.back_up(atoms), future, atoms)
    return functional.cross_entropy(predicted, target)
