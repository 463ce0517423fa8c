"""The jobs that try each agent's grid of settings, rank what they tried, and play the winner."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import pandas as pd

from particleq.analysis import regret
from particleq.analysis.export import export
from particleq.cell import Cell
from particleq.pipeline.training import store_run, timed_run
from particleq.storage import StrPath, read_table, write_table
from particleq.variants import read_variant, variant_name


def play(cells: Sequence[Cell], seeds: Sequence[int]) -> pd.DataFrame:
    """Train every cell on every seed. The rows are those of `load_results`, online only."""
    tables = []
    for cell, seed in product(cells, seeds):
        scores, seconds = timed_run(cell, seed)
        run = {
            "cpu_seconds": seconds,
            **{key: cell.about[key] for key in ("protocol", "domain", "algorithm")},
            **{"variant": variant_name(cell.variant), "seed": seed},
        }
        tables.append(scores.iloc[::2].assign(**run))
    return pd.concat(tables, ignore_index=True)


def store_trials(cells: Sequence[Cell], seeds: Sequence[int], path: StrPath) -> None:
    """Keep only each run's regret."""
    runs = regret.run_regrets(regret.epoch_regrets(play(cells, seeds), cells))
    write_table(path, runs, "tuning", {})


def ranking(trials: StrPath) -> pd.DataFrame:
    """A row for each combination of one agent's grid, the least mean regret first."""
    table = regret.summarise(read_table(trials, "tuning")[0])
    table = table[table["domain"] == regret.MEAN].rename(columns={"variant": "settings"})
    return table[["algorithm", "settings", "regret", "low", "high"]]


def write_ranking(trials: Iterable[StrPath], path: StrPath) -> None:
    export(pd.concat(map(ranking, trials)), [path])


def winners(trials: StrPath, cells: Sequence[Cell]) -> list[Cell]:
    """The `cells` of the combination that did best in `trials`."""
    best = ranking(trials)["settings"].iloc[0]
    return [cell for cell in cells if variant_name(cell.variant) == best]


def store_winners_run(
    trials: Sequence[StrPath], cells: Sequence[Cell], seed: int, path: StrPath
) -> None:
    store_run(winners(trials[0], cells)[0], seed, path)


def outcome(trials: StrPath) -> dict[str, Any]:
    """What the leaderboard says of one agent's tuning."""
    ranked, runs = ranking(trials), read_table(trials, "tuning")[0]
    tried = pd.DataFrame(map(read_variant, ranked["settings"])).select_dtypes("number")
    at_edge = (tried.iloc[0] == tried.min()) | (tried.iloc[0] == tried.max())
    return {
        "algorithm": ranked["algorithm"].iloc[0],
        "settings": ranked["settings"].iloc[0],
        "regret": float(ranked["regret"].iloc[0]),
        "combinations": len(ranked),
        "seeds": int(runs["seed"].nunique()),
        "domains": sorted(set(runs["domain"]) - {regret.MEAN}),
        "edges": [key for key in tried if at_edge[key] and tried[key].nunique() > 1],
    }
