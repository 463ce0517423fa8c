"""A block of gradient steps that share one forward pass of the target network."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from particleq.deep import losses, targets
from particleq.deep.agent import load_part
from particleq.deep.device_function import CompiledFunction
from particleq.deep.hyperparameters import QSettings
from particleq.deep.learners.frame_buffer import FrameBuffer
from particleq.deep.learners.models import LossOfOutputs, Model
from particleq.deep.particles import of_action
from particleq.deep.settings import Run

MAX_BLOCK_SIZE = 25


def get_block_size(settings: QSettings) -> int:
    """Return the number of updates in a block.

    No block spans a copy to the target network. A block is due after at most a third of `num_envs`
    steps, so that each turn of half of the environments queues at least one.
    """
    if settings.target_every % settings.update_every:
        return 1
    period = settings.target_every // settings.update_every
    limit = min(settings.num_envs // (3 * settings.update_every), MAX_BLOCK_SIZE)
    return next((size for size in range(limit, 0, -1) if period % size == 0), 1)


class Minibatch(NamedTuple):
    """One minibatch of `replay.Batch`, on the device."""

    slots: Tensor
    actions: Tensor
    outcome: losses.Outcome


def _compute_loss(
    loss: losses.Loss,
    settings: Any,
    outputs: Tensor,
    actions: Tensor,
    next_values: Tensor,
    outcome: losses.Outcome,
) -> tuple[Tensor, Tensor]:
    predicted = of_action(outputs, actions)
    return loss(predicted, next_values, outcome, settings), predicted.detach()


def _reject_online_pass() -> NoReturn:
    raise LookupError("the online network changes within a block")


class QUpdate:
    """The device's part of learning. The agent's own target and loss run on every backend."""

    def __init__(self, run: Run, model: Model, target_model: Model, frames: FrameBuffer) -> None:
        self.model, self.target_model, self.frames = model, target_model, frames
        self.settings: Any = run.settings
        self.target: targets.Target = load_part(run.agent.target)
        compute_loss = CompiledFunction(_compute_loss) if frames.data.is_cuda else _compute_loss
        self._compute_loss: Callable[..., tuple[Tensor, Tensor]] = partial(
            compute_loss, load_part(run.agent.loss), self.settings
        )
        self.batches_targets = frames.data.is_cuda
        """Whether the target rule takes a whole block at once, which saves kernel launches."""

    def compute_next_values(
        self, next_outputs: Tensor, online: targets.Online, batch: Minibatch
    ) -> Tensor:
        """Return the bootstrap values of one minibatch, of shape (batch, heads or atoms)."""
        return self.target(next_outputs, online, self.settings)

    def __call__(
        self, coefficients: Tensor, slots: Tensor, *columns: Tensor
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Take a gradient step for each row of `coefficients`.

        Args:
            coefficients: Results of `Optimizer.next_coefficients`.
            slots: With `columns`, the fields of a `replay.Batch` of as many minibatches.
            columns: See `slots`.

        Returns:
            The sum of the losses; and the last loss with its outputs for the actions taken.
        """
        states, next_states = self.frames.gather(slots).unbind()
        next_outputs = self.target_model(next_states)
        next_values = self._compute_block_values(next_outputs, slots, columns)
        minibatches: Any = [(slots, states, next_states, next_outputs, *columns)]
        if len(coefficients) > 1:
            size = self.settings.batch_size
            parts = (tensor.split(size) for tensor in minibatches[0][1:])
            minibatches = zip(slots.split(size, dim=1), *parts, strict=True)
        step_losses = []
        for index, minibatch in enumerate(minibatches):
            slots, states, next_states, outputs, actions, *outcome = minibatch
            batch = Minibatch(slots, actions, losses.Outcome(*outcome))
            if next_values is None:
                create_loss = partial(self._create_loss, batch, outputs)
                loss = self.model.descend_with_next_states(
                    states, next_states, create_loss, coefficients[index]
                )
            else:
                loss_of = partial(self._apply_loss, batch, next_values[index])
                loss = self.model.descend(states, loss_of, coefficients[index])
            step_losses.append(loss)
        loss_sum = torch.stack(step_losses).sum() if len(step_losses) > 1 else loss
        return loss_sum, (loss, self._predicted)

    def _compute_block_values(
        self, next_outputs: Tensor, slots: Tensor, columns: tuple[Tensor, ...]
    ) -> Tensor | None:
        """Apply the target rule to each minibatch in one pass, or return None if it cannot be."""
        if not self.batches_targets:
            return None

        def compute(outputs: Tensor, slots: Tensor, actions: Tensor, *outcome: Tensor) -> Tensor:
            batch = Minibatch(slots.transpose(0, 1), actions, losses.Outcome(*outcome))
            return self.compute_next_values(outputs, _reject_online_pass, batch)

        shape = -1, self.settings.batch_size
        blocks = (t.unflatten(0, shape) for t in (next_outputs, slots.transpose(0, 1), *columns))
        try:
            return torch.vmap(compute)(*blocks).contiguous()
        except Exception:  # it needs the online network, or an operation that `vmap` lacks
            self.batches_targets = False
            return None

    def _create_loss(
        self, batch: Minibatch, next_outputs: Tensor, online: targets.Online
    ) -> LossOfOutputs:
        return partial(
            self._apply_loss, batch, self.compute_next_values(next_outputs, online, batch)
        )

    def _apply_loss(self, batch: Minibatch, next_values: Tensor, outputs: Tensor) -> Tensor:
        loss, self._predicted = self._compute_loss(
            outputs, batch.actions, next_values, batch.outcome
        )
        return loss
