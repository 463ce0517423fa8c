"""Statistics across domains, with stratified bootstrap intervals (Agarwal et al., 2021).

Each function takes a table with a row for each `algorithm`, `domain` and seed, and resamples the
seeds within each domain. An algorithm's result does not depend on which others the table holds.
"""

import zlib
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from particleq.analysis.intervals import CONFIDENCE
from particleq.analysis.runs import check_grid

RESAMPLES = 2000
Array = NDArray[np.float64]


def in_every_domain(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the algorithms that ran in all of the table's domains."""
    domains = table.groupby("algorithm")["domain"].transform("nunique")
    return table[domains == table["domain"].nunique()]


def _by_domain(table: pd.DataFrame, value: str) -> dict[str, dict[str, Array]]:
    """Each algorithm's sorted values in each domain."""
    return {
        name: {domain: np.sort(runs.to_numpy()) for domain, runs in its.groupby("domain")[value]}
        for name, its in check_grid(table, ["algorithm"], value).groupby("algorithm", sort=False)
    }


def _interval(resampled: Array, *strata: dict[str, Array]) -> list[float]:
    if min(len(runs) for each in strata for runs in each.values()) < 2:
        return [np.nan, np.nan]
    return list(np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]))


def interquartile_mean(table: pd.DataFrame, value: str = "normalised") -> pd.DataFrame:
    """The mean of the middle half of each algorithm's runs, pooled over the domains."""
    rows = []
    for algorithm, strata in _by_domain(table, value).items():
        generator = np.random.default_rng(0)
        draws = np.hstack(
            [generator.choice(runs, (RESAMPLES, len(runs))) for runs in strata.values()]
        )
        estimate = stats.trim_mean(np.hstack(list(strata.values())), 0.25)
        rows.append((algorithm, estimate, *_interval(stats.trim_mean(draws, 0.25, axis=1), strata)))
    return pd.DataFrame(rows, columns=["algorithm", "iqm", "low", "high"])


def probability_of_improvement(table: pd.DataFrame, value: str = "normalised") -> pd.DataFrame:
    """The chance that a run of `algorithm` beats one of `over`, averaged over domains."""
    values = _by_domain(table, value)
    generators = {name: np.random.default_rng(zlib.crc32(str(name).encode())) for name in values}

    def weights(runs: Array, generator: np.random.Generator) -> Array:
        """Each run's weight, in the sample itself (column 0) and in each resample."""
        even = np.full(len(runs), 1 / len(runs))
        return np.vstack([even, generator.multinomial(len(runs), even, RESAMPLES) / len(runs)]).T

    weight = {
        (name, domain): weights(runs, generators[name])
        for name in values
        for domain, runs in values[name].items()
    }
    below = {key: np.pad(each.cumsum(axis=0), ((1, 0), (0, 0))) for key, each in weight.items()}
    rows = []
    for first, second in permutations(values, 2):
        chances = np.zeros(RESAMPLES + 1)
        for domain, runs in values[first].items():
            rivals, mass = values[second][domain], below[second, domain]
            beaten = (
                mass[rivals.searchsorted(runs, "left")] + mass[rivals.searchsorted(runs, "right")]
            )
            chances += (weight[first, domain] * beaten).sum(axis=0) / 2 / len(values[first])
        rows.append(
            (first, second, chances[0], *_interval(chances[1:], values[first], values[second]))
        )
    return pd.DataFrame(rows, columns=["algorithm", "over", "probability", "low", "high"])
