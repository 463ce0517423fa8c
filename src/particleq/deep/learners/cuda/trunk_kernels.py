"""Triton kernels of the convolutions, as matrix products over patches that are never stored.

Activations have the shape (batch, SIDE, SIDE, CHANNELS), and weights (FILTERS, KERNEL, KERNEL,
CHANNELS). The first layer is `PLANAR`: it reads bytes, and both have their channels first.
"""

import triton
import triton.language as tl

TAP_BLOCK = tl.constexpr(64)
"""A tap is one weight of a filter. Every layer has a multiple of this many."""


@triton.jit
def load_patches(
    inputs: tl.tensor,
    row: tl.tensor,
    mask: tl.tensor,
    first_tap: tl.tensor,
    SIDE: tl.constexpr,
    CHANNELS: tl.constexpr,
    KERNEL: tl.constexpr,
    STRIDE: tl.constexpr,
    PLANAR: tl.constexpr,
) -> tl.tensor:
    """Load `TAP_BLOCK` inputs of each output `row`, which counts samples and then positions."""
    OUT: tl.constexpr = (SIDE - KERNEL) // STRIDE + 1
    tap = tl.arange(0, TAP_BLOCK)
    image = row // (OUT * OUT) * (SIDE * SIDE * CHANNELS)
    corner = (row // OUT % OUT * SIDE + row % OUT) * STRIDE
    if PLANAR:  # a block of taps is one channel
        start = image + corner + first_tap // TAP_BLOCK * (SIDE * SIDE)
        offsets = start[:, None] + (tap // KERNEL * SIDE + tap % KERNEL)[None, :]
        offsets = tl.max_contiguous(tl.multiple_of(offsets, (4, 4)), (1, 4))
        patches = tl.load(inputs + offsets, mask=mask[:, None], other=0).to(tl.float32)
    else:  # a block of taps lies within one row of the kernel
        SPAN: tl.constexpr = KERNEL * CHANNELS
        shift = first_tap // SPAN * (SIDE * CHANNELS) + first_tap % SPAN
        start = tl.multiple_of(image + corner * CHANNELS + shift, 32)
        patches = tl.load(inputs + start[:, None] + tap[None, :], mask=mask[:, None], other=0)
    return patches


@triton.jit
def forward_convolution(
    inputs: tl.tensor,
    weights: tl.tensor,
    biases: tl.tensor,
    outputs: tl.tensor,
    ROWS: tl.constexpr,
    SIDE: tl.constexpr,
    CHANNELS: tl.constexpr,
    KERNEL: tl.constexpr,
    STRIDE: tl.constexpr,
    PLANAR: tl.constexpr,
    FILTERS: tl.constexpr,
    BLOCK_R: tl.constexpr,
    BLOCK_N: tl.constexpr,
) -> None:
    """Write a convolution and its ReLU to `outputs`, of shape (ROWS, FILTERS)."""
    TAPS: tl.constexpr = KERNEL * KERNEL * CHANNELS
    dtype: tl.constexpr = outputs.dtype.element_ty
    row = tl.program_id(0) * BLOCK_R + tl.arange(0, BLOCK_R)
    column, tap = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N), tl.arange(0, TAP_BLOCK)
    total = tl.zeros((BLOCK_R, BLOCK_N), tl.float32)
    for start in range(0, TAPS, TAP_BLOCK):
        patch = load_patches(inputs, row, row < ROWS, start, SIDE, CHANNELS, KERNEL, STRIDE, PLANAR)
        weight = tl.load(weights + column[None, :] * TAPS + (start + tap)[:, None])
        total = tl.dot(patch.to(dtype), weight.to(dtype), total, input_precision="ieee")
    if PLANAR:
        total *= 1 / 255
    total += tl.load(biases + column)[None, :]
    pointers = outputs + row[:, None] * FILTERS + column[None, :]
    tl.store(pointers, tl.where(total < 0, 0, total), mask=(row < ROWS)[:, None])


@triton.jit
def backward_convolution(
    output_gradient: tl.tensor,
    weights: tl.tensor,
    inputs: tl.tensor,
    input_gradient: tl.tensor,
    BATCH: tl.constexpr,
    SIDE: tl.constexpr,
    CHANNELS: tl.constexpr,
    KERNEL: tl.constexpr,
    STRIDE: tl.constexpr,
    FILTERS: tl.constexpr,
    BLOCK_B: tl.constexpr,
    BLOCK_N: tl.constexpr,
) -> None:
    """Write the gradient before the previous layer's ReLU, at one position of the input."""
    OUT: tl.constexpr = (SIDE - KERNEL) // STRIDE + 1
    REACH: tl.constexpr = KERNEL // STRIDE
    position, sample = tl.program_id(0), tl.arange(0, BLOCK_B)[:, None]
    channel = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    y, x, column = position // SIDE, position % SIDE, tl.arange(0, FILTERS)
    total = tl.zeros((BLOCK_B, BLOCK_N), tl.float32)
    for shift in range(REACH * REACH):
        out_y, out_x = y // STRIDE - shift // REACH, x // STRIDE - shift % REACH
        is_inside = (tl.minimum(out_y, out_x) >= 0) & (tl.maximum(out_y, out_x) < OUT)
        offsets = ((sample * OUT + out_y) * OUT + out_x) * FILTERS + column[None, :]
        mask = sample < tl.where(is_inside, BATCH, 0)
        gradient = tl.load(output_gradient + offsets, mask=mask, other=0)
        tap = (y - out_y * STRIDE) * KERNEL + x - out_x * STRIDE
        weight = tl.load(weights + (column[:, None] * (KERNEL * KERNEL) + tap) * CHANNELS + channel)
        total = tl.dot(gradient, weight.to(gradient.dtype), total, input_precision="ieee")
    input_offsets = (sample * (SIDE * SIDE) + position) * CHANNELS + channel
    is_active = tl.load(inputs + input_offsets, mask=sample < BATCH, other=0) > 0
    tl.store(input_gradient + input_offsets, tl.where(is_active, total, 0), mask=sample < BATCH)


@triton.jit
def store_weight_gradient(
    inputs: tl.tensor,
    output_gradient: tl.tensor,
    destination: tl.tensor,
    tile: tl.tensor,
    SIDE: tl.constexpr,
    CHANNELS: tl.constexpr,
    KERNEL: tl.constexpr,
    STRIDE: tl.constexpr,
    PLANAR: tl.constexpr,
    FILTERS: tl.constexpr,
    BLOCK_R: tl.constexpr,
) -> None:
    """Write one sample's gradient of one `tile` of taps. The biases follow the weights."""
    OUT: tl.constexpr = (SIDE - KERNEL) // STRIDE + 1
    TAPS: tl.constexpr = KERNEL * KERNEL * CHANNELS
    column, first = tl.arange(0, FILTERS), tile * TAP_BLOCK
    total, bias_total = tl.zeros((FILTERS, TAP_BLOCK), tl.float32), tl.zeros((FILTERS,), tl.float32)
    for start in range(0, OUT * OUT, BLOCK_R):
        position = start + tl.arange(0, BLOCK_R)
        row, mask = tl.program_id(0) * (OUT * OUT) + position, position < OUT * OUT
        patch = load_patches(inputs, row, mask, first, SIDE, CHANNELS, KERNEL, STRIDE, PLANAR)
        pointers = output_gradient + row[:, None] * FILTERS + column[None, :]
        gradient = tl.load(pointers, mask=mask[:, None], other=0)
        total = tl.dot(tl.trans(gradient), patch.to(gradient.dtype), total, input_precision="ieee")
        bias_total += tl.sum(gradient.to(tl.float32), 0)
    if PLANAR:
        total *= 1 / 255
    tap = first + tl.arange(0, TAP_BLOCK)
    tl.store(destination + column[:, None] * TAPS + tap[None, :], total)
    if tile == 0:
        tl.store(destination + FILTERS * TAPS + column, bias_total)


@triton.jit
def compute_weight_gradients(
    inputs: tl.tuple,
    gradients: tl.tuple,
    destinations: tl.tuple,
    SIZE: tl.constexpr,
    BLOCK_R: tl.constexpr,
) -> None:
    """Write the per-sample gradients of DQN's three layers, which have 4, 8 and 9 tiles.

    One launch for all of them fills the GPU, which none does alone.
    """
    tile, offset = tl.program_id(1), tl.program_id(0) * SIZE
    if tile < 4:
        store_weight_gradient(
            inputs[0], gradients[0], destinations[0] + offset, tile, 84, 4, 8, 4, True, 32, BLOCK_R
        )
    elif tile < 12:
        store_weight_gradient(
            inputs[1], gradients[1], destinations[1] + offset, tile - 4, 20, 32, 4, 2, False, 64, 64
        )
    else:
        store_weight_gradient(
            inputs[2], gradients[2], destinations[2] + offset, tile - 12, 9, 64, 3, 1, False, 64, 64
        )
