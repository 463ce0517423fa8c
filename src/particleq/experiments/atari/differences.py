"""How our Atari runs differ from the authors', or may differ, and which claims that affects."""

import json
from typing import NamedTuple

import pandas as pd

from particleq.analysis.claims import Claim
from particleq.experiments.atari.claims import get_quantities

_PARTICLE_AGENTS = ("p_dqn_w_w", "p_dqn_w_m")
_THESIS_AGENTS = ("boot_dqn", *_PARTICLE_AGENTS)


class Difference(NamedTuple):
    """One difference from the authors' code, or one flag of their runs that is not recorded."""

    name: str
    settings: tuple[str, ...]
    """The settings that select it."""
    authors: str
    effect: str
    algorithms: tuple[str, ...] = _THESIS_AGENTS
    games: tuple[str, ...] = ("breakout", "montezuma_revenge")
    """With `algorithms`, the runs that it applies to."""


DIFFERENCES = [
    Difference(
        "emulators",
        ("num_envs",),
        "`num_envs=1`",
        "The replay holds parts of many concurrent episodes. The updates per step are the same.",
    ),
    Difference(
        "episode limit",
        ("max_game_steps", "terminal_on_truncation"),
        "`max_game_steps=100000`, `terminal_on_truncation=true`",
        "It matters where an agent neither scores nor loses a life: it sets how many steps that "
        "episode takes, and the target of its last transition.",
    ),
    Difference(
        "evaluation",
        ("eval_environments", "eval_drop_unfinished"),
        "`eval_environments=1`, `eval_drop_unfinished=true`",
        "Dropping the unfinished episode leaves fewer to score. 53 of their 600 Breakout "
        "evaluations had under 8 episodes, which adds to their jitter.",
    ),
    Difference(
        "restart",
        (),
        "A new training episode starts after each evaluation",
        "Ours continues. A restart ends at most 50 of a run's thousands of episodes, so it has no "
        "setting.",
    ),
    Difference(
        "loss",
        ("huber_threshold",),
        "Unknown. Their particle agents probably had the squared error (`huber_threshold=null`), "
        "the default when their Breakout runs began. Boot_DQN had the Huber loss",
        'Another loss, and not the particles, could explain "steadier than Boot_DQN".',
        algorithms=_PARTICLE_AGENTS,
    ),
    Difference(
        "output biases",
        ("output_bias_init",),
        "`zeros` in Breakout. Unknown in Montezuma's Revenge: their later code has `glorot`",
        "With `glorot` the particles start with a spread of 0.24 instead of 0.036, and their "
        "spread drives exploration.",
        algorithms=_PARTICLE_AGENTS,
        games=("montezuma_revenge",),
    ),
    Difference(
        "double targets",
        ("double_targets",),
        "Unknown. The thesis says `true`, and their flag is off by default",
        "Without them Boot_DQN overestimates more, which could lower its score or add to its "
        "jitter.",
        algorithms=("boot_dqn",),
    ),
]


def list_differences(claim: Claim) -> list[str]:
    """List the differences that apply to the runs behind a claim.

    Args:
        claim: A claim of section 5.2.

    Returns:
        Their names, in the order of `DIFFERENCES`.
    """
    return [
        difference.name
        for difference in DIFFERENCES
        if any(
            game in difference.games and algorithm in difference.algorithms
            for game, algorithm, _ in get_quantities(claim)
        )
    ]


def _format_values(difference: Difference, runs: pd.DataFrame) -> str:
    all_settings = runs.loc[runs["algorithm"].isin(difference.algorithms), "settings"]
    parts = []
    for name in difference.settings:
        values = sorted({json.dumps(settings[name]).strip('"') for settings in all_settings})
        parts.append(" or ".join(f"`{name}={value}`" for value in values))
    return ", ".join(filter(None, parts))


def build_differences_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Build the table of `DIFFERENCES`, with the values that our runs have.

    Args:
        runs: Rows of `Experiment.runs`.

    Returns:
        A row for each `difference`: what the `authors` had, `ours`, and its `effect`.
    """
    rows = [
        (difference.name, difference.authors, _format_values(difference, runs), difference.effect)
        for difference in DIFFERENCES
    ]
    return pd.DataFrame(rows, columns=["difference", "authors", "ours", "effect"])
