"""Random draws for compiled parts, from a generator cheap enough to inline.

It is SplitMix64 (Steele, Lea and Flood, 2014).
"""

import math

import numpy as np
from numpy.typing import NDArray

from particleq.tabular.compile.decorators import compiled, inlined, natural

Rng = NDArray[np.uint64]
"""A generator's state: an array of one number."""
Vector = NDArray[np.float64]


def new_rng(seed: int | np.random.SeedSequence) -> Rng:
    return np.random.default_rng(seed).integers(2**64, size=1, dtype=np.uint64)


@inlined
def uniform(rng: Rng) -> float:
    """A number in [0, 1)."""
    bits = rng[0] + np.uint64(0x9E3779B97F4A7C15)
    rng[0] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@inlined
def integer(rng: Rng, n: int) -> int:
    """One of 0, …, n − 1."""
    return natural(int(uniform(rng) * n))


@inlined
def argmax(values: Vector, rng: Rng) -> int:
    """The index of the largest value, with ties broken at random."""
    best, top, ties = 0, values[0], 1
    for i in range(1, len(values)):
        ties += values[i] == top
        if values[i] > top:
            best, top, ties = i, values[i], 1
    if ties > 1:
        for _ in range(integer(rng, ties)):
            best += 1
            while values[best] != top:
                best += 1
    return natural(best)


@inlined
def draw(cumulative: Vector, first: int, last: int, rng: Rng) -> int:
    """An index in [first, last], given the cumulative probabilities of those indices."""
    if first == last:
        return first
    u = uniform(rng)
    while last - first > 8:
        middle = (first + last) // 2
        first, last = (middle + 1, last) if cumulative[middle] <= u else (first, middle)
    while first < last and cumulative[natural(first)] <= u:
        first += 1
    return first


@inlined
def _point_in_disc(rng: Rng) -> tuple[float, float]:
    """One coordinate of a uniform point in the unit disc, and the point's squared radius."""
    while True:
        x, y = 2 * uniform(rng) - 1, 2 * uniform(rng) - 1
        if 0 < x * x + y * y < 1:
            return x, x * x + y * y


@inlined
def student_t(rng: Rng, degrees: float) -> float:
    """Bailey's polar method."""
    x, square = _point_in_disc(rng)
    return x * math.sqrt(degrees * math.expm1(-2 * math.log(square) / degrees) / square)


@inlined
def normal(rng: Rng, mean: float = 0.0, deviation: float = 1.0) -> float:
    """Marsaglia's polar method."""
    x, square = _point_in_disc(rng)
    return mean + deviation * (x * math.sqrt(-2 * math.log(square) / square))


@inlined
def _gamma_from_one_up(rng: Rng, shape: float, factor: float) -> float:
    """Marsaglia and Tsang's method."""
    if not 1 <= shape < math.inf:
        raise ValueError("gamma, beta and dirichlet take finite parameters from 0 up")
    centre = shape - 1 / 3
    while True:
        z = normal(rng, 0.0, 1.0)
        cube, u = (1 + z / math.sqrt(9 * centre)) ** 3, 1 - uniform(rng)
        if cube > 0 and (
            u < 1 - 0.0331 * z**4 or math.log(u) < z**2 / 2 + centre * (1 - cube + math.log(cube))
        ):
            return factor * centre * cube


@inlined
def gamma(rng: Rng, shape: float, scale: float = 1.0) -> float:
    """A draw with mean `shape` × `scale`."""
    if shape == 1:
        return -math.log(1 - uniform(rng)) * scale
    if 0 <= shape < 1:
        scale, shape = scale * (1 - uniform(rng)) ** (1 / shape), shape + 1
    return _gamma_from_one_up(rng, shape, scale)


@inlined
def _log_gamma_draw(rng: Rng, shape: float) -> float:
    """The draw itself rounds to 0 for a small shape, and a ratio of such draws would be 0 / 0."""
    shrink = 0.0
    if 0 <= shape < 1:
        shrink, shape = math.log(uniform(rng)) / shape, shape + 1
    return shrink + math.log(_gamma_from_one_up(rng, shape, 1.0))


@inlined
def beta(rng: Rng, a: float, b: float) -> float:
    """A draw with mean a / (a + b)."""
    if a >= 1 and b >= 1:
        x = gamma(rng, a, 1.0)
        return x / (x + gamma(rng, b, 1.0))
    if a == b == 0:
        raise ValueError("beta needs a or b above 0")
    return 1 / (1 + math.exp(_log_gamma_draw(rng, b) - _log_gamma_draw(rng, a)))


@compiled
def dirichlet(rng: Rng, counts: Vector) -> Vector:
    """New probabilities, whose mean is in proportion to `counts`. A count of 0 gives 0."""
    draws, top, total = np.empty(len(counts)), -math.inf, 0.0
    for i in range(len(counts)):
        draws[i] = _log_gamma_draw(rng, counts[i])
        top = max(top, draws[i])
    if top == -math.inf:
        raise ValueError("dirichlet needs a count above 0")
    for i in range(len(draws)):
        draws[i] = math.exp(draws[i] - top)
        total += draws[i]
    for i in range(len(draws)):
        draws[i] /= total
    return draws
