"""Summaries of the particles of one state as they learn (section 5.1.1)."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from particleq.analysis.results import RUN
from particleq.tabular.inspection import chance_of_being_best

Array = NDArray[np.float64]


def summarise_trace(steps: NDArray[np.int64], particles: Array, q: Array) -> pd.DataFrame:
    """A row for each step and action, from `particles[step, action, particle]` and Q*.

    `exploring` is the chance that the weighted policy takes another action than the best mean.
    """
    means, n_actions = particles.mean(axis=2), len(q)
    greedy_chance = chance_of_being_best(particles)[np.arange(len(steps)), means.argmax(axis=1)]
    return pd.DataFrame(
        {
            "step": steps.repeat(n_actions),
            "action": np.tile(np.arange(n_actions), len(steps)),
            "q": np.tile(q, len(steps)),
            "estimate": means.ravel(),
            "spread": particles.std(axis=2).ravel(),
            "exploring": (1 - greedy_chance).repeat(n_actions),
        }
    )


def measure_traces(traces: pd.DataFrame) -> pd.DataFrame:
    """The numbers that the claims about particles test: a row for each run and measure."""
    runs = traces.groupby(RUN, sort=False)
    progress = traces["step"] / runs["step"].transform("max")
    spread = traces["spread"] / runs["spread"].transform("first")
    best, final = traces["q"] == runs["q"].transform("max"), progress > 0.9
    measures = traces[RUN].assign(
        **{
            "best action's final spread": spread.where(best & final),
            "other action's final spread": spread.where(~best & final),
            "best action's mean spread": spread.where(best),
            "exploring after a fifth": traces["exploring"].where(progress > 0.2),
            "final exploring": traces["exploring"].where(final),
            "final error": (traces["estimate"] / traces["q"] - 1).abs().where(final),
        }
    )
    return measures.groupby(RUN).mean().reset_index().melt(RUN, var_name="measure")
