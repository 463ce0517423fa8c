"""The authors' Breakout scores, as the means and deviations of their runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from particleq.analysis.intervals import t_interval, t_margin

PUBLISHED_CREDIT = "A. Likmeta, A. M. Metelli and M. Restelli (github.com/albertometelli/wql)"
CURVES = Path(__file__).with_name("atari_published.csv")
SUMMARY = Path(__file__).with_name("atari_published_summary.csv")


def published_breakout() -> pd.DataFrame:
    """Each algorithm's `mean`, `sd` and 95% interval (`low`, `high`) at every million `frames`."""
    table = pd.read_csv(CURVES)
    low, high = t_interval(table["mean"], table["sd"], table["runs"])
    return table.assign(frames=table["million_frames"] * 10**6, low=low, high=high)


def published_summary() -> pd.DataFrame:
    """Each algorithm's `final` score and its `jitter`, as `_mean` and `_sd` of its `runs`."""
    return pd.read_csv(SUMMARY)


def prediction_intervals(by: Sequence[str] = ()) -> pd.DataFrame:
    """Where one more run of theirs would score with a chance of 95%, from `low` to `high`.

    It pools their three algorithms, unless `by` is `["algorithm"]`.
    """
    return _pool_runs(published_breakout(), [*by, "frames"])


def compute_final_score_interval() -> tuple[float, float]:
    """Compute the 95% prediction interval of the final score, from all the authors' runs.

    Returns:
        Its lower and upper bound. A final score is a run's mean from 41M to 50M frames.
    """
    table = published_summary().rename(columns={"final_mean": "mean", "final_sd": "sd"})
    pooled = _pool_runs(table.assign(game="breakout"), ["game"])
    return pooled["low"].item(), pooled["high"].item()


def _pool_runs(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Combine the rows' `runs`, `mean` and `sd` in each group of `keys`, with the interval."""
    runs = table["runs"]
    table["total"] = runs * table["mean"]
    table["squares"] = (runs - 1) * table["sd"] ** 2 + runs * table["mean"] ** 2
    runs, total, squares = (table.groupby(keys)[key].sum() for key in ("runs", "total", "squares"))
    mean = total / runs
    sd = np.sqrt((squares - runs * mean**2) / (runs - 1))
    margin = t_margin(sd * np.sqrt(1 + 1 / runs), runs - 1)
    columns = {"runs": runs, "mean": mean, "sd": sd, "low": mean - margin, "high": mean + margin}
    return pd.DataFrame(columns).reset_index()
