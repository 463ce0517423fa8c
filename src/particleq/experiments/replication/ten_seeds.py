"""How often an experiment with the thesis's ten seeds would reach each verdict."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from particleq.analysis.claims import Samples, is_tested, verdict
from particleq.analysis.significance import Summary, welch
from particleq.experiments.thesis.agreement import CURVE
from particleq.experiments.thesis.claims import CLAIMS
from particleq.experiments.thesis.equivalence import size_verdicts
from particleq.experiments.thesis.numbering import AUTHORS_RUNS

DRAWS = 1000


@cache
def _choices(seeds: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).random((DRAWS, seeds)).argsort(axis=1)[:, :AUTHORS_RUNS]


def _tens(runs: NDArray[np.float64]) -> NDArray[np.float64]:
    """`DRAWS` sets of ten of the `runs`: the same seeds for every quantity, as in a real build."""
    return runs[_choices(len(runs))]


def of_claims(samples: Mapping[str, Samples]) -> list[float]:
    """A share for each row of `verdict_table(samples)`."""
    shares = []
    for whole in samples.values():
        tens = {quantity: _tens(runs) for quantity, runs in whole.items()}
        shares += [
            (verdict(claim, tens) == verdict(claim, whole)).mean()
            if is_tested(claim, whole)
            else np.nan
            for claim in CLAIMS
        ]
    return shares


def of_curves(curves: pd.DataFrame, measures: pd.DataFrame) -> list[float]:
    """A share for each row of `agreement(measures, …)`. The authors' runs stay as they are."""
    keys, shares = ["protocol", *CURVE], []
    runs = measures.sort_values("seed").groupby(keys)["authors_curve"]
    for row in curves.to_dict("records"):
        tens = _tens(runs.get_group(tuple(row[key] for key in keys)).to_numpy())
        ours = Summary(tens.mean(axis=1), tens.std(axis=1, ddof=1), np.full(DRAWS, AUTHORS_RUNS))
        test = welch(ours, Summary(*(row[f"authors_{key}"] for key in Summary._fields)))
        found = size_verdicts(test["low"] / row["span"], test["high"] / row["span"])
        shares.append((found == row["verdict"]).mean())
    return shares
