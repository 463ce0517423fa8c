"""The expected course of an episode in a Markov chain, at a cost that grows with its states.

Following the chance of each state step by step costs states × steps, and a large domain's
episodes are as long as it is large. So only the first steps are followed, and the rest is read off
a chain of a few dozen dimensions that behaves alike: the shift-and-invert Arnoldi method of van den
Eshof and Hochbruck (2006).
"""

from collections.abc import Callable, Iterator
from math import isqrt

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

Array = NDArray[np.float64]

_FIRST_STEPS, _FIRST_WORK = 1_000, 5 * 10**7  # followed exactly: that many steps, or products
_DIMENSIONS = range(30, 101, 10)
_TOLERANCE = 1e-9


def measure_episode(
    chain: sparse.csr_array, start: Array, gauges: Array, length: int, measure: Callable[..., float]
) -> float:
    """`measure` of each step's expectation of each of `gauges` (a number for each state).

    What a row of `chain` lacks of 1 ends the episode.
    """
    forward, course = chain.T.tocsr(), np.zeros((len(gauges), length))
    first = max(_FIRST_STEPS, _FIRST_WORK // (forward.nnz + 2_000))
    occupancy = _follow(forward, start, gauges, course[:, :first], course)
    if occupancy is None or first >= length:
        return measure(*course)
    rest, previous = course[:, first:], np.nan
    for exact, reduced, basis in _reductions(forward, occupancy, length - first):
        with np.errstate(over="ignore", invalid="ignore"):  # a poor reduction may be unstable
            rest[:] = _powers(gauges @ basis.T, reduced, basis @ occupancy, length - first)
            found = measure(*course) if np.isfinite(rest).all() else np.nan
        if exact or abs(found - previous) <= _TOLERANCE * max(abs(found), np.abs(gauges[0]).max()):
            return found
        previous = found
    _follow(forward, occupancy, gauges, rest, rest)  # as in a long cycle, which nothing smooths
    return measure(*course)


def _follow(
    forward: sparse.csr_array, occupancy: Array, gauges: Array, part: Array, whole: Array
) -> Array | None:
    """Fill `part` of the course and return the next occupancy, or fill `whole` if it settles."""
    for step in range(part.shape[1]):
        part[:, step] = [occupancy @ gauge for gauge in gauges]
        previous, occupancy = occupancy, forward @ occupancy
        if np.abs(occupancy - previous).sum() < 1e-15:  # all later steps are like this one
            whole[:, step:] = part[:, [step]]
            return None
    return occupancy


def _reductions(
    forward: sparse.csr_array, occupancy: Array, steps: int
) -> Iterator[tuple[bool, Array, Array]]:
    """Ever larger small chains: whether each is exact, its matrix and its orthonormal basis."""
    basis = np.zeros((_DIMENSIONS[-1] + 1, len(occupancy)))
    basis[0] = occupancy / np.linalg.norm(occupancy)
    decay = basis[0] @ (moved := forward @ basis[0])
    if np.linalg.norm(moved - decay * basis[0]) < 1e-14:  # only its size still changes
        yield True, np.array([[decay]]), basis[:1]
    gamma = steps / (steps + 20)
    shifted = (sparse.eye_array(len(occupancy)) - gamma * forward).tocsc()
    solve = splu(shifted, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).solve
    inverse = np.zeros((len(basis), len(basis)))
    for size in range(1, len(basis)):
        new = solve(basis[size - 1])
        for _ in range(2):  # once leaves rounding errors that grow
            overlap = basis[:size] @ new
            new -= overlap @ basis[:size]
            inverse[:size, size - 1] += overlap
        inverse[size, size - 1] = norm = np.linalg.norm(new)
        if (exact := norm < 1e-13 * np.abs(inverse).max()) or size in _DIMENSIONS:
            yield exact, (np.eye(size) - np.linalg.inv(inverse[:size, :size])) / gamma, basis[:size]
        basis[size] = new / norm


def _powers(left: Array, matrix: Array, right: Array, count: int) -> Array:
    """`left @ matrix**t @ right` for each t below `count`, from about 2 √count products."""
    stride = isqrt(count) + 1
    leap, lefts, rights = np.linalg.matrix_power(matrix, stride), [left], [right]
    for _ in range(stride - 1):
        lefts.append(lefts[-1] @ leap)
        rights.append(matrix @ rights[-1])
    return (np.stack(lefts, axis=1) @ np.stack(rights, axis=1)).reshape(len(left), -1)[:, :count]


def total_with_restarts(paid: Array, ended: Array, steps: int) -> float:
    """The reward of `steps` steps, from that of an episode's steps and their chances to end it.

    It solves the renewal equation: reward(t) = paid(t) + Σ_k ended(k) reward(t − k − 1).
    """
    from scipy import signal

    ended = np.append(ended[:-1], ended[-1] + (1 - ended.sum()))  # the cut
    # Endings that come too late to matter, or almost never, would only cost time.
    last = np.searchsorted(np.cumsum(ended), 1 - 1e-13)
    ended = np.trim_zeros(ended[: min(steps - 1, last + 1)], "b")
    first_episode, divisor = np.pad(paid, (0, steps - len(paid))), np.append(1.0, -ended)
    if steps * len(divisor) <= _FIRST_WORK:
        return float(signal.lfilter([1.0], divisor, first_episode).sum())
    # The chance that an episode begins at each step is the series 1 / divisor: Newton's method.
    begins, divisor = np.ones(1), np.pad(divisor, (0, steps - len(divisor)))
    while (known := len(begins)) < steps:
        error = signal.fftconvolve(divisor[: 2 * known], begins)[known : min(2 * known, steps)]
        begins = np.append(begins, -signal.fftconvolve(begins, error)[: len(error)])
    return float(begins @ np.cumsum(first_episode)[::-1])
