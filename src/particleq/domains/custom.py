"""Users' domains: maze files and Gymnasium environments, and the settings derived from them."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from particleq.domains.domain import Domain, fixed_domain
from particleq.domains.maze import ACTIONS, Maze, read_maze
from particleq.domains.mdp import TERMINAL, FiniteMDP
from particleq.errors import UserError


def maze_domain(name: str, path: Path, slip: float, goal_rewards: Sequence[float] | None) -> Domain:
    maze = read_maze(path)
    passengers = len(maze.cells("F"))
    rewards = goal_rewards or (range(passengers + 1) if passengers else [1])
    if len(rewards) != passengers + 1:
        raise UserError(
            f"{name}: the maze has {passengers} passengers, "
            f"so goal_rewards needs {passengers + 1} numbers."
        )
    return _maze_domain(name, maze, slip, tuple(rewards))


@lru_cache(maxsize=16)
def _maze_domain(name: str, maze: Maze, slip: float, rewards: tuple[float, ...]) -> Domain:
    return fixed_domain(name, maze.model(slip, rewards), actions=ACTIONS, picture=maze.picture)


def gymnasium_domain(name: str, env_id: str, arguments: Mapping[str, Any]) -> Domain:
    from particleq.domains import gymnasium_tables  # Gymnasium loads only for those who use it

    truths = {"true": True, "false": False}  # the text "false" would count as true
    typed = {key: truths.get(str(value).lower(), value) for key, value in arguments.items()}
    return gymnasium_tables.registered_domain(name, env_id, typed)


def usual_epoch(mdp: FiniteMDP) -> int:
    return max(1000, 2 * mdp.n_states * mdp.n_actions)


def derived_settings(mdp: FiniteMDP, gamma: float, time_limit: int | None) -> dict[str, Any]:
    """Defaults for a domain that the config gives no prior range or lengths.

    The worth of an action is its value if every next state offered the same again. No Q-value
    exceeds the largest worth, and no state's value falls below the least of the states' best.
    """
    goes_on = mdp.expectation(mdp.next_state != TERMINAL)
    worth = mdp.expectation(mdp.reward) / (1 - gamma * goes_on)
    low, high = (float(f"{bound:.10g}") for bound in (worth.max(axis=1).min(), worth.max()))
    return {
        "q_min": low if low < high else high - (abs(high) or 1),
        "q_max": high,
        "steps_per_epoch": usual_epoch(mdp),
        "episode_length": time_limit,
    }
