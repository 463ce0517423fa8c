"""A deep agent, as a choice of parts."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from particleq.deep.hyperparameters import DeepSettings, EpsilonGreedy

Part = Callable[..., Any] | str
"""A function or class. Ours go by `module:name`, so that listing agents does not import torch."""


@dataclass(frozen=True)
class DeepAgent:
    """The defaults make DQN. Each default's module says what such a part takes and returns."""

    name: str
    settings: type[DeepSettings] = EpsilonGreedy
    """The agent acts ε-greedily if they include `EpsilonGreedy`."""
    network: Part = "learners.network:single_head"
    policy: Part = "policies:best_mean"
    offline_policy: Part = "policies:best_mean"
    target: Part = "targets:maximum"
    loss: Part = "losses:huber"
    bonus: Part | None = None
    moments: Part = "particles:moments"
    """The mean and deviation of the values that the outputs stand for, which are logged."""
    learner: Part = "learners.qlearner:QLearner"
    atari_defaults: Mapping[str, Any] = field(default_factory=dict)
    """Where its paper's Atari runs depart from the thesis's protocol."""


def load_part(part: Part) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{part}") if isinstance(part, str) else part
