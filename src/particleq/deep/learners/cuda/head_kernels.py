"""Triton kernels of the hidden and output layers.

The hidden layer is bound by memory. A feature that is zero in a whole block of samples is skipped,
and the weights' gradient is consumed tile by tile, never stored.

Hidden weights have the shape (FEATURES, UNITS), all heads side by side. Output weights have the
shape (HEADS, OUTPUTS, HEAD_UNITS) and are always multiplied in float32. Every sum has a fixed
order, so results are reproducible. "ieee" keeps float32 products from being rounded to TF32.
"""

import triton
import triton.language as tl

from particleq.deep.learners.cuda.optimizer_kernels import (
    apply_step,
    load_coefficients,
    store_step,
)


@triton.jit
def transpose_features(
    features: tl.tensor,
    transposed: tl.tensor,
    is_active: tl.tensor,
    BATCH: tl.constexpr,
    FEATURES: tl.constexpr,
    BLOCK_B: tl.constexpr,
    BLOCK_F: tl.constexpr,
) -> None:
    """Rearrange (BATCH, FEATURES) as (blocks, FEATURES, BLOCK_B), and flag non-zero features."""
    block, lane = tl.program_id(1), tl.arange(0, BLOCK_B)
    sample, feature = block * BLOCK_B + lane, tl.program_id(0) * BLOCK_F + tl.arange(0, BLOCK_F)
    in_range = feature < FEATURES
    mask = (sample < BATCH)[:, None] & in_range[None, :]
    values = tl.load(features + sample[:, None] * FEATURES + feature[None, :], mask=mask, other=0)
    row = block * FEATURES + feature
    tl.store(transposed + row[None, :] * BLOCK_B + lane[:, None], values, mask=in_range[None, :])
    tl.store(is_active + row, tl.max((values != 0).to(tl.int32), 0), mask=in_range)


@triton.jit
def list_active_rows(
    is_active: tl.tensor,
    rows: tl.tensor,
    row_counts: tl.tensor,
    FEATURES: tl.constexpr,
    ALL_ROWS: tl.constexpr,
    BLOCK_F: tl.constexpr,
) -> None:
    """List the indices of each block's non-zero features, or with `ALL_ROWS` of all features."""
    block, count = tl.program_id(0), 0
    for start in range(0, FEATURES, BLOCK_F):
        feature = start + tl.arange(0, BLOCK_F)
        flag = tl.load(is_active + block * FEATURES + feature, mask=feature < FEATURES, other=0)
        if ALL_ROWS:
            flag = (feature < FEATURES).to(tl.int32)
        tl.store(rows + block * FEATURES + count + tl.cumsum(flag, 0) - 1, feature, mask=flag > 0)
        count += tl.sum(flag, 0)
    tl.store(row_counts + block, count)


@triton.jit
def forward_hidden(
    transposed: tl.tensor,
    rows: tl.tensor,
    row_counts: tl.tensor,
    weights: tl.tensor,
    biases: tl.tensor,
    hidden: tl.tensor,
    FEATURES: tl.constexpr,
    UNITS: tl.constexpr,
    BLOCK_B: tl.constexpr,
    BLOCK_F: tl.constexpr,
    BLOCK_U: tl.constexpr,
) -> None:
    """Write relu(features @ weights + biases) to `hidden`, of shape (blocks * BLOCK_B, UNITS)."""
    block, lane = tl.program_id(0), tl.arange(0, BLOCK_B)
    unit = tl.program_id(1) * BLOCK_U + tl.arange(0, BLOCK_U)
    in_range, count = unit < UNITS, tl.load(row_counts + block)
    total = tl.zeros((BLOCK_B, BLOCK_U), tl.float32)
    for start in range(0, count, BLOCK_F):
        index = start + tl.arange(0, BLOCK_F)
        is_listed = (index < count)[:, None]
        row = tl.load(rows + block * FEATURES + index, mask=index < count, other=0)[:, None]
        offsets = (block * FEATURES + row) * BLOCK_B + lane[None, :]
        inputs = tl.load(transposed + offsets, mask=is_listed, other=0)
        mask = is_listed & in_range[None, :]
        weight = tl.load(weights + row * UNITS + unit[None, :], mask=mask, other=0)
        total = tl.dot(tl.trans(inputs), weight.to(inputs.dtype), total, input_precision="ieee")
    total += tl.load(biases + unit, mask=in_range, other=0)[None, :]
    offsets = (block * BLOCK_B + lane)[:, None] * UNITS + unit[None, :]
    # Unlike `tl.maximum`, `tl.where` propagates NaN, by which divergence is detected.
    tl.store(hidden + offsets, tl.where(total < 0, 0, total), mask=in_range[None, :])


