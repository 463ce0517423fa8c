"""The jobs that gather many runs in one table, and that reduce each curve to a few numbers."""

from collections.abc import Sequence

import pandas as pd

from particleq.analysis.measures import measure_curves
from particleq.analysis.references import reference_table
from particleq.analysis.results import read_gathered, read_runs
from particleq.cell import Cell
from particleq.storage import write_table


def gather(runs: Sequence[str], table: str) -> None:
    write_table(table, read_runs(runs), "gathered", {})


def store_measures(tables: Sequence[str], cells: Sequence[Cell], measures: str) -> None:
    references = reference_table(cells)
    measured = [measure_curves(read_gathered([table]), references) for table in tables]
    write_table(measures, pd.concat(measured), "gathered", {})
