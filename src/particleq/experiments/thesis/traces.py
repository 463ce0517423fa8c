"""The jobs that replay a run to record the particles of state 0, and that summarise those."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from particleq.analysis.references import reference
from particleq.analysis.results import RUN
from particleq.cell import Cell
from particleq.experiments.thesis.trace_measures import summarise_trace
from particleq.storage import StrPath, read_table, write_table
from particleq.tabular.inspection import record

STATE = 0
SNAPSHOTS = 250


def trace(cell: Cell, seed: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The steps and `particles[step, action, particle]` of one run."""
    with cell.playing(seed) as session:
        steps = np.unique(np.linspace(0, session.total_steps, SNAPSHOTS + 1).astype(int))
        return steps, record(session, STATE, steps)


def store_trace(cell: Cell, seed: int, path: StrPath) -> None:
    steps, particles = trace(cell, seed)
    step, action, particle = np.indices(particles.shape).reshape(3, -1)
    columns = {
        "step": steps[step],
        "action": action,
        "particle": particle,
        "value": particles.ravel(),
    }
    about = cell.about | {"seed": seed, "q": reference(cell).q[STATE].tolist()}
    write_table(path, pd.DataFrame(columns), "trace", about)


def read_trace(path: StrPath) -> tuple[NDArray[np.int64], NDArray[np.float64], dict]:
    """The steps, `particles[step, action, particle]` and the metadata."""
    table, about = read_table(path, "trace")
    steps = table["step"].unique()
    return steps, table["value"].to_numpy().reshape(len(steps), len(about["q"]), -1), about


def gather_traces(traces: Iterable[StrPath], path: StrPath) -> None:
    summaries = [
        summarise_trace(steps, particles, np.array(about["q"])).assign(**{k: about[k] for k in RUN})
        for steps, particles, about in map(read_trace, traces)
    ]
    write_table(path, pd.concat(summaries), "gathered", {})
