"""The optimizer's rule inside Triton kernels.

A parameter's `state` is a tuple of pointers to its float32 weights, means and mean squares.
"""

from types import FunctionType

import triton
import triton.language as tl

from particleq.deep.learners.optimizer import compute_step

# Triton looks up annotations among a function's globals, and its interpreter needs `tl` there.
_GLOBALS = {"__name__": compute_step.__module__, "tl": tl, "Any": tl.tensor}
_compute_step = triton.jit(FunctionType(compute_step.__code__, _GLOBALS))


@triton.jit
def _sqrt(value: tl.tensor) -> tl.tensor:
    """Triton 3.6 cannot pass a built-in function as an argument."""
    return tl.sqrt(value)


@triton.jit
def load_coefficients(pointer: tl.tensor) -> tl.tuple:
    """Load the result of `Optimizer.next_coefficients`."""
    return (
        tl.load(pointer),
        tl.load(pointer + 1),
        tl.load(pointer + 2),
        tl.load(pointer + 3),
        tl.load(pointer + 4),
    )


@triton.jit
def store_step(
    state: tl.tuple,
    offsets: tl.tensor,
    mask: tl.tensor,
    weight: tl.tensor,
    square: tl.tensor,
    gradient: tl.tensor,
    coefficients: tl.tuple,
    ADAM: tl.constexpr,
) -> None:
    """Update weights that the caller has loaded, together with their mean squares."""
    mean = gradient
    if ADAM:
        mean = tl.load(state[1] + offsets, mask=mask, other=0)
    change, mean, square = _compute_step(gradient, mean, square, coefficients, ADAM, _sqrt)
    tl.store(state[0] + offsets, weight - change, mask=mask)
    tl.store(state[2] + offsets, square, mask=mask)
    if ADAM:
        tl.store(state[1] + offsets, mean, mask=mask)


@triton.jit
def apply_step(
    state: tl.tuple,
    offsets: tl.tensor,
    mask: tl.tensor,
    gradient: tl.tensor,
    coefficients: tl.tuple,
    ADAM: tl.constexpr,
) -> None:
    """Update the weights at `offsets`."""
    weight = tl.load(state[0] + offsets, mask=mask, other=0)
    square = tl.load(state[2] + offsets, mask=mask, other=0)
    tl.debug_barrier()  # several threads may load one weight
    store_step(state, offsets, mask, weight, square, gradient, coefficients, ADAM)


@triton.jit(do_not_specialize_on_alignment=["coefficients"])
def apply_summed_step(
    state: tl.tuple,
    gradients: tl.tensor,
    coefficients: tl.tensor,
    BATCH: tl.constexpr,
    SIZE: tl.constexpr,
    ADAM: tl.constexpr,
    BLOCK_B: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Update `SIZE` weights by the sum of per-sample `gradients`, of shape (BATCH, SIZE)."""
    offsets, sample = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, BLOCK_B)
    mask = (sample < BATCH)[:, None] & (offsets < SIZE)[None, :]
    gradient = tl.load(gradients + sample[:, None] * SIZE + offsets[None, :], mask=mask, other=0)
    total = tl.sum(gradient, 0)
    apply_step(state, offsets, offsets < SIZE, total, load_coefficients(coefficients), ADAM)
