"""Any Gymnasium environment with discrete actions, as a game whose state can be saved."""

import importlib
import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from particleq.deep.games import atari_games
from particleq.deep.games.observations import reader_of
from particleq.deep.hyperparameters import DeepSettings
from particleq.errors import UserError, unknown_name

_TRIAL_EPISODES, _TRIAL_STEPS = 6, 100


class Task(gym.Wrapper[Any, Any, Any, Any]):
    """Observations are stacks of one frame; discrete states are one-hot.

    Its state is the seeds and actions of this episode and the last, which restoring plays again.
    So it needs no pickling. The last is for tasks such as MinAtar's, whose sticky action outlives
    a reset.
    """

    is_ready = True
    """Unlike an Atari game, it never has frames to play before the next action."""

    def __init__(self, env: gym.Env[Any, Any], settings: DeepSettings) -> None:
        super().__init__(env)
        if not isinstance(env.action_space, gym.spaces.Discrete) or env.action_space.n < 2:
            raise UserError(f"The agents need 2 or more discrete actions, not {env.action_space}.")
        reader = reader_of(env.observation_space, flatten_images=settings.flatten_images)
        self.observation_space, self.frame = reader
        self.actions = int(env.action_space.n)
        self.action_space = gym.spaces.Discrete(self.actions)
        self.first_action, self._most_steps = int(env.action_space.start), settings.max_game_steps
        self._seed = 0
        self._actions: list[int] = []
        self._earlier: dict[str, Any] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is None:
            seed = int(np.random.default_rng([self._seed, 1]).integers(2**63))
        self._earlier = {"seed": self._seed, "actions": self._actions} if self._actions else None
        self._seed, self._actions = seed, []
        try:
            observation, _ = self.env.reset(seed=seed, options=options)
        except ValueError:  # NumPy's older generator takes 32 bits
            observation, _ = self.env.reset(seed=seed % 2**32, options=options)
        self.observation = self.frame(observation)
        return self.observation, {}

    def start_reset(self) -> None:
        self.reset()

    def play_pending_frames(self) -> None:
        """There are none."""

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._actions.append(int(action))
        observation, reward, over, cut_off, _ = self.env.step(self.first_action + int(action))
        if not math.isfinite(reward):
            raise UserError(f"The task paid a reward of {reward}.")
        cut_off = cut_off or len(self._actions) >= self._most_steps
        self.observation = self.frame(observation)
        return self.observation, float(reward), bool(over), bool(cut_off), {}

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self._seed, "actions": list(self._actions), "earlier": self._earlier}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for episode in filter(None, [state.get("earlier"), state]):
            self.reset(seed=episode["seed"])
            for action in episode["actions"]:
                self.step(action)


def register(name: str) -> str:
    """Import the package that offers `name`, and return the id to ask Gymnasium for."""
    module, _, name = name.rpartition(":")
    if module and "" not in sys.path:  # a command, unlike `python`, does not look in its folder
        sys.path.append("")
    try:
        if module or name.startswith("particleq/"):
            importlib.import_module(module or "particleq.environments")
        if name not in gym.registry and name.startswith("MinAtar/"):
            importlib.import_module("minatar.gym").register_envs()
        if name not in gym.registry and name.startswith("MiniGrid-"):
            importlib.import_module("minigrid")
    except ImportError as error:
        raise UserError(f"Cannot open {name!r}: {error}. Install that package.") from None
    return name


def get_portable_spec(name: str) -> EnvSpec | None:
    """Return how the task `name` is registered here, in a form that another process can use."""
    spec = gym.registry.get(name)
    if spec and isinstance(spec.entry_point, str):
        make: Any = load_env_creator(spec.entry_point)
        return replace(spec, entry_point=make)
    return spec


def _only_view(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """MiniGrid's partial view, without the sentence, where that never changes."""
    space: Any = env.observation_space
    if space["mission"].ordered_placeholders:
        raise UserError(
            "The agents cannot read observation['mission'], which changes between this task's "
            "episodes. Register it with a wrapper that encodes it, such as FlatObsWrapper."
        )
    codes = importlib.import_module("minigrid.core.constants").OBJECT_TO_IDX
    view = gym.spaces.Box(0, max(codes.values()), space["image"].shape, np.uint8)
    return gym.wrappers.TransformObservation(env, lambda seen: seen["image"], view)


def open_task(name: str, settings: DeepSettings, **options: Any) -> Task:
    name = register(name)
    if "ale_py" in str(getattr(gym.registry.get(name), "entry_point", "")):
        rom = gym.registry[name].kwargs["game"]
        raise UserError(f"Name an Atari game by its ROM: {rom!r}, not {name!r}.")
    try:
        env = gym.make(
            name, **{"disable_env_checker": True, **settings.environment_kwargs, **options}
        )
    except gym.error.UnregisteredEnv as error:
        hint = f" Gymnasium says: {error}" if "-v" in name else ""
        raise UserError(unknown_name(name, atari_games(), "game") + hint) from None
    except (gym.error.Error, TypeError, ImportError) as error:
        raise UserError(f"Cannot open {name!r}: {error}") from None
    parts = getattr(env.observation_space, "spaces", {})
    if isinstance(parts, dict) and type(parts.get("mission")).__name__ == "MissionSpace":
        env = _only_view(env)
    return Task(env, settings)


def _trace_episode(task: Task, seed: int) -> Iterator[Any]:
    yield task.reset(seed=seed)[0].tobytes()
    for action in np.random.default_rng(seed).integers(task.actions, size=_TRIAL_STEPS):
        frame, reward, terminated, truncated, _ = task.step(action)
        yield hash(frame.tobytes()), reward, terminated
        if terminated or truncated:
            return


def require_seeded(name: str, settings: DeepSettings) -> None:
    """Refuse a task that plays the same seeds and actions in two ways: no run could repeat."""
    seeds = range(_TRIAL_EPISODES)
    with open_task(name, settings) as task:
        first, second = ([list(_trace_episode(task, seed)) for seed in seeds] for _ in range(2))
    if first[1:] != second[1:]:
        raise UserError(
            f"{name} ignores its seed: the same seed and actions gave different episodes, so a run "
            "could be neither repeated nor resumed. Call `super().reset(seed=seed)` in `reset`, "
            "and draw all its random numbers from `self.np_random`."
        )
    if (count := getattr(settings, "num_envs", 1)) == 1:
        return
    with open_task(name, settings) as task, open_task(name, settings) as other:
        for seed in seeds:
            steps = zip_longest(_trace_episode(task, seed), _trace_episode(other, seed))
            if any(own != copy for own, copy in steps):
                raise UserError(
                    f"num_envs={count} needs independent, equal copies of {name}, but two copies "
                    "gave different episodes for the same seed and actions. Share no state or "
                    "random generator between them, or set num_envs=1."
                )
