"""A `QNetwork` that is evaluated and trained on a CPU by the sparse kernels."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from particleq.deep.hyperparameters import DeepSettings
from particleq.deep.learners.cpu import kernels
from particleq.deep.learners.cpu.convolutions import ThreadedTrunk
from particleq.deep.learners.cpu.simd import STRIP
from particleq.deep.learners.models import LossOfOutputs, Model
from particleq.deep.learners.network import DenseTrunk, QNetwork
from particleq.deep.learners.optimizer import Floats, on_huge_pages


class _Layer(NamedTuple):
    """Views of a layer's weights as the kernels take them, and its names in the network."""

    weights: Floats
    biases: Floats
    weight_name: str
    bias_name: str

    @classmethod
    def of(cls, network: nn.Module, weight: str, bias: str, *, by_input: bool = True) -> _Layer:
        """With `by_input`, first rearrange the memory so that each input's weights are together."""
        parameter = network.get_parameter(weight)
        weights = parameter.detach()
        if by_input:
            rows = weights.flatten(0, -2).T
            weights = on_huge_pages(len(rows) * (rows.shape[1] + STRIP)).view(len(rows), -1)
            parameter.data = weights[:, :-STRIP].copy_(rows).T.view(parameter.shape)
        biases = network.get_parameter(bias).detach().flatten()
        return cls(weights.numpy(), biases.numpy(), weight, bias)


class SparseModel(Model):
    """A `QNetwork` on a CPU. Its dense layers stay float32, and only convolutions use torch."""

    network: QNetwork

    def __init__(
        self, network: QNetwork, dtype: torch.dtype, training: DeepSettings | None = None
    ) -> None:
        self.prior, self.trunk = network.prior, network.trunk
        self.hidden = [_Layer.of(network, "hidden_weight", "hidden_bias")]
        self.output = _Layer.of(network, "output_weight", "output_bias", by_input=False)
        self.dense = isinstance(network.trunk, DenseTrunk)
        if self.dense:
            self.hidden.insert(
                0, _Layer.of(network, "trunk.layers.1.weight", "trunk.layers.1.bias")
            )
        super().__init__(network, torch.float32, training)
        if not self.dense:
            for weight in network.trunk.parameters():
                weight.data = weight.data.to(dtype)
        self.idle = [torch.zeros(len(layer.weights), dtype=torch.int64) for layer in self.hidden]
        if training:
            self.optimizer.idle = {
                k.weight_name: v for k, v in zip(self.hidden, self.idle, strict=True)
            }
        self._threaded_trunk = ThreadedTrunk(self.trunk)
        self._factors: list[tuple[Floats, Floats]] = []
        self._to_output: list[Floats] = []

    def _features(self, observations: Tensor) -> Tensor:
        if isinstance(self.trunk, DenseTrunk):
            return self.trunk.inputs(observations)
        return self._threaded_trunk.compute_features(observations)

    def _forward(self, observations: Tensor, features: Tensor) -> tuple[list[Floats], Tensor]:
        """The activations from the features on, and the outputs."""
        activations = [features.contiguous().numpy()]
        for layer in self.hidden:
            activations.append(kernels.hidden_forward(activations[-1], *layer[:2]))
        values = kernels.output_forward(activations[-1], *self.output[:2], self.network.actions)
        outputs = torch.from_numpy(values)
        return activations, outputs if self.prior is None else outputs.add_(
            self.prior(observations)
        )

    def __call__(self, observations: Tensor) -> Tensor:
        with torch.no_grad():
            return self._forward(observations, self._features(observations))[1]

    def descend(self, observations: Tensor, loss_of: LossOfOutputs, coefficients: Tensor) -> Tensor:
        optimizer, given = self.optimizer, coefficients.numpy()
        features = self._features(observations)
        (*inputs, hidden), outputs = self._forward(observations, features.detach())
        loss = loss_of(outputs.requires_grad_())
        (to_outputs,) = torch.autograd.grad(loss, outputs)

        gradient, *self._to_output = kernels.output_backward(
            hidden, self.output.weights, to_outputs.contiguous().numpy()
        )
        for name, own in zip(self.output[2:], self._to_output, strict=True):
            optimizer.step_array(name, own.ravel(), given)
        self._factors = []
        # The trunk's gradient is the mean of the heads'. Its ReLU is in it: zeros get none.
        scale = 1 / self.network.heads
        for layer, idle in zip(self.hidden[::-1], self.idle[::-1], strict=True):
            self._factors.append((inputs.pop(), gradient))
            slots = optimizer.slots[layer.weight_name]
            gradient, bias_gradient = kernels.step_hidden_weights(
                *self._factors[-1], slots, idle.numpy(), given, adam=optimizer.adam, scale=scale
            )
            optimizer.step_array(layer.bias_name, bias_gradient, given)
        if not self.dense:
            self.trunk.zero_grad()
            self._threaded_trunk.backpropagate(features, torch.from_numpy(gradient))
            optimizer.step(coefficients)
        return loss.detach()

    def gradient_norm(self) -> float:
        squared = 0.0 if self.dense else super().gradient_norm() ** 2
        squared += sum(np.square(gradient).sum() for gradient in self._to_output)
        for factors in self._factors:  # ‖XᵀG‖² = Σ XXᵀ ∘ GGᵀ, and a bias's input is 1
            inputs, gradient = map(torch.from_numpy, factors)
            squared += float(((inputs @ inputs.T + 1) * (gradient @ gradient.T)).sum())
        return float(max(squared, 0.0) ** 0.5)
