"""How the episodes needed to solve deep sea grow with its size."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from particleq.analysis.export import export
from particleq.domains.registry import DOMAINS
from particleq.storage import StrPath, read_table, write_text

FITTED_SIZES = 4
_TEST = (
    "By bsuite's test, a size is solved at the first episode by which under 90% of all episodes "
    "have left the diagonal (80%, from episode 100 on, in the stochastic task), if that is before "
    "episode 2^size + 100."
)


def read_dives(files: Iterable[StrPath]) -> pd.DataFrame:
    """A row for each run. `episodes_to_solve` is NaN where it never solved its size."""
    return pd.concat([read_table(file, "dives")[0] for file in files], ignore_index=True)


def summarise(dives: pd.DataFrame) -> pd.DataFrame:
    """The `median` over all seeds, which is infinite unless more than half have `solved` it."""
    times = dives.assign(episodes=dives["episodes_to_solve"].fillna(np.inf))
    return times.groupby(["task", "algorithm", "size"], sort=False, as_index=False).agg(
        median=("episodes", "median"), solved=("episodes_to_solve", "count"), seeds=("seed", "size")
    )


def growth_exponent(summary: pd.DataFrame) -> float:
    """k in episodes ∝ size^k, from all of one agent's solved sizes."""
    solved = summary[np.isfinite(summary["median"])]
    if len(solved) < FITTED_SIZES:
        return np.nan
    return np.polyfit(np.log(solved["size"]), np.log(solved["median"]), 1)[0]


def _grid(summary: pd.DataFrame) -> pd.DataFrame:
    """Sizes by agents, for one task."""
    cells = [
        (f"{median:,.0f}" if median < np.inf else "unsolved")
        + (f" ({solved}/{seeds})" if 0 < solved < seeds else "")
        for median, solved, seeds in summary[["median", "solved", "seeds"]].itertuples(index=False)
    ]
    grid = summary.assign(cell=cells).pivot(index="size", columns="algorithm", values="cell")
    agents = summary.groupby("algorithm", sort=False)
    grid.loc["Runs solved"] = agents.apply(lambda a: f"{a['solved'].sum()}/{a['seeds'].sum()}")
    grid.loc["k"] = agents.apply(growth_exponent).map("{:.1f}".format, na_action="ignore")
    grid = grid[summary["algorithm"].unique()].rename(columns="`{}`".format)
    return grid.astype(object).fillna("").rename_axis("Size")


def write_runs(files: Iterable[StrPath], table: StrPath) -> None:
    export(read_dives(files).drop(columns="budget").convert_dtypes(), [table])


def write_tables(files: list[StrPath], kind: str, table: StrPath, report: StrPath) -> None:
    write_runs(files, table)
    dives = read_dives(files)
    sections = [
        f"# The {kind} agents in deep sea",
        _TEST,
        f"Each cell is the median over {dives['seed'].nunique()} seeds of the episodes to solve, "
        f"within {dives['budget'].max():,}. Brackets count the seeds that got there, if only some "
        "did. An empty cell was not run. The last row fits episodes ∝ size^k to the solved sizes.",
    ]
    for task, rows in summarise(dives).groupby("task", sort=False):
        sections += [
            f"## {DOMAINS[str(task)].title}",
            _grid(rows).to_markdown(disable_numparse=True),
        ]
    write_text(report, "\n\n".join(sections) + "\n")
