"""What the next state is worth: the part of an update in which the agents differ.

A target takes the target network's outputs at the next state, (batch, actions, n), and
returns (batch, n). `online` gives the learning network's outputs there; it is a
function so that only the rules that need that forward pass pay for it.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from particleq.deep import losses, particles
from particleq.deep.hyperparameters import DeepSettings, Mixture, ValueRange

Online = Callable[[], Tensor]
Target = Callable[[Tensor, Online, Any], Tensor]


def maximum(outputs: Tensor, _online: Online, _settings: DeepSettings) -> Tensor:
    """Return each head's own maximum, as in DQN."""
    return outputs.amax(dim=1)


def double(outputs: Tensor, online: Online, settings: DeepSettings) -> Tensor:
    """Let each head choose the action and its target head value it (eq. 3.14)."""
    if not getattr(settings, "double_targets", True):
        return maximum(outputs, online, settings)
    return outputs.gather(1, online().argmax(dim=1, keepdim=True)).squeeze(1)


def maximum_mean(outputs: Tensor, _online: Online, _settings: DeepSettings) -> Tensor:
    """Return the particles or quantiles with the best mean (algorithms 5 and 6)."""
    return particles.maximum_mean(outputs)


def weighted(outputs: Tensor, _online: Online, settings: Mixture) -> Tensor:
    """Mix the actions' particles by their probability of being best (algorithm 7)."""
    return particles.weighted_mixture(
        outputs, rank_own_action=settings.rank_own_action, sort_first=settings.sort_before_mixing
    )


def categorical(outputs: Tensor, _online: Online, settings: ValueRange) -> Tensor:
    """Return the atom probabilities of the action with the best mean (algorithm 4)."""
    probabilities = outputs.softmax(dim=-1)
    means = probabilities @ losses.support(outputs, settings)
    return particles.of_action(probabilities, means.argmax(dim=1))
