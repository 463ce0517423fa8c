"""The jobs that train all seeds of one cell, and store them in one table."""

from collections.abc import Sequence

import pandas as pd

from particleq.analysis.references import reference
from particleq.cell import Cell
from particleq.experiments.thesis.trace_measures import measure_traces, summarise_trace
from particleq.experiments.thesis.traces import STATE, trace
from particleq.pipeline.training import timed_run
from particleq.storage import StrPath, write_table


def _stacked(cell: Cell, runs: dict[int, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(runs, names=["seed"]).reset_index("seed").reset_index(drop=True)
    return table.assign(protocol=cell.protocol, domain=cell.domain, algorithm=cell.algorithm)


def store_scores(cell: Cell, seeds: Sequence[int], path: StrPath) -> None:
    runs = {seed: timed_run(cell, seed)[0] for seed in seeds}
    write_table(path, _stacked(cell, runs), "gathered", cell.about)


def store_particles(cell: Cell, seeds: Sequence[int], path: StrPath) -> None:
    """The numbers that the claims about particles test."""
    q = reference(cell).q[STATE]
    runs = {seed: summarise_trace(*trace(cell, seed), q) for seed in seeds}
    write_table(path, measure_traces(_stacked(cell, runs)), "gathered", cell.about)
