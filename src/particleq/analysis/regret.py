"""Online regret, scaled so that the optimal policy has 0 and uniform random play has 1."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from particleq.analysis.intervals import mean_interval
from particleq.analysis.references import reference_table, with_references
from particleq.analysis.runs import check_curves, check_grid
from particleq.cell import Cell
from particleq.errors import UserError

ENTRY = ["algorithm", "variant"]
MEAN = "mean"
"""Stands in the column `domain` for the mean over the domains."""


def epoch_regrets(results: pd.DataFrame, experiments: Iterable[Cell]) -> pd.DataFrame:
    """The online rows of `results`, with the `regret` of each epoch.

    A domain in which random play earns as much as the optimal policy has no scale, and is left out.
    """
    online = results[results["phase"] == "online"]
    online = with_references(online, reference_table(experiments), ["total_reward"])
    best, random = online["best_total"], online["random_total"]
    online = online[(best > random) & ~np.isclose(best, random, atol=0)]
    if online.empty:
        raise UserError("Regret has no scale: random play earns as much as the optimal policy.")
    lost = online["best_total"] - online["total_reward"]
    return online.assign(regret=lost / (online["best_total"] - online["random_total"]))


def run_regrets(epochs: pd.DataFrame) -> pd.DataFrame:
    """The `regret` of each run, and of each seed over all the domains."""
    check_curves(epochs, [*ENTRY, "domain"], ["regret"])
    runs = epochs.groupby([*ENTRY, "domain", "seed"], sort=False)["regret"].mean().reset_index()
    # A seed's mean is over every domain, so each seed is held to the grid.
    check_grid(runs, [*ENTRY, "seed"], "regret")
    overall = runs.groupby([*ENTRY, "seed"], sort=False)["regret"].mean().reset_index()
    return pd.concat([runs, overall.assign(domain=MEAN)], ignore_index=True)


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """`regret`, `low` and `high` of each entry in each domain, the best entry first."""
    table = mean_interval(runs, [*ENTRY, "domain"], "regret").rename(columns={"mean": "regret"})
    overall = table[table["domain"] == MEAN].sort_values("regret", kind="stable")
    return overall[ENTRY].merge(table, on=ENTRY)


def entry_names(table: pd.DataFrame) -> pd.Series:
    """The algorithm, followed by the swept settings if there are any."""
    return (table["algorithm"] + " " + table["variant"]).str.strip()
