"""Bootstrapped DQN with prior networks (Osband, Aslanides and Cassirer, 2018), as in bsuite."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from particleq.deep.hyperparameters import PriorNetworks
from particleq.deep.learners.network import Shape, require_room


class _Perceptrons(nn.Module):
    """Networks that share nothing, evaluated at once."""

    def __init__(self, count: int, widths: list[int]) -> None:
        super().__init__()
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for inputs, outputs in pairwise(widths):
            drawn = nn.init.trunc_normal_(torch.empty(count, inputs, outputs))
            self.weights.append(drawn / math.sqrt(inputs))
            self.biases.append(torch.zeros(count, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        x = x.expand(len(self.weights[0]), -1, -1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias, x.relu() if layer else x, weight)
        return x.permute(1, 2, 0)


class PriorEnsemble(nn.Module):
    """Each member is a trained network plus a fixed one. Observations are read as flat vectors."""

    def __init__(self, shape: Shape, actions: int, settings: PriorNetworks) -> None:
        super().__init__()
        widths = [math.prod(shape), settings.dense_units, settings.head_units, actions]
        require_room(2 * settings.heads * sum(a * b for a, b in pairwise(widths)))
        self.trained, self.prior = (_Perceptrons(settings.heads, widths) for _ in range(2))
        self.prior.requires_grad_(False)
        self.prior_weight, self.brightest = settings.prior_weight, 255 if len(shape) > 2 else 1

    def forward(self, observations: Tensor) -> Tensor:
        x = observations.flatten(1).float() / self.brightest
        return self.trained(x) + self.prior_weight * self.prior(x)
