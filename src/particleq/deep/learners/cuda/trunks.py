"""The two ways to run a `QNetwork`'s trunk under the heads' kernels."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from triton import cdiv, next_power_of_2

from particleq.deep.learners.cuda import trunk_kernels
from particleq.deep.learners.cuda.optimizer_kernels import apply_summed_step
from particleq.deep.learners.optimizer import Optimizer


class Convolution(NamedTuple):
    """The shape of a layer, in the order of the kernels' parameters."""

    side: int
    channels: int
    kernel: int
    stride: int
    is_planar: bool
    filters: int

    @property
    def position_count(self) -> int:
        return ((self.side - self.kernel) // self.stride + 1) ** 2


DQN_LAYERS = (
    Convolution(84, 4, 8, 4, True, 32),
    Convolution(20, 32, 4, 2, False, 64),
    Convolution(9, 64, 3, 1, False, 64),
)
LAUNCH_OPTIONS: dict[str, dict[str, Any]] = {
    "small_forward_0": {"BLOCK_R": 64, "BLOCK_N": 32, "num_stages": 4},
    "small_forward_1": {"BLOCK_R": 32, "BLOCK_N": 32, "num_stages": 5},
    "small_forward_2": {"BLOCK_R": 32, "BLOCK_N": 32, "num_stages": 5},
    "large_forward_0": {"BLOCK_R": 128, "BLOCK_N": 32, "num_stages": 2},
    "large_forward_1": {"BLOCK_R": 64, "BLOCK_N": 64, "num_stages": 3},
    "large_forward_2": {"BLOCK_R": 64, "BLOCK_N": 64, "num_stages": 3},
    "backward_1": {"BLOCK_N": 32, "num_stages": 3},
    "backward_2": {"BLOCK_N": 32, "num_stages": 4},
    "weight_gradients": {"BLOCK_R": 64, "num_stages": 2},
    "step": {"BLOCK": 128, "num_warps": 4},
}
LARGE_BATCH = 128


class AutogradTrunk:
    """Any trunk, by torch's own kernels. Its weights are cast to `dtype`."""

    def __init__(self, trunk: nn.Module, dtype: torch.dtype, optimizer: Optimizer | None) -> None:
        self.trunk, self.optimizer = trunk, optimizer
        for weight in trunk.parameters():
            weight.data = weight.data.to(dtype)

    def forward(self, observations: Tensor) -> list[Tensor]:
        """Return what `backward` needs. Its last item is the features, (batch, features)."""
        return [self.trunk(observations).contiguous()]

    def backward(self, activations: list[Tensor], gradient: Tensor, coefficients: Tensor) -> None:
        """Update the weights by the features' `gradient` in the first samples of a forward pass."""
        assert self.optimizer
        self.trunk.zero_grad()
        activations[-1][: len(gradient)].backward(gradient)
        self.optimizer.step(coefficients)

    def get_gradients(self) -> list[Tensor]:
        """Return the gradients of the last update."""
        return [weight.grad for weight in self.trunk.parameters() if weight.grad is not None]


class DqnTrunk:
    """DQN's convolutions of Atari frames, in 7 kernels per update, with `AutogradTrunk`'s methods.

    Its weights stay float32, and the kernels round them to `dtype`.
    """

    def __init__(self, trunk: nn.Module, dtype: torch.dtype, optimizer: Optimizer | None) -> None:
        self.dtype, self.optimizer = dtype, optimizer
        self.parameters = {f"trunk.{name}": weight for name, weight in trunk.named_parameters()}
        self.weights = list(self.parameters.values())[::2]
        self.biases = list(self.parameters.values())[1::2]
        self.weights[0].data = self.weights[0].data.contiguous()
        if optimizer:
            masters, squares = self._pack(optimizer.masters), self._pack(optimizer.squares)
            self.state = (
                masters,
                self._pack(optimizer.means) if optimizer.adam else squares,
                squares,
            )
            for name, weight in self.parameters.items():
                weight.data = optimizer.masters[name]

    def _pack(self, tensors: dict[str, Tensor]) -> Tensor:
        """Move the trunk's `tensors` into one buffer, so that one kernel updates them all."""
        size = sum(weight.numel() for weight in self.parameters.values())
        packed, offset = self.weights[0].new_empty(size), 0
        for name, weight in self.parameters.items():
            view = packed.as_strided(weight.shape, weight.stride(), offset)
            tensors[name], offset = view.copy_(tensors[name]), offset + weight.numel()
        return packed

    @staticmethod
    def supports(trunk: nn.Module, example: Tensor) -> bool:
        """Whether `trunk` is DQN's, and `example` an Atari observation."""
        shapes = [tuple(weight.shape) for weight in trunk.parameters()][::2]
        expected = [(c.filters, c.channels, c.kernel, c.kernel) for c in DQN_LAYERS]
        return shapes == expected and (example.shape, example.dtype) == ((4, 84, 84), torch.uint8)

    def forward(self, observations: Tensor) -> list[Tensor]:
        activations, batch = [observations.contiguous()], len(observations)
        for index, layer in enumerate(DQN_LAYERS):
            options = LAUNCH_OPTIONS[
                f"{'large' if batch >= LARGE_BATCH else 'small'}_forward_{index}"
            ]
            rows = batch * layer.position_count
            outputs = observations.new_empty(rows * layer.filters, dtype=self.dtype)
            grid = cdiv(rows, options["BLOCK_R"]), layer.filters // options["BLOCK_N"]
            tensors = activations[-1], self.weights[index], self.biases[index], outputs
            trunk_kernels.forward_convolution[grid](*tensors, rows, *layer, **options)
            activations.append(outputs.view(batch, -1))
        return activations

    def backward(self, activations: list[Tensor], gradient: Tensor, coefficients: Tensor) -> None:
        assert self.optimizer
        gradients, batch, size = [gradient], len(gradient), len(self.state[0])
        block = max(next_power_of_2(batch), 16)
        for index in (2, 1):
            layer, options = DQN_LAYERS[index], LAUNCH_OPTIONS[f"backward_{index}"]
            gradients.insert(0, torch.empty_like(activations[index][:batch]))
            grid = layer.side**2, layer.channels // options["BLOCK_N"]
            tensors = gradients[1], self.weights[index], activations[index], gradients[0]
            trunk_kernels.backward_convolution[grid](
                *tensors, batch, *layer[:4], layer.filters, block, **options
            )
        self._per_sample = self.state[0].new_empty(batch, size)
        destinations = tuple(self._per_sample[0, w.storage_offset() :] for w in self.weights)
        tile_count = sum(w[0].numel() for w in self.weights) // trunk_kernels.TAP_BLOCK.value
        trunk_kernels.compute_weight_gradients[batch, tile_count](
            tuple(activations[:3]),
            tuple(gradients),
            destinations,
            size,
            **LAUNCH_OPTIONS["weight_gradients"],
        )
        options, adam = LAUNCH_OPTIONS["step"], self.optimizer.adam
        apply_summed_step[(cdiv(size, options["BLOCK"]),)](
            self.state, self._per_sample, coefficients, batch, size, adam, block, **options
        )

    def get_gradients(self) -> list[Tensor]:
        return [self._per_sample.sum(0)]
