"""An image trunk's passes, shared among the backend's threads in tasks of a fixed size."""

import math

import torch
from torch import Tensor, nn

from particleq.deep.learners.cpu.threads import map_in_threads
from particleq.deep.learners.network import ImageTrunk

_TASK_SAMPLES = 16
"""The most samples in one task of a forward pass. Their activations fit in the cache."""
_MIN_THREADED_PIXELS = 2**14
"""For smaller observations, the extra calls would cost more than the threads save."""


def _get_convolutions(trunk: nn.Module) -> list[nn.Conv2d]:
    """Return the convolutions of an unmodified `ImageTrunk`, and none for any other trunk."""
    if type(trunk) is not ImageTrunk:
        return []
    convolutions = [layer for layer in trunk.layers if type(layer) is nn.Conv2d]
    expected_types = [nn.Conv2d, nn.ReLU] * len(convolutions)
    is_standard = [type(layer) for layer in trunk.layers] == expected_types and all(
        layer.bias is not None and layer.padding == (0, 0) for layer in convolutions
    )
    return convolutions if is_standard else []


def _backpropagate_convolution(
    layer: nn.Conv2d, inputs: Tensor, gradient: Tensor, *, to_weights: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of (inputs, weight, bias): either the first or the other two."""
    geometry = layer.stride, layer.padding, layer.dilation, False, (0, 0), layer.groups
    mask = not to_weights, to_weights, to_weights
    return torch.ops.aten.convolution_backward(
        gradient, inputs, layer.weight.detach(), (layer.out_channels,), *geometry, mask
    )


class ThreadedTrunk:
    """Runs a trunk forward by blocks of samples, and backward by kind of gradient.

    Neither splits a sum. Small batches, small images and modified trunks run as a plain module.

    Args:
        trunk: The module whose parameters are used, and whose `grad` attributes are set.
    """

    def __init__(self, trunk: nn.Module) -> None:
        self._trunk, self._convolutions = trunk, _get_convolutions(trunk)
        self._activations: list[Tensor] = []
        """Of a threaded pass that awaits `backpropagate`: the pixels, then each ReLU's output."""

    def compute_features(self, observations: Tensor) -> Tensor:
        """Run the forward pass. With gradients enabled, `backpropagate` may follow.

        Args:
            observations: A batch of images.

        Returns:
            The float32 features, shape (batch, features).
        """
        is_training = torch.is_grad_enabled()
        if is_training:
            self._activations = []
        if (
            len(observations) <= _TASK_SAMPLES
            or math.prod(observations.shape[1:]) < _MIN_THREADED_PIXELS
            or not self._convolutions
            or (is_training and not all(p.requires_grad for p in self._trunk.parameters()))
        ):
            return self._trunk(observations).float()
        # Equal blocks, because torch computes a single sample with other rounding.
        blocks = observations.tensor_split(math.ceil(len(observations) / _TASK_SAMPLES))
        if not is_training:
            return torch.cat(map_in_threads(self._evaluate_block, blocks)).float()
        by_block = map_in_threads(self._compute_activations, blocks)
        self._activations = map_in_threads(torch.cat, list(zip(*by_block, strict=True)))
        return self._activations[-1].permute(0, 2, 3, 1).flatten(1).float()

    @torch.no_grad()  # each thread has its own gradient mode
    def _evaluate_block(self, observations: Tensor) -> Tensor:
        return self._trunk(observations)

    @torch.no_grad()
    def _compute_activations(self, observations: Tensor) -> list[Tensor]:
        """Do what `ImageTrunk.forward` does, and keep every layer's input."""
        pixels = torch.stack(observations.flatten(1, -3).unbind(1), dim=-1)
        activations = [pixels.to(self._convolutions[0].weight.dtype).div_(255).permute(0, 3, 1, 2)]
        for convolution in self._convolutions:
            activations.append(convolution(activations[-1]).relu_())
        return activations

    def backpropagate(self, features: Tensor, gradient: Tensor) -> None:
        """Set the parameters' `grad` attributes, which must be None before.

        Args:
            features: The last result of `compute_features` with gradients enabled.
            gradient: The gradient of `features`.
        """
        activations, self._activations = self._activations, []
        if not activations:
            features.backward(gradient)
            return
        outputs = activations[-1].permute(0, 2, 3, 1)
        gradient = gradient.to(outputs.dtype).view(outputs.shape).permute(0, 3, 1, 2)
        for index in reversed(range(len(self._convolutions))):
            gradient = torch.ops.aten.threshold_backward(gradient, activations[index + 1], 0)
            gradient = self._backpropagate_layer(index, activations[index], gradient)

    def _backpropagate_layer(self, index: int, inputs: Tensor, gradient: Tensor) -> Tensor:
        layer = self._convolutions[index]
        results = map_in_threads(
            lambda to_weights: _backpropagate_convolution(
                layer, inputs, gradient, to_weights=to_weights
            ),
            [True, False] if index else [True],  # the pixels need no gradient
        )
        assert layer.bias is not None
        # The optimizer requires the memory layout of the weight, which autograd would ensure.
        layer.weight.grad = torch.empty_like(layer.weight).copy_(results[0][1])
        layer.bias.grad = results[0][2]
        return results[-1][0]
