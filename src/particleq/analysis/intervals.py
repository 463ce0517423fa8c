"""Means with confidence intervals across seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from particleq.analysis.runs import check_runs

CONFIDENCE = 0.95


def t_margin(standard_error: Any, degrees: ArrayLike) -> Any:
    """Half the width of a 95% Student-t interval."""
    distinct, which = np.unique(degrees, return_inverse=True)  # the quantile is slow
    return stats.t.ppf((1 + CONFIDENCE) / 2, distinct)[which] * standard_error


def t_interval(mean: Any, sd: Any, runs: Any) -> tuple[Any, Any]:
    """The 95% interval of the mean of `runs` numbers. One number gives none (NaN)."""
    margin = t_margin(sd / np.sqrt(runs), runs - 1)
    return mean - margin, mean + margin


def mean_interval(table: pd.DataFrame, by: Sequence[str], value: str) -> pd.DataFrame:
    """The `mean` of `value` in each group with its 95% Student-t interval (`low`, `high`).

    A group must have one row for each seed. One seed gives no interval (NaN).
    """
    by = [by] if isinstance(by, str) else list(by)
    check_runs(table, by, value)
    groups = table.groupby(by, observed=True, sort=False, dropna=False)[value]
    summary = groups.agg(mean="mean", sd="std", runs="count").reset_index()
    low, high = t_interval(summary["mean"], summary["sd"], summary["runs"])
    return summary.assign(low=low, high=high)
