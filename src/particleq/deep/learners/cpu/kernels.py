"""Compiled dense layers that skip their inputs' zeros, and step their weights as they go.

Once trained, 93% of the trunk's features are zero. A weight whose input is zero in the whole batch
is not read, and has no gradient; the others' gradients are used strip by strip and never stored.

A hidden layer's weights are (inputs, units), all heads side by side; the output layer's are
(heads, outputs, units of one head). Each row of those weights, and of activations, ends in a strip
of zeros: the last strip needs no special case, and rows do not compete for the same cache sets.

Threads share a forward pass by units, and a step by inputs. No sum is split between tasks, so the
results depend neither on the threads nor on the block sizes.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from particleq.compile_cache import kept
from particleq.deep.learners.cpu import simd
from particleq.deep.learners.cpu.simd import LINE, STRIP
from particleq.deep.learners.cpu.threads import map_in_threads
from particleq.deep.learners.optimizer import Floats, compiled_step

_MIN_THREADED_SIZE = 2**20
"""With fewer weights or activations, waking a thread would cost more than it saves."""
_MIN_PACKED_BATCH = 32
"""From this batch size on, the forward pass copies each block of weights to contiguous memory."""
_ROWS = 32
"""The rows in one block of a forward pass, so that a strip of each stays in the level 1 cache."""
_PACKED_ROWS = 5120 // STRIP
"""The same for copied strips, which fill 20 kB of that cache without conflicts."""
_TASK_UNITS, _PACKED_TASK_UNITS = 2048, 512
"""The units in one task of a forward pass."""
_STEP_ROWS = 4
"""The rows that a step works on at once. They share each strip of the gradient."""
_TASK_ROWS = 32 * _STEP_ROWS
"""The rows in one task of a step."""
_TASK_SAMPLES = 32
"""The samples in one task of the output layer."""
_PREFETCH_DISTANCE = 256
"""How many floats along its row the step fetches ahead."""

Indices = NDArray[np.int64]

# Sums may be regrouped, in one fixed way; infinities and NaN keep their meaning.
_OPTIONS = {"error_model": "numpy", "nogil": True, "fastmath": {"reassoc", "contract"}}
_kernel, _compiled = kept(**_OPTIONS), numba.njit(**_OPTIONS)
_inner = numba.njit(_nrt=False, **_OPTIONS)  # allocates nothing, so it need not count references
_unsigned = np.uint64  # numba checks a signed index for a negative value at every use


@_compiled
def _allocate(rows: int, columns: int) -> Floats:
    """Aligned to a cache line, or each wide load would straddle two."""
    memory = np.empty(rows * columns + LINE, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + rows * columns].reshape(rows, columns)


@_compiled
def _allocate_zeros(rows: int, columns: int) -> Floats:
    array = _allocate(rows, columns)
    array[:] = 0
    return array


@_compiled
def _find_active_inputs(inputs: Floats, width: int) -> tuple[Indices, int]:
    """The inputs that are not zero in the whole batch, and how many values are not."""
    counts = np.zeros(width, np.int32)
    for sample in range(len(inputs)):
        for i in range(width):
            counts[i] += inputs[sample, i] != 0
    active, found, total = np.empty(width, np.int64), 0, 0
    for i in range(width):
        active[found] = i
        found += counts[i] > 0
        total += counts[i]
    return active[:found], total


def hidden_forward(inputs: Floats, weights: Floats, biases: Floats) -> Floats:
    """Compute relu(inputs @ weights + biases).

    Args:
        inputs: Shape (batch, inputs), with or without padding.
        weights: Shape (inputs, units + STRIP).
        biases: Shape (units,).

    Returns:
        The activations, shape (batch, units + STRIP).
    """
    is_packed = len(inputs) >= _MIN_PACKED_BATCH and len(weights) >= _ROWS
    is_small = weights.size < _MIN_THREADED_SIZE
    if is_small and not is_packed:
        return _forward_small_layer(inputs, weights, biases)
    entries, hidden = _prepare_forward(inputs, weights, is_packed)
    kernel = _forward_packed_units if is_packed else _forward_units
    unit_count = len(biases)
    width = unit_count if is_small else _PACKED_TASK_UNITS if is_packed else _TASK_UNITS
    map_in_threads(
        lambda left: kernel(entries, weights, biases, hidden, left, min(left + width, unit_count)),
        range(0, unit_count, width),
    )
    return hidden


@_compiled
def _list_forward_entries(inputs: Floats, weights: Floats, is_packed: bool) -> tuple[Any, Floats]:
    """List the non-zero inputs by block of active rows and then by sample, and allocate the output.

    An entry is a value and the offset of its row: in the block's copy if `is_packed`, and otherwise
    in `weights`.
    """
    block_rows, padded = _PACKED_ROWS if is_packed else _ROWS, weights.shape[1]
    (active, total), batch = _find_active_inputs(inputs, len(weights)), len(inputs)
    starts = np.zeros(-(-len(active) // block_rows) * batch + 1, np.uint64)
    offsets, values = np.empty(total + 1, np.int64), np.empty(total + 1, np.float32)
    entry, group = _unsigned(0), 0
    for first in range(0, len(active), block_rows):
        block = active[first : first + block_rows]
        for sample in range(batch):
            for row in range(len(block)):
                value = inputs[sample, _unsigned(block[row])]
                offsets[entry] = row * STRIP if is_packed else block[row] * padded
                values[entry] = value
                entry += _unsigned(value != 0)
            group += 1
            starts[group] = entry
    hidden = _allocate(batch, padded)
    hidden[:, -STRIP:] = 0
    return (active, starts, offsets, values), hidden


@_inner
def _multiply_unpacked(
    entries: Any, weights: Floats, biases: Floats, hidden: Floats, left: int, right: int
) -> None:
    """Compute the units from `left` to `right`, reading the weights where they are."""
    (active, starts, offsets, values), (batch, padded) = entries, hidden.shape
    rows_per_sample = -(-_ROWS // max(batch, 1))
    for sample in range(batch):
        for unit in range(left, right, STRIP):
            simd.store(hidden, sample * padded + unit, simd.zeros())
    for first in range(0, len(active), _ROWS):
        block, groups = active[first:], starts[first // _ROWS * batch :]
        for unit in range(left, right, STRIP):
            is_last = unit + STRIP >= right
            upcoming = block[_ROWS * is_last :][:_ROWS]
            for sample in range(batch):
                # Each sample fetches some of the next strips, so that memory is never idle.
                for i in upcoming[sample * rows_per_sample : (sample + 1) * rows_per_sample]:
                    simd.prefetch(weights, i * padded + (left if is_last else unit + STRIP))
                total = simd.load(hidden, sample * padded + unit)
                for entry in range(groups[sample], groups[sample + 1]):
                    strip = simd.load(weights, offsets[entry] + unit)
                    total = simd.add_multiple(total, values[entry], strip)
                simd.store(hidden, sample * padded + unit, total)
    for sample in range(batch):
        output = hidden[sample, left:right]
        for unit in range(len(output)):
            value = output[unit] + biases[_unsigned(left + unit)]
            output[unit] = np.float32(0) if value < 0 else value


@_kernel
def _forward_small_layer(inputs: Floats, weights: Floats, biases: Floats) -> Floats:
    entries, hidden = _list_forward_entries(inputs, weights, False)
    _multiply_unpacked(entries, weights, biases, hidden, 0, len(biases))
    return hidden


@_kernel
def _prepare_forward(inputs: Floats, weights: Floats, is_packed: bool) -> tuple[Any, Floats]:
    return _list_forward_entries(inputs, weights, is_packed)


@_kernel
def _forward_units(
    entries: Any, weights: Floats, biases: Floats, hidden: Floats, left: int, right: int
) -> None:
    _multiply_unpacked(entries, weights, biases, hidden, left, right)


@_inner
def _multiply_packed(
    entries: Any, weights: Floats, left: int, right: int, panel: Floats, sums: Floats
) -> None:
    """Add to `sums`, shape (strips, batch * STRIP), by way of copies of the weights in `panel`."""
    (active, starts, offsets, values), padded = entries, weights.shape[1]
    batch = sums.shape[1] // STRIP
    rows_per_sample = -(-_PACKED_ROWS // batch)
    for first in range(0, len(active), _PACKED_ROWS):
        block, groups = active[first:], starts[first // _PACKED_ROWS * batch :]
        for unit in range(left, right, STRIP):
            for row in range(min(_PACKED_ROWS, len(block))):
                simd.store(panel, row * STRIP, simd.load(weights, block[row] * padded + unit))
            is_last = unit + STRIP >= right
            upcoming = block[_PACKED_ROWS * is_last :][:_PACKED_ROWS]
            next_unit, offset = left if is_last else unit + STRIP, (unit - left) * batch
            for sample in range(batch):
                stop = min((sample + 1) * rows_per_sample, len(upcoming))
                for row in range(sample * rows_per_sample, stop):
                    simd.prefetch(weights, upcoming[_unsigned(row)] * padded + next_unit)
                total = simd.load(sums, offset + sample * STRIP)
                for entry in range(groups[sample], groups[sample + 1]):
                    strip = simd.load(panel, offsets[entry])
                    total = simd.add_multiple(total, values[entry], strip)
                simd.store(sums, offset + sample * STRIP, total)


@_kernel
def _forward_packed_units(
    entries: Any, weights: Floats, biases: Floats, hidden: Floats, left: int, right: int
) -> None:
    sums = _allocate_zeros(-(-(right - left) // STRIP), len(hidden) * STRIP)
    _multiply_packed(entries, weights, left, right, _allocate(_PACKED_ROWS, STRIP), sums)
    _store_activations(sums, biases, hidden, left, right)


@_inner
def _store_activations(sums: Floats, biases: Floats, hidden: Floats, left: int, right: int) -> None:
    for sample in range(len(hidden)):
        for strip in range(len(sums)):
            unit = left + strip * STRIP
            source, output = sums[strip, sample * STRIP :], hidden[sample, unit:]
            strip_biases = biases[unit : min(unit + STRIP, right)]
            for i in range(len(strip_biases)):
                value = source[i] + strip_biases[i]
                output[i] = np.float32(0) if value < 0 else value


def output_forward(hidden: Floats, weights: Floats, biases: Floats, actions: int) -> Floats:
    """Compute the output layer.

    Args:
        hidden: The result of `hidden_forward`.
        weights: Shape (heads, actions * atoms, units of one head).
        biases: Shape (heads * actions * atoms,).
        actions: The number of actions.

    Returns:
        The outputs, shape (batch, actions, heads * atoms).
    """
    if len(hidden) <= _TASK_SAMPLES or hidden.size < _MIN_THREADED_SIZE:
        return _compute_outputs(hidden, weights, biases, actions)
    blocks = [hidden[i : i + _TASK_SAMPLES] for i in range(0, len(hidden), _TASK_SAMPLES)]
    return np.concatenate(
        map_in_threads(lambda block: _compute_outputs(block, weights, biases, actions), blocks)
    )


@_kernel
def _compute_outputs(hidden: Floats, weights: Floats, biases: Floats, actions: int) -> Floats:
    heads, count, units = weights.shape
    atoms = count // actions
    outputs = np.empty((len(hidden), actions, heads * atoms), np.float32)
    for head in range(heads):
        for k in range(count):
            action, column = k // atoms, head * atoms + k % atoms
            for sample in range(len(hidden)):
                head_units, total = hidden[sample, head * units :], np.float32(0)
                for unit in range(units):
                    total += head_units[unit] * weights[head, k, unit]
                outputs[sample, action, column] = total + biases[head * count + k]
    return outputs


@_kernel
def output_backward(hidden: Floats, weights: Floats, gradient: Floats) -> tuple[Floats, ...]:
    """The gradients of the hidden units before their ReLU, of the weights, and of the biases."""
    heads, count, units = weights.shape
    atoms = gradient.shape[2] // heads
    to_hidden, to_weights = _allocate_zeros(*hidden.shape), _allocate_zeros(heads * count, units)
    to_biases = _allocate_zeros(heads, count)
    for head in range(heads):
        for k in range(count):
            action, column = k // atoms, head * atoms + k % atoms
            for sample in range(len(hidden)):
                slope = gradient[sample, action, column]
                if slope != 0:
                    own, passed = hidden[sample, head * units :], to_hidden[sample, head * units :]
                    for unit in range(units):
                        passed[unit] += (
                            slope * weights[head, k, unit] if own[unit] > 0 else np.float32(0)
                        )
                        to_weights[head * count + k, unit] += slope * own[unit]
                    to_biases[head, k] += slope
    return to_hidden, to_weights, to_biases


@_kernel
def _prepare_step(
    inputs: Floats, gradient: Floats, idle: Indices, adam: bool, coefficients: Floats
) -> tuple[Any, Floats, Floats, Floats]:
    """Return the rows' entries, `gradient` by strip, the biases' gradient, and zeroed `inputs`."""
    active, total = _find_active_inputs(inputs, len(idle))
    # Without a gradient Adam moves on. RMSProp's mean square only decays, which can be deferred.
    decays = np.ones(len(idle), np.float32)
    if adam:
        active = np.arange(len(idle))
    else:
        for i in range(len(idle)):
            idle[i] += 1
        for k, i in enumerate(active):
            decays[k], idle[i] = (1.0 - coefficients[3]) ** (idle[i] - 1), 0

    # The non-zero values, listed by input.
    batch, padded = gradient.shape
    starts, samples = np.zeros(len(active) + 1, np.uint64), np.empty(total + 1, np.uint32)
    values, entry = np.empty(total + 1, np.float32), _unsigned(0)
    for k, i in enumerate(active):
        for sample in range(batch):
            value = inputs[sample, _unsigned(i)]
            samples[entry], values[entry] = sample, value
            entry += _unsigned(value != 0)
        starts[k + 1] = entry

    packed = _allocate(-(-padded // STRIP) - 1, batch * STRIP)
    bias_gradient = _allocate_zeros(1, padded - STRIP)[0]
    for sample in range(batch):
        for unit in range(len(bias_gradient)):
            bias_gradient[unit] += gradient[sample, unit]
        for unit in range(0, padded - STRIP, STRIP):
            strip = simd.load(gradient, sample * padded + unit)
            simd.store(packed, unit * batch + sample * STRIP, strip)
    entries = active, decays, starts, samples, values, np.zeros(total, np.float32)
    return entries, packed, bias_gradient, _allocate_zeros(*inputs.shape)


@functools.cache
def _compile_row_step(adam: bool) -> Callable[..., None]:
    step = compiled_step(adam)

    @_inner
    def step_block(
        entries: Any,
        gradient: Floats,
        slots: Any,
        unit_count: int,
        coefficients: Floats,
        first: int,
        buffer: Floats,
    ) -> None:
        active, decays, starts, samples, values, value_gradients = entries
        weights, padded, batch = slots[0], unit_count + STRIP, gradient.shape[1] // STRIP
        for unit in range(0, unit_count, STRIP):
            next_unit, row_shift = unit + _PREFETCH_DISTANCE, 0
            if next_unit >= unit_count:
                next_unit, row_shift = (next_unit - unit_count) // STRIP * STRIP, _STEP_ROWS
            for k in range(first, min(first + _STEP_ROWS, len(active))):
                ahead = active[_unsigned(min(k + row_shift, len(active) - 1))] * padded + next_unit
                simd.prefetch(weights, ahead)
                simd.prefetch(slots[2], ahead)
                if adam:
                    simd.prefetch(slots[1], ahead)
                start = active[_unsigned(k)] * padded + unit
                first_entry, stop_entry = starts[_unsigned(k)], starts[_unsigned(k + 1)]
                # Two loops, because AVX2's registers cannot hold both `row` and `total`.
                row = simd.load(weights, start)
                for entry in range(first_entry, stop_entry):
                    strip = simd.load(gradient, unit * batch + samples[entry] * STRIP)
                    value_gradients[entry] += simd.dot(row, strip)
                total = simd.zeros()
                for entry in range(first_entry, stop_entry):
                    strip = simd.load(gradient, unit * batch + samples[entry] * STRIP)
                    total = simd.add_multiple(total, values[entry], strip)
                simd.store(buffer, 0, total)
                width = min(STRIP, unit_count - unit)
                step(slots, start, buffer[:width], decays[_unsigned(k)], coefficients)

    @_kernel
    def step_rows(
        entries: Any,
        gradient: Floats,
        slots: Any,
        unit_count: int,
        coefficients: Floats,
        scale: float,
        input_gradient: Floats,
        start: int,
        stop: int,
    ) -> None:
        active, _, starts, samples, _, value_gradients = entries
        buffer = _allocate(1, STRIP)[0]
        for first in range(start, stop, _STEP_ROWS):
            step_block(entries, gradient, slots, unit_count, coefficients, first, buffer)
        for k in range(start, stop):
            for entry in range(starts[k], starts[k + 1]):
                input_gradient[samples[entry], active[k]] = scale * value_gradients[entry]

    return step_rows


def step_hidden_weights(
    inputs: Floats,
    gradient: Floats,
    slots: tuple[Floats, ...],
    idle: Indices,
    coefficients: Floats,
    *,
    adam: bool,
    scale: float,
) -> tuple[Floats, Floats]:
    """Apply one optimizer step to a hidden layer's weights, but not to its biases.

    Args:
        inputs: The layer's inputs in the forward pass.
        gradient: The gradient of its units before the ReLU, shape (batch, units + STRIP).
        slots: The weights' entry in `Optimizer.slots`.
        idle: For each input, the number of RMSProp steps that its row has skipped. It is updated.
        coefficients: The result of `Optimizer.next_coefficients`.
        adam: Whether the rule is Adam rather than RMSProp.
        scale: The factor of the inputs' gradient.

    Returns:
        The scaled gradient of `inputs`, which is zero where they are, and the biases' gradient.
    """
    entries, packed, bias_gradient, input_gradient = _prepare_step(
        inputs, gradient, idle, adam, coefficients
    )
    arguments = entries, packed, slots, len(bias_gradient), coefficients, scale, input_gradient
    step_rows, row_count = _compile_row_step(adam), len(entries[0])
    if slots[0].size < _MIN_THREADED_SIZE:
        step_rows(*arguments, 0, row_count)
    else:
        map_in_threads(
            lambda start: step_rows(*arguments, start, min(start + _TASK_ROWS, row_count)),
            range(0, row_count, _TASK_ROWS),
        )
    return input_gradient, bias_gradient
