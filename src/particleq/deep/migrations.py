"""Brings the checkpoints of earlier formats to today's."""

from typing import Any

import numpy as np

from particleq.deep import format_1
from particleq.deep.learners.learner import Learner


def upgrade_checkpoint(saved: dict[str, Any], learner: Learner) -> dict[str, Any]:
    """Return the checkpoint `saved` in today's format. `learner` is the one that will load it."""
    if "evaluations" in saved:
        return saved
    state = saved["learner"]
    if "games" not in state:
        state = format_1.learner_state(state, learner)
    state = _upgrade_learner_state(state, learner)
    return saved | {"learner": state, "evaluations": [], "stride": None}


def _upgrade_learner_state(state: dict[str, Any], learner: Learner) -> dict[str, Any]:
    """From format 2, in which a Q-learner had one environment and each reset was immediate."""
    envs = [
        {"env": env["game"], "episode": env["so_far"], "is_finished": False, "is_starting": False}
        for env in state["games"]
    ]
    initial = [learner.reward_transform.largest_reward, 0.0]  # format 1 has no totals
    largest, bonuses = zip(*(env.get("totals", initial) for env in state["games"]), strict=True)
    rewards = {"bonus": state["bonus"], "largest_reward": max(largest), "bonus_total": sum(bonuses)}
    if "replay" not in state:
        return state | {"rewards": rewards, "envs": envs}
    assert learner.frames
    history = len(learner.example_observation)
    return state | {
        "rewards": rewards,
        "groups": [{"envs": envs, "actions": [], "is_pending": False}],
        "next_group": 0,
        **dict.fromkeys(("learnable_step", "acted_step", "stored_step"), state["step"]),
        "sampling_rng": state["rng"],
        "heads": [state["head"]],
        "replay": _upgrade_replay_state(state["replay"], learner.frames.count, history),
    }


def _upgrade_replay_state(state: dict[str, Any], count: int, history: int) -> dict[str, Any]:
    """Format 2 had no links: a slot's neighbors were the adjacent ones, up to its `depths`."""
    next_gaps = (np.arange(len(state["kinds"])) < count).astype(np.int32)
    next_gaps[(count - 1) % len(next_gaps)] = 0
    return (
        {"queue": np.zeros(0, np.int32)}
        | state
        | {
            # With a history of 1 every depth is 0. Then only returns follow these links.
            "previous_gaps": (state["depths"] > 0) | (history == 1),
            "next_gaps": next_gaps,
            "last_indices": count - 1,
            "is_starting": state["depth"] == 0 and history > 1,
        }
    )
