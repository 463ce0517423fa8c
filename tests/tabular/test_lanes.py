import numpy as np
import pytest

from particleq.tabular.compile import lanes
from particleq.tabular.compile.decorators import compiled
from particleq.tabular.compile.lanes import LANES, new_sets, numbers, row, write

SIZES = [1, 2, 8, 20, LANES, LANES + 1, 3 * LANES]


def sets_of(values):
    """With padding that would show in any result that saw it."""
    sets = new_sets(*values.shape)
    sets.padded[:] = np.resize([1e9, -1e9, np.nan], sets.padded.shape)
    sets.values[:] = values
    return sets


@compiled
def formulas(sets, out, counts):
    x, y = row(sets, 0), row(sets, 1)
    write(row(out, 0), x + 0.3 * (2 - y) * lanes.indices(x))
    write(row(out, 1), lanes.where(x > y, lanes.maximum(x, 4), y))
    write(row(counts), lanes.rank(x, numbers(y)))
    return lanes.total(x * row(counts)), lanes.smallest(x), lanes.largest(x), lanes.count(x >= y)


@pytest.mark.parametrize("size", SIZES)
def test_formulas_agree_with_numpy(size):
    x, y = values = np.random.default_rng(size).integers(1, 10, (2, size)).astype(float)
    out, counts = new_sets(2, size), new_sets(size, dtype=np.uint16)
    reductions = formulas(sets_of(values), out, counts)
    assert (out.values[0] == x + 0.3 * (2 - y) * np.arange(size)).all()
    assert (out.values[1] == np.where(x > y, np.maximum(x, 4), y)).all()
    assert (counts.values == np.searchsorted(np.sort(y), x, "right")).all()
    assert reductions == (x @ counts.values, x.min(), x.max(), (x >= y).sum())


@compiled
def fill(sets, number):
    write(row(sets, 1, 0), number)


@pytest.mark.parametrize("size", SIZES)
def test_a_write_stays_in_its_set(size):
    sets = new_sets(2, 2, size)
    fill(sets, 7)
    assert (sets.values[1, 0] == 7).all()
    assert sets.padded.any(axis=2).tolist() == [[False, False], [True, False]]
