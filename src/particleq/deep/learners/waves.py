"""The particles of `p_dqn_plus`: a network plus fixed waves, which training cancels where it goes.

All particles learn one target, so they close up at the actions that were tried, and elsewhere stay
as far apart as the waves put them. docs/plus.md gives the reasons.
"""

import math

import torch
from torch import Tensor, nn

from particleq.deep.hyperparameters import Waves
from particleq.deep.learners.network import DenseTrunk, QNetwork, Shape
from particleq.deep.policies import Context

_PHASES = 4
_UNTRIED_VARIANCE = 0.3
"""A wave's is 0.5. Particles that are further apart than this count as never trained."""


class WavePrior(nn.Module):
    """sin(ω · x + φ + kπ/2) for k = 0 to 3, with ω and φ drawn for each action and wave.

    Whatever x is, the four have the mean 0 and the variance 0.5.
    """

    frequencies: Tensor
    phases: Tensor

    def __init__(self, inputs: int, actions: int, settings: Waves) -> None:
        super().__init__()
        self.actions, count = actions, actions * settings.waves
        self.register_buffer("frequencies", settings.wave_frequency * torch.randn(count, inputs))
        turns = torch.rand(count, 1) + torch.arange(_PHASES) / _PHASES
        self.register_buffer("phases", math.tau * turns)

    def forward(self, observations: Tensor) -> Tensor:
        x = observations.flatten(1).float()
        # x is drawn into the unit ball, so that one frequency suits pixels and one-hot states.
        angles = x @ self.frequencies.T / x.norm(dim=1, keepdim=True).clamp(min=1)
        return (angles[..., None] + self.phases).sin().view(len(x), self.actions, -1)


def particle_network(shape: Shape, actions: int, settings: Waves) -> QNetwork:
    network = QNetwork(shape, actions, settings, atoms=_PHASES * settings.waves)
    if isinstance(network.trunk, DenseTrunk):
        network.trunk.amplify(settings.input_gain)
    network.prior = WavePrior(math.prod(shape), actions, settings)
    return network


def hope(particles: Tensor, settings: Waves) -> Tensor:
    """`q_max` for an untried action, and the mean as the particles close up.

    The power keeps the small errors of the fit from adding up along a path.
    """
    variance, mean = torch.var_mean(particles, dim=-1, correction=0)
    doubt = (variance / _UNTRIED_VARIANCE).clamp(max=1) ** 4
    mean = mean.clamp(max=settings.q_max) if settings.q_max_is_bound else mean
    return mean + doubt * (settings.q_max - mean).clamp(min=0)


def best_hope(particles: Tensor, context: Context) -> Tensor:
    return hope(particles, context.settings)
