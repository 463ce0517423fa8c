"""RMSProp in TensorFlow 1's form, and Adam.

Each rule is written once, for one weight. Triton or torch on a GPU, and numba on a CPU, compile it
into one pass over memory. It moves float32 master weights, which are then rounded into the
network's own where those are bfloat16.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from particleq.compile_cache import kept
from particleq.deep.device_function import CompiledFunction
from particleq.deep.hyperparameters import DeepSettings
from particleq.deep.learners.cpu.simd import LINE

ADAM_DECAYS = (0.9, 0.999)
# Keeps the averages of dead units out of the subnormal range, where CPUs crawl.
TINY = 1e-30

Floats = NDArray[np.float32]


def compute_step(
    gradient: Any, mean: Any, square: Any, coefficients: Any, adam: Any, sqrt: Any
) -> Any:
    """Return what to subtract from a weight, and its new mean and mean square."""
    rate, epsilon, mean_gain, square_gain, tiny = coefficients
    square = square + square_gain * (gradient * gradient - square) + tiny
    if adam:
        mean = mean + mean_gain * (gradient - mean) + tiny
        change = rate * mean / (sqrt(square) + epsilon)
    else:
        change = rate * gradient / sqrt(square + epsilon)
    return change, mean, square


@functools.cache
def compiled_step(adam: bool) -> Callable[..., None]:
    """The rule as a loop over a stretch of flat `slots`, whose mean squares first `fade`."""
    update = numba.njit(compute_step, error_model="numpy", inline="always")

    @numba.njit(error_model="numpy", nogil=True, _nrt=False, forceinline=True)
    def step(slots: Any, start: int, gradients: Floats, fade: Any, given: Floats) -> None:
        weights, means, squares = slots[0][start:], slots[1][start:], slots[2][start:]
        coefficients = given[0], given[1], given[2], given[3], given[4]
        for i in range(len(gradients)):
            mean = means[i] if adam else gradients[i]
            change, mean, squares[i] = update(
                gradients[i], mean, fade * squares[i], coefficients, adam, np.sqrt
            )
            if adam:
                means[i] = mean
            weights[i] -= change

    return step


@functools.cache
def _whole_step(adam: bool) -> Callable[..., None]:
    step = compiled_step(adam)

    @kept(nogil=True, error_model="numpy")
    def step_all(slots: Any, gradients: Floats, coefficients: Floats) -> None:
        step(slots, 0, gradients, np.float32(1), coefficients)

    return step_all


class _Row(NamedTuple):
    """The tensors of one weight. Only Adam has a `mean`, and only bfloat16 a `rounded` copy."""

    gradient: Tensor
    master: Tensor
    mean: Tensor | None
    square: Tensor
    rounded: Tensor | None


def _step_rows(rows: list[_Row], coefficients: Tensor) -> None:
    for row in rows:
        change, mean, square = compute_step(
            row.gradient.float(),
            row.mean,
            row.square,
            coefficients.unbind(),
            row.mean is not None,
            torch.sqrt,
        )
        row.square.copy_(square)
        row.master.sub_(change)
        if row.mean is not None:
            row.mean.copy_(mean)
        if row.rounded is not None:
            row.rounded.copy_(row.master)


_fused_step = CompiledFunction(_step_rows)


def _span(tensor: Tensor) -> int:
    return 1 + sum(
        (size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )


def flat(tensor: Tensor) -> Tensor:
    """View a tensor in memory order, whatever its layout."""
    return tensor.detach().as_strided((_span(tensor),), (1,))


def on_huge_pages(size: int) -> Tensor:
    """Zeros from the start of a cache line, in NumPy's huge pages, which suit scattered reads."""
    memory = torch.from_numpy(np.zeros(size + LINE, np.float32))
    return memory[-memory.data_ptr() % 64 // 4 :][:size]


def _filled(like: Tensor, value: float) -> Tensor:
    if like.is_cpu:
        return on_huge_pages(_span(like)).as_strided(like.shape, like.stride()).fill_(value)
    return torch.full_like(like, value)


class Optimizer:
    """Holds each weight's master copy and running averages, in the weight's own layout."""

    def __init__(self, network: nn.Module, settings: DeepSettings) -> None:
        """Keep the storage of the still float32 weights as the masters."""
        self.settings = settings
        self.adam = settings.optimizer == "adam"
        self.parameters = {k: v for k, v in network.named_parameters() if v.requires_grad}
        self.masters = {name: weight.detach() for name, weight in self.parameters.items()}
        # TensorFlow 1 starts RMSProp's mean square at 1, which damps the first steps.
        start = 0.0 if self.adam else 1.0
        self.squares = {name: _filled(master, start) for name, master in self.masters.items()}
        self.means = {name: _filled(m, 0.0) for name, m in self.masters.items() if self.adam}
        self.idle: dict[str, Tensor] = {}
        """For a weight that is stepped input by input: the updates that each input has missed."""
        self.updates = 0

    @functools.cached_property
    def slots(self) -> dict[str, tuple[Floats, ...]]:
        """On a CPU, flat views of each weight's master, mean and mean square."""
        means = self.means or self.squares  # RMSProp reads no mean
        return {
            name: tuple(flat(group[name]).numpy() for group in (self.masters, means, self.squares))
            for name in self.masters
        }

    def next_coefficients(self) -> Floats:
        """Count an update and return the argument of its `step`.

        They are apart so that `step` can be replayed from a CUDA graph.
        """
        self.updates += 1
        rate, epsilon = self.settings.learning_rate, self.settings.optimizer_epsilon
        fallen = min(self.updates / self.settings.late_rate_updates, 1)
        rate *= 1 - fallen * (1 - self.settings.late_rate_share)
        mean_decay, square_decay = 0.0, self.settings.rmsprop_decay
        if self.adam:
            mean_decay, square_decay = ADAM_DECAYS
            correction = math.sqrt(1 - square_decay**self.updates)
            rate *= correction / (1 - mean_decay**self.updates)
            epsilon *= correction
        values = [rate, epsilon, 1 - mean_decay, 1 - square_decay, TINY]
        return np.array(values, np.float32)

    def step(self, coefficients: Tensor) -> None:
        """Move every weight that has a gradient against it."""
        gradients = {k: v.grad for k, v in self.parameters.items() if v.grad is not None}
        if not coefficients.is_cpu:
            self.step_tensors(gradients, coefficients)
            return
        for name, gradient in gradients.items():  # autograd lays it out as its weight is
            self.step_array(name, flat(gradient.float()).numpy(), coefficients.numpy())
            if gradient.dtype != torch.float32:
                self.parameters[name].detach().copy_(self.masters[name])

    def step_array(self, name: str, gradient: Floats, coefficients: Floats) -> None:
        _whole_step(self.adam)(self.slots[name], gradient, coefficients)

    def step_tensors(self, gradients: dict[str, Tensor], coefficients: Tensor) -> None:
        rows = [
            _Row(
                gradient,
                self.masters[name],
                self.means.get(name),
                self.squares[name],
                None if gradient.dtype == torch.float32 else self.parameters[name].detach(),
            )
            for name, gradient in gradients.items()
        ]
        (_fused_step if coefficients.is_cuda else _step_rows)(rows, coefficients)

    def state_dict(self) -> dict[str, Any]:
        return {key: vars(self)[key] for key in ("updates", "masters", "means", "squares", "idle")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take back a state, and refresh the network's weights from it."""
        self.updates = state["updates"]
        for key in ("masters", "means", "squares"):
            for name, own in vars(self)[key].items():
                own.copy_(state[key][name])
        for name, missed in state["idle"].items():
            if name in self.idle:
                self.idle[name].copy_(missed)
            else:  # resumed by autograd, which steps all inputs each time
                self.squares[name].mul_(
                    self.settings.rmsprop_decay ** missed.to(self.squares[name])
                )
        for name, weight in self.parameters.items():
            weight.detach().copy_(self.masters[name])
