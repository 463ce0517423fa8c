"""A `QNetwork` on the Triton kernels."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from triton import cdiv, next_power_of_2

from particleq.deep.hyperparameters import DeepSettings
from particleq.deep.learners.cuda import head_kernels
from particleq.deep.learners.cuda.trunks import AutogradTrunk, DqnTrunk
from particleq.deep.learners.models import LossFactory, LossOfOutputs, Model
from particleq.deep.learners.network import QNetwork

MAX_BLOCK = 64
"""Samples that share a list of non-zero features. A minibatch must fit in one block."""
LAUNCH_OPTIONS: dict[str, dict[str, Any]] = {
    "transpose": {"BLOCK_F": 64},
    "list": {"BLOCK_F": 4096, "num_warps": 16},
    "forward_hidden": {"BLOCK_F": 64, "BLOCK_U": 64, "num_stages": 5},
    "forward_hidden_inference": {"BLOCK_F": 64, "BLOCK_U": 64, "num_stages": 5},
    "forward_output": {"BLOCK_O": 4, "BLOCK_U": 512, "num_warps": 2},
    "backward_output": {"BLOCK_O": 16, "BLOCK_U": 64, "num_warps": 8},
    "backward_hidden": {"BLOCK_F": 32, "BLOCK_U": 64, "SPLIT_UNITS": 512, "STAGES": 1},
    "reduce": {"BLOCK_F": 16},
}


class _ForwardPass(NamedTuple):
    """What the backward pass needs. `head_kernels` gives the shapes."""

    activations: list[Tensor]
    transposed: Tensor
    rows: Tensor
    row_counts: Tensor
    hidden: Tensor
    outputs: Tensor


def _get_block_size(batch: int) -> int:
    return min(max(next_power_of_2(batch), 16), MAX_BLOCK)


class CudaModel(Model):
    """Evaluates and trains a `QNetwork` without autograd, except for the loss.

    Args:
        network: Its weights are rearranged in memory, and keep their names and shapes.
        dtype: Of the products in the trunk and the hidden layer. Trained weights stay float32.
        example: An observation.
        training: The optimizer's settings, or None if the model is only evaluated.
    """

    network: QNetwork

    def __init__(
        self,
        network: QNetwork,
        dtype: torch.dtype,
        example: Tensor,
        training: DeepSettings | None = None,
    ) -> None:
        weight, self.dtype = network.hidden_weight, dtype
        self.heads, self.head_units, self.feature_count = weight.shape
        self.unit_count = self.heads * self.head_units
        by_feature = weight.detach().flatten(0, 1).T.contiguous()
        weight.data = by_feature.to(torch.float32 if training else dtype).T.view(weight.shape)
        self.network, self.is_trained = network, training is not None
        if training:
            super().__init__(network, torch.float32, training)
            self.idle_counts = weight.new_zeros(self.feature_count, dtype=torch.int64)
            self.optimizer.idle = {"hidden_weight": self.idle_counts}
        trunk_class = DqnTrunk if DqnTrunk.supports(network.trunk, example) else AutogradTrunk
        self.trunk = trunk_class(network.trunk, dtype, self.optimizer if training else None)
        output_count = network.output_weight.shape[1]
        self.output_shape = (
            self.heads,
            self.head_units,
            output_count,
            output_count // network.actions,
        )

    @staticmethod
    def supports(network: QNetwork, batch_size: int) -> bool:
        """Whether a minibatch fits in one block, and the kernels' offsets in 32 bits."""
        return batch_size <= MAX_BLOCK and network.hidden_weight.numel() < 2**31

    def _forward(self, observations: Tensor, block: int, *, all_rows: bool = False) -> _ForwardPass:
        network, activations = self.network, self.trunk.forward(observations)
        features = activations[-1].detach()
        batch, feature_count, unit_count = len(features), self.feature_count, self.unit_count
        block_count = cdiv(batch, block)

        transposed = features.new_empty(block_count, feature_count, block)
        is_active = features.new_empty(block_count, feature_count, dtype=torch.int32)
        rows, row_counts = torch.empty_like(is_active), is_active.new_empty(block_count)
        options = LAUNCH_OPTIONS["transpose"]
        head_kernels.transpose_features[cdiv(feature_count, options["BLOCK_F"]), block_count](
            features, transposed, is_active, batch, feature_count, block, **options
        )
        head_kernels.list_active_rows[(block_count,)](
            is_active, rows, row_counts, feature_count, all_rows, **LAUNCH_OPTIONS["list"]
        )

        hidden = features.new_empty(block_count * block, unit_count, dtype=torch.float32)
        options = LAUNCH_OPTIONS[
            "forward_hidden" if self.is_trained else "forward_hidden_inference"
        ]
        head_kernels.forward_hidden[block_count, cdiv(unit_count, options["BLOCK_U"])](
            *(transposed, rows, row_counts, network.hidden_weight, network.hidden_bias, hidden),
            *(feature_count, unit_count, block),
            **options,
        )

        _, _, output_count, atoms = self.output_shape
        outputs = hidden.new_empty(batch, network.actions, self.heads * atoms)
        options = LAUNCH_OPTIONS["forward_output"]
        head_kernels.forward_output[batch, self.heads, cdiv(output_count, options["BLOCK_O"])](
            hidden,
            network.output_weight,
            network.output_bias,
            outputs,
            *self.output_shape,
            **options,
        )
        if network.prior is not None:
            outputs += network.prior(observations)
        return _ForwardPass(activations, transposed, rows, row_counts, hidden, outputs)

    def __call__(self, observations: Tensor) -> Tensor:
        with torch.no_grad():
            return self._forward(observations, _get_block_size(len(observations))).outputs

    def _forward_for_update(self, observations: Tensor, batch: int) -> _ForwardPass:
        # Adam moves a weight even without a gradient, so it skips no row.
        return self._forward(observations, _get_block_size(batch), all_rows=self.optimizer.adam)

    def descend(self, observations: Tensor, loss_of: LossOfOutputs, coefficients: Tensor) -> Tensor:
        forward = self._forward_for_update(observations, len(observations))
        return self._backward(forward, len(observations), loss_of, coefficients)

    def descend_with_next_states(
        self, states: Tensor, next_states: Tensor, create_loss: LossFactory, coefficients: Tensor
    ) -> Tensor:
        """Read the weights once for both batches."""
        batch = len(states)
        forward = self._forward_for_update(torch.cat([states, next_states]), batch)
        loss_of = create_loss(lambda: forward.outputs[batch:])
        return self._backward(forward, batch, loss_of, coefficients)

    def _get_state(self, name: str) -> tuple[Tensor, ...]:
        optimizer = self.optimizer
        means = optimizer.means or optimizer.squares  # RMSProp reads no mean
        return optimizer.masters[name], means[name], optimizer.squares[name]

    def _backward(
        self, forward: _ForwardPass, batch: int, loss_of: LossOfOutputs, coefficients: Tensor
    ) -> Tensor:
        """Update every weight by the loss of the first `batch` samples, and return that loss."""
        outputs = forward.outputs[:batch].detach().requires_grad_()
        loss = loss_of(outputs)
        output_gradient = torch.autograd.grad(loss, outputs)[0].contiguous()
        feature_count, unit_count, adam = self.feature_count, self.unit_count, self.optimizer.adam
        transposed, hidden, block = forward.transposed, forward.hidden, forward.transposed.shape[2]

        hidden_gradient = transposed.new_empty(block, unit_count)
        options = LAUNCH_OPTIONS["backward_output"]
        head_kernels.backward_output[self.heads, cdiv(self.head_units, options["BLOCK_U"])](
            *(hidden, output_gradient, hidden_gradient),
            *map(self._get_state, ("output_weight", "output_bias", "hidden_bias")),
            *(coefficients, batch, *self.output_shape, adam, block),
            **options,
        )

        options = LAUNCH_OPTIONS["backward_hidden"]
        split_count = cdiv(unit_count, options["SPLIT_UNITS"])
        partial_gradients = hidden.new_empty(split_count, feature_count, block)
        head_kernels.backward_hidden[split_count, cdiv(feature_count, options["BLOCK_F"])](
            *(transposed, forward.rows, forward.row_counts, hidden_gradient, partial_gradients),
            *(self._get_state("hidden_weight"), self.idle_counts, coefficients),
            *(feature_count, unit_count, adam, block),
            **options,
        )

        feature_gradient = transposed.new_empty(batch, feature_count)
        options = LAUNCH_OPTIONS["reduce"]
        head_kernels.reduce_feature_gradient[(cdiv(feature_count, options["BLOCK_F"]),)](
            *(transposed, partial_gradients, feature_gradient, self.idle_counts),
            *(batch, feature_count, self.heads, split_count, adam, block),
            **options,
        )
        self.trunk.backward(forward.activations, feature_gradient, coefficients)
        self._factors = transposed[0].T, hidden_gradient, hidden[:batch], output_gradient
        self.active_row_count = forward.row_counts[0]
        return loss.detach()

    def gradient_norm(self) -> float:
        features, hidden_gradient, hidden, output_gradient = (f.float() for f in self._factors)
        # ‖XᵀG‖² = Σ XXᵀ ∘ GGᵀ, and a bias's input is 1.
        squared = ((features @ features.T + 1) * (hidden_gradient @ hidden_gradient.T)).sum()
        by_head = hidden.unflatten(1, (self.heads, -1)).transpose(0, 1)
        slopes = output_gradient.unflatten(2, (self.heads, -1)).permute(2, 0, 1, 3).flatten(2)
        squared += ((by_head @ by_head.mT + 1) * (slopes @ slopes.mT)).sum()
        trunk_norm = nn.utils.get_total_norm([g.float() for g in self.trunk.get_gradients()])
        return float((squared.clamp(min=0) + trunk_norm**2).sqrt())
