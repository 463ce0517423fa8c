"""The job that trains one tabular run."""

import time
from collections.abc import Callable

import pandas as pd

from particleq.cell import Cell
from particleq.storage import StrPath, versions, write_table

Progress = Callable[[int], object]


def timed_run(
    cell: Cell, seed: int, on_progress: Progress = lambda steps: None
) -> tuple[pd.DataFrame, float]:
    """The scores, and the CPU seconds that training took."""
    with cell.playing(seed) as session:
        started = time.process_time()
        session.finish(on_progress)
        seconds = time.process_time() - started
    return session.scores(), seconds


def store_run(
    cell: Cell, seed: int, path: StrPath | None, on_progress: Progress = lambda steps: None
) -> pd.DataFrame:
    """Train, and store the scores at `path` with all that is needed to make them again."""
    scores, seconds = timed_run(cell, seed, on_progress)
    about = cell.about | {
        "seed": seed,
        "read": cell.files_read,
        "cpu_seconds": seconds,
        "versions": versions("particleq", "numba", "numpy"),
    }
    if path:
        write_table(path, scores, "run", about)
    return scores
