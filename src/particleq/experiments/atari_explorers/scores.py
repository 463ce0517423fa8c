"""Scores across Atari games, ours and the published ones, and the rooms of Montezuma's Revenge."""

from pathlib import Path

import pandas as pd

from particleq.analysis.deep_runs import Curves, load_games

WINDOW = 100


def best_mean(scores: pd.Series) -> float:
    """The best mean of `WINDOW` games in a row, or the mean of all where there are fewer."""
    return float(scores.rolling(min(WINDOW, len(scores))).mean().max())


def best_scores(curves: Curves) -> pd.DataFrame:
    """A row per run with its best `score`, which is NaN if it finished no game."""
    runs, games = load_games(curves)
    return runs.assign(score=games.groupby("run")["score"].agg(best_mean))


def by_game(scores: pd.DataFrame) -> pd.DataFrame:
    """Games by agents, each the mean over seeds."""
    return scores.pivot_table("score", "game", "agent", dropna=False, sort=False)


def published() -> pd.DataFrame:
    """The scores of Chen et al., as `by_game` gives ours. The file's header has the credit."""
    return pd.read_csv(Path(__file__).with_name("published.csv"), comment="#", index_col=0)


def is_best(table: pd.DataFrame) -> pd.DataFrame:
    """Marks each game's best agent. A tie counts for nobody."""
    best = table.eq(table.max(axis="columns", skipna=False), axis="index")
    return best.mul(best.sum(axis="columns") == 1, axis="index")


def inter_algorithm_scores(table: pd.DataFrame) -> pd.DataFrame:
    """Scale each game from 0 for its worst agent to 1 for its best (Bellemare et al., 2013).

    A game in which all agents tie, or one has no score, has no such scale and is left out.
    """
    worst, best = table.min(axis="columns"), table.max(axis="columns")
    return table.sub(worst, axis="index").div(best - worst, axis="index").dropna()


def rooms_entered(curves: Curves) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the runs, and the `step` that ended each run's first game in each `room`."""
    runs, games = load_games(curves)
    visits = games.explode("rooms").dropna().rename(columns={"rooms": "room"})
    first = visits.groupby(["run", "room"], as_index=False)["step"].min()
    return runs, first.join(runs[["agent", "seed"]], on="run")
