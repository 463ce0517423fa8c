"""Tests of a difference between two sets of runs."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from particleq.analysis.intervals import t_margin
from particleq.analysis.runs import check_runs
from particleq.errors import UserError, find_name


class Summary(NamedTuple):
    """Of one sample, or of many in arrays."""

    mean: Any
    sd: Any
    runs: Any

    @classmethod
    def of(cls, values: ArrayLike) -> Summary:
        return cls(*pd.Series(values, dtype=float).agg(["mean", "std", "count"]))


def welch(ours: Summary, theirs: Summary) -> dict[str, Any]:
    """The `difference` of the means, its 95% interval, Hedges' g, and the p of Welch's test.

    Samples without any spread differ for certain or not at all. One run gives NaN.
    """
    (mean, sd, n), (their_mean, their_sd, m) = np.asarray(ours, float), np.asarray(theirs, float)
    same = np.isclose(mean, their_mean, rtol=1e-12, atol=0)
    difference = np.where(same, 0, mean - their_mean)[()]
    with np.errstate(divide="ignore", invalid="ignore"):
        one, two = sd**2 / n, their_sd**2 / m
        error = np.sqrt(one + two)
        degrees = np.where(error == 0, 1, error**4 / (one**2 / (n - 1) + two**2 / (m - 1)))
        pooled = np.sqrt(((n - 1) * sd**2 + (m - 1) * their_sd**2) / (n + m - 2))
        t, d = (np.where(same, 0 * scale, difference / scale) for scale in (error, pooled))
    margin = t_margin(error, degrees)
    return {
        "difference": difference,
        "low": difference - margin,
        "high": difference + margin,
        "effect_size": d * (1 - 3 / (4 * (n + m) - 9)),
        "p": 2 * stats.t.sf(np.abs(t), degrees),
    }


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's adjusted p-values. A NaN is a test that could not be made, and does not count."""
    p = np.asarray(p_values, float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full_like(p, np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def against_baseline(runs: pd.DataFrame, baseline: str, value: str) -> pd.DataFrame:
    """Each algorithm less `baseline` in each domain, from a row for each of those and each seed.

    Beside the columns of `welch`, `p_holm` is corrected for all rows of the result, and
    `probability_of_improvement` is the chance that a run has a higher `value` than the baseline's.
    """
    check_runs(runs, ["domain", "algorithm"], value)
    baseline = find_name(baseline, list(runs["algorithm"].unique()), "baseline")
    samples = dict(list(runs.groupby(["domain", "algorithm"], sort=False)[value]))
    rows = []
    for (domain, algorithm), ours in samples.items():
        if (theirs := samples.get((domain, baseline))) is None:
            raise UserError(f"The baseline {baseline} has no runs in {domain}.")
        if algorithm != baseline:
            wins = stats.mannwhitneyu(ours, theirs, method="asymptotic").statistic
            rows.append(
                {"domain": domain, "algorithm": algorithm, "baseline": baseline}
                | welch(Summary.of(ours), Summary.of(theirs))
                | {"probability_of_improvement": wins / len(ours) / len(theirs)}
            )
    if not rows:
        raise UserError(f"There is no other algorithm to test against {baseline}.")
    table = pd.DataFrame(rows)
    table.insert(len(table.columns) - 1, "p_holm", holm(table["p"]))
    return table
