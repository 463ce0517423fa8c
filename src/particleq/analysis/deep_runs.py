"""The training games of the deep explorers' runs, in one table."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from particleq.deep import results
from particleq.deep.games import FRAMES_PER_STEP
from particleq.deep.settings import Run

Curves = Mapping[str, str]
"""The agent of each finished curve. Agents tell apart the variants of one algorithm."""


def load_games(curves: Curves) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the runs, and their games after the warm-up, whose `run` is a row of the first."""
    runs, games = [], []
    for index, (curve, agent) in enumerate(curves.items()):
        about = results.load_scores(curve).attrs
        run = Run.stored(about["run"])
        played = results.load_episodes(Path(curve).parent)
        played.attrs = {}
        # The folder may hold more, if the budget was once higher.
        played = played[played["step"].between(1, run.settings.steps)]
        games.append(played[["step", "score", "rooms"]].assign(run=index))
        runs.append(
            {
                "game": run.game,
                "agent": agent,
                "seed": run.seed,
                "steps": run.settings.steps,
                "frames": run.settings.steps * FRAMES_PER_STEP,
                "games": len(played),
                "label": run.label,
                "code": {machine["code"] for machine in about["made_with"]},
            }
        )
    return pd.DataFrame(runs), pd.concat(games, ignore_index=True)