@triton.jit
def get_output_offsets(
    sample: tl.tensor,
    head: tl.tensor,
    output: tl.tensor,
    HEADS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    ATOMS: tl.constexpr,
) -> tl.tensor:
    """Locate a head's outputs in a tensor of shape (batch, actions, HEADS * ATOMS)."""
    return sample * HEADS * OUTPUTS + (output // ATOMS * HEADS + head) * ATOMS + output % ATOMS


@triton.jit
def forward_output(
    hidden: tl.tensor,
    weights: tl.tensor,
    biases: tl.tensor,
    outputs: tl.tensor,
    HEADS: tl.constexpr,
    HEAD_UNITS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    ATOMS: tl.constexpr,
    BLOCK_O: tl.constexpr,
    BLOCK_U: tl.constexpr,
) -> None:
    """Compute `BLOCK_O` outputs of one head for one sample."""
    sample, head = tl.program_id(0), tl.program_id(1)
    output = tl.program_id(2) * BLOCK_O + tl.arange(0, BLOCK_O)
    row, in_range = head * OUTPUTS + output, output < OUTPUTS
    total = tl.load(biases + row, mask=in_range, other=0)
    for start in range(0, HEAD_UNITS, BLOCK_U):
        unit = start + tl.arange(0, BLOCK_U)[None, :]
        is_unit = unit < HEAD_UNITS
        inputs = tl.load(hidden + (sample * HEADS + head) * HEAD_UNITS + unit, is_unit, other=0)
        mask = in_range[:, None] & is_unit
        weight = tl.load(weights + row[:, None] * HEAD_UNITS + unit, mask=mask, other=0)
        total += tl.sum(weight * inputs, 1)
    offsets = get_output_offsets(sample, head, output, HEADS, OUTPUTS, ATOMS)
    tl.store(outputs + offsets, total, mask=in_range)


@triton.jit(do_not_specialize_on_alignment=["coefficients"])
def backward_output(
    hidden: tl.tensor,
    output_gradient: tl.tensor,
    hidden_gradient: tl.tensor,
    weight_state: tl.tuple,
    bias_state: tl.tuple,
    hidden_bias_state: tl.tuple,
    coefficients: tl.tensor,
    BATCH: tl.constexpr,
    HEADS: tl.constexpr,
    HEAD_UNITS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    ATOMS: tl.constexpr,
    ADAM: tl.constexpr,
    BLOCK_B: tl.constexpr,
    BLOCK_O: tl.constexpr,
    BLOCK_U: tl.constexpr,
) -> None:
    """Update the output layer and the hidden biases, and write the hidden units' gradient.

    That gradient is taken before the ReLU, has the shape (BLOCK_B, UNITS), and is 0 beyond `BATCH`.
    """
    head, sample = tl.program_id(0), tl.arange(0, BLOCK_B)[:, None]
    unit = tl.program_id(1) * BLOCK_U + tl.arange(0, BLOCK_U)
    is_unit, values = unit < HEAD_UNITS, load_coefficients(coefficients)
    hidden_offsets = (sample * HEADS + head) * HEAD_UNITS + unit[None, :]
    activation = tl.load(hidden + hidden_offsets, mask=is_unit[None, :], other=0)
    total = tl.zeros((BLOCK_B, BLOCK_U), tl.float32)
    for start in tl.range(0, OUTPUTS, BLOCK_O, num_stages=1):
        output = start + tl.arange(0, BLOCK_O)
        row, in_range = head * OUTPUTS + output, output < OUTPUTS
        offsets = get_output_offsets(sample, head, output[None, :], HEADS, OUTPUTS, ATOMS)
        gradient = tl.load(output_gradient + offsets, (sample < BATCH) & in_range[None, :], other=0)
        weight_offsets = row[:, None] * HEAD_UNITS + unit[None, :]
        mask = in_range[:, None] & is_unit[None, :]
        weight = tl.load(weight_state[0] + weight_offsets, mask=mask, other=0)
        square = tl.load(weight_state[2] + weight_offsets, mask=mask, other=0)
        total = tl.dot(gradient, weight, total, input_precision="ieee")
        change = tl.dot(tl.trans(gradient), activation, input_precision="ieee")
        tl.debug_barrier()  # every thread has loaded its weights before any is overwritten
        store_step(weight_state, weight_offsets, mask, weight, square, change, values, ADAM)
        if tl.program_id(1) == 0:
            apply_step(bias_state, row, in_range, tl.sum(gradient, 0), values, ADAM)
    total = tl.where(activation > 0, total, 0)
    tl.store(hidden_gradient + hidden_offsets, total, mask=is_unit[None, :])
    apply_step(hidden_bias_state, head * HEAD_UNITS + unit, is_unit, tl.sum(total, 0), values, ADAM)


@triton.jit(do_not_specialize_on_alignment=["coefficients"])
def backward_hidden(
    transposed: tl.tensor,
    rows: tl.tensor,
    row_counts: tl.tensor,
    hidden_gradient: tl.tensor,
    partial_gradients: tl.tensor,
    state: tl.tuple,
    idle_counts: tl.tensor,
    coefficients: tl.tensor,
    FEATURES: tl.constexpr,
    UNITS: tl.constexpr,
    ADAM: tl.constexpr,
    BLOCK_B: tl.constexpr,
    BLOCK_F: tl.constexpr,
    BLOCK_U: tl.constexpr,
    SPLIT_UNITS: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    """Update the listed rows of the hidden weights, in one pass over them.

    The features' gradient from each `SPLIT_UNITS` units goes to `partial_gradients`, of shape
    (splits, FEATURES, BLOCK_B). `idle_counts` are the updates that each row has skipped.
    """
    split, count = tl.program_id(0), tl.load(row_counts)
    if tl.program_id(1) * BLOCK_F < count:
        index, lane = tl.program_id(1) * BLOCK_F + tl.arange(0, BLOCK_F), tl.arange(0, BLOCK_B)
        is_listed, values = (index < count)[:, None], load_coefficients(coefficients)
        row = tl.load(rows + index, mask=index < count, other=0)
        # A zero gradient only decays RMSProp's mean square, so that is made up for here.
        idle_count = tl.load(idle_counts + row).to(tl.float32)
        decay = tl.exp(idle_count * tl.log(tl.maximum(1 - values[3], 1e-30)))[:, None]
        inputs = tl.load(transposed + row[:, None] * BLOCK_B + lane[None, :])
        total = tl.zeros((BLOCK_F, BLOCK_B), tl.float32)
        for start in tl.range(0, SPLIT_UNITS, BLOCK_U, num_stages=STAGES):
            unit = split * SPLIT_UNITS + start + tl.arange(0, BLOCK_U)[None, :]
            offsets, mask = row[:, None] * UNITS + unit, is_listed & (unit < UNITS)
            weight = tl.load(state[0] + offsets, mask=mask, other=0)
            square = tl.load(state[2] + offsets, mask=mask, other=0)
            gradient = tl.load(
                hidden_gradient + lane[:, None] * UNITS + unit, unit < UNITS, other=0
            )
            total = tl.dot(
                weight.to(inputs.dtype), tl.trans(gradient), total, input_precision="ieee"
            )
            change = tl.dot(inputs, gradient, input_precision="ieee")
            store_step(state, offsets, mask, weight, decay * square, change, values, ADAM)
        partial_offsets = (split * FEATURES + row[:, None]) * BLOCK_B + lane[None, :]
        tl.store(partial_gradients + partial_offsets, total, mask=is_listed)


@triton.jit
def reduce_feature_gradient(
    transposed: tl.tensor,
    partial_gradients: tl.tensor,
    feature_gradient: tl.tensor,
    idle_counts: tl.tensor,
    BATCH: tl.constexpr,
    FEATURES: tl.constexpr,
    HEADS: tl.constexpr,
    SPLITS: tl.constexpr,
    ADAM: tl.constexpr,
    BLOCK_B: tl.constexpr,
    BLOCK_F: tl.constexpr,
) -> None:
    """Write the heads' mean gradient before the trunk's last ReLU, and count the skipped rows."""
    feature, lane = tl.program_id(0) * BLOCK_F + tl.arange(0, BLOCK_F), tl.arange(0, BLOCK_B)
    offsets, in_range = feature[:, None] * BLOCK_B + lane[None, :], feature < FEATURES
    is_active = tl.load(transposed + offsets, mask=in_range[:, None], other=0) != 0
    is_listed = tl.max(is_active.to(tl.int32), 1) > 0
    total = tl.zeros((BLOCK_F, BLOCK_B), tl.float32)
    for split in tl.range(0, SPLITS, loop_unroll_factor=10):
        pointers = partial_gradients + split * FEATURES * BLOCK_B + offsets
        total += tl.load(pointers, mask=is_listed[:, None], other=0)
    pointers = feature_gradient + lane[None, :] * FEATURES + feature[:, None]
    mask = in_range[:, None] & (lane < BATCH)[None, :]
    tl.store(pointers, tl.where(is_active, total / HEADS, 0), mask=mask)
    if not ADAM:
        idle_count = tl.load(idle_counts + feature, mask=in_range, other=0)
        tl.debug_barrier()
        tl.store(idle_counts + feature, tl.where(is_listed, 0, idle_count + 1), mask=in_range)
