"""Chen et al.'s two tables of best Atari scores, with ours before the published ones."""

from collections.abc import Mapping

import pandas as pd

from particleq import storage
from particleq.analysis.deep_runs import Curves
from particleq.experiments.atari_explorers.scores import (
    WINDOW,
    best_scores,
    by_game,
    is_best,
    published,
)
from particleq.storage import StrPath
from particleq.variants import read_label

ENSEMBLES = ["boot_dqn", "double_dqn", "voting_dqn", "ucb_dqn"]
AGAINST_A3C = ["voting_dqn", "ucb_dqn", "a3c_plus"]


def markdown(table: pd.DataFrame) -> str:
    """Games by agents, with each game's best in bold and a last row that counts them."""
    best = is_best(table)
    cells = table.map(lambda score: f"{score:,.2f}", na_action="ignore").fillna("–").astype(str)
    cells = cells.mask(best, "**" + cells + "**")
    cells.loc["Times best"] = best.sum().astype(str)
    align = ["left", *["right"] * table.shape[1]]
    return cells.rename_axis("Game").to_markdown(disable_numparse=True, colalign=align)


def _published_frames(agent: str) -> int:
    """The actor-critics had five times as many as the Q-learners."""
    return 200_000_000 if read_label(agent)[0].startswith("a3c") else 40_000_000


def _size_note(scores: pd.DataFrame) -> str:
    frames = " or ".join(f"{count:,}" for count in sorted(scores["frames"].unique()))
    games, seeds = scores["game"].nunique(), scores["seed"].nunique()
    notes = [f"Games: {games}. Seeds: {seeds}. Frames per run: {frames}."]
    short = scores["frames"] < scores["agent"].map(_published_frames)
    if short.any() or set(published().index) - set(scores["game"]):
        notes.append("**This is a reduced run, and no test of the published result.**")
    if few := (scores["games"] < WINDOW).sum():
        notes.append(
            f"{few} of the {len(scores)} runs finished fewer than {WINDOW} games. Their score is "
            "the mean of all that they finished, or a dash if there were none."
        )
    if edited := scores["edited"].sum():
        notes.append(f"The code has been edited since {edited} of the runs began.")
    return " ".join(notes)


def render(scores: pd.DataFrame) -> str:
    ours, theirs = by_game(scores), published()
    families = [
        list(agents)
        for _, agents in ours.columns.to_series().groupby(_published_frames, sort=False)
    ]
    if set(AGAINST_A3C) <= set(ours):
        families.append(AGAINST_A3C)
    sections = [
        f"# Best mean score over {WINDOW} consecutive training games",
        "Each game's best score is bold. A tie counts for nobody.",
        "## Our runs",
        _size_note(scores),
        *(markdown(ours[agents]) for agents in families),
        "## Published by Chen et al.",
        "From “UCB Exploration via Q-Ensembles”, by way of Yilun Wu's seminar (ETH "
        "Zürich, 2019), with misspelt names corrected. `a3c_plus` is the agent of Bellemare et al. "
        "after 200M frames, and the ensembles had 40M. Times best is recounted from these scores.",
        markdown(theirs[ENSEMBLES]),
        markdown(theirs[AGAINST_A3C]),
        "Wu counts 10 for `voting_dqn` in the last table.",
    ]
    return "\n\n".join(sections) + "\n"


def write(curves: Curves, codes: Mapping[str, str], report: StrPath, table: StrPath) -> None:
    """`codes` has today's fingerprint of the code behind each run, by its label."""
    scores = best_scores(curves)
    scores["edited"] = scores["code"] != [{codes[label]} for label in scores["label"]]
    storage.write_text(report, render(scores))
    columns = ["game", "agent", "seed", "frames", "games", "score"]
    storage.write_text(table, scores[columns].round(3).to_csv(index=False))
