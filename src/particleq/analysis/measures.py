"""Reduces each learning curve to the few numbers that the tests and tables use."""

import numpy as np
import pandas as pd

from particleq.analysis.references import CELL, with_references

EARLY_EPOCHS, FINAL_EPOCHS = 5, 10
CURVE = [*CELL, "seed", "phase"]


def measure_curves(results: pd.DataFrame, references: pd.DataFrame) -> pd.DataFrame:
    """A row for each run and phase.

    - `curve`, `early`, `final`: the mean score of all, the first 5 and the last 10 epochs.
    - `authors_curve`: `curve` as the authors counted it, with 0 for no finished episode.
    - `jitter`: the mean change of score from one epoch to the next in the second half.
    - `normalised`: mean total reward, where uniform random play is 0 and the best policy is 1.
      It is NaN in a domain where the two earn the same.
    """
    results = with_references(results, references, ["score", "total_reward"])
    curves = results.groupby(CURVE, sort=False)
    score, epoch, last = results["score"], results["epoch"], curves["epoch"].transform("max")
    columns = {
        "curve": score,
        "early": score.where(epoch <= EARLY_EPOCHS),
        "final": score.where(epoch > last - FINAL_EPOCHS),
        "authors_curve": score.where(results["finished_episodes"] > 0, 0),
        "jitter": curves["score"].diff().abs().where(epoch > last / 2),
        "total_reward": results["total_reward"],
        "epochs": last,
    }
    means = pd.DataFrame(columns).groupby(curves.ngroup()).mean()
    table = (
        means.set_axis(curves.size().index).reset_index().merge(references, on=CELL, validate="m:1")
    )
    span = table["best_total"] - table["random_total"]
    span = span.mask(np.isclose(table["best_total"], table["random_total"]) | (span < 0))
    return table.assign(normalised=(table["total_reward"] - table["random_total"]) / span)
