"""How any network is evaluated and trained, by autograd. The backends override this."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from particleq.deep.hyperparameters import DeepSettings
from particleq.deep.learners.network import QNetwork
from particleq.deep.learners.optimizer import Optimizer
from particleq.errors import UserError

LossOfOutputs = Callable[[Tensor], Tensor]
LossFactory = Callable[[Callable[[], Tensor]], LossOfOutputs]
"""Is given a function that returns the model's outputs at the next states."""


def _cast(weights: Iterable[Tensor], dtype: torch.dtype) -> None:
    for weight in weights:
        weight.data = weight.data.to(dtype)


class Model:
    """Any network on any device. Without `training` settings it is only evaluated."""

    longest_gradient: float | None = None
    """Longer ones are scaled down. The backends cannot do that, as they never hold it whole."""

    def __init__(
        self, network: nn.Module, dtype: torch.dtype, training: DeepSettings | None = None
    ) -> None:
        self.network = network
        if training:
            self.optimizer = Optimizer(network, training)
        if isinstance(network, QNetwork):
            _cast([*network.trunk.parameters(), network.hidden_weight], dtype)
        elif dtype != torch.float32:
            raise UserError("This agent's network trains in float32. Set precision to float32.")

    def __call__(self, observations: Tensor) -> Tensor:
        with torch.no_grad():
            return self.network(observations)

    def descend(self, observations: Tensor, loss_of: LossOfOutputs, coefficients: Tensor) -> Tensor:
        """Take one step on the loss of the outputs, and return that loss."""
        loss = loss_of(self.network(observations))
        self.network.zero_grad()
        loss.backward()
        if self.longest_gradient:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.longest_gradient)
        self.optimizer.step(coefficients)
        return loss.detach()

    def descend_with_next_states(
        self, states: Tensor, next_states: Tensor, create_loss: LossFactory, coefficients: Tensor
    ) -> Tensor:
        """`descend`, for a loss that may need this model's outputs at `next_states`."""
        return self.descend(states, create_loss(lambda: self(next_states)), coefficients)

    def gradient_norm(self) -> float:
        """The length of the last step's gradient."""
        held = [
            weight.grad.float() for weight in self.network.parameters() if weight.grad is not None
        ]
        return float(nn.utils.get_total_norm(held))
