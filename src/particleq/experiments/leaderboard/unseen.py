"""The runs of the leaderboard of unseen domains: one table for each agent."""

from collections.abc import Sequence

import pandas as pd

from particleq.cell import Cell
from particleq.experiments.leaderboard import tuning
from particleq.storage import StrPath, read_table, write_table


def store_entry(
    trials: Sequence[StrPath], cells: Sequence[Cell], seeds: Sequence[int], path: StrPath
) -> None:
    """With `trials`, only the `cells` of their winner play."""
    playing = tuning.winners(trials[0], cells) if trials else cells
    write_table(path, tuning.play(playing, seeds), "unseen", {})


def read_entries(tables: Sequence[StrPath]) -> pd.DataFrame:
    return pd.concat([read_table(table, "unseen")[0] for table in tables], ignore_index=True)
