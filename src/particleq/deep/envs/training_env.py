"""An environment as a learner steps it: episode after episode, in units of equal cost."""

from typing import Any, NamedTuple

import gymnasium as gym
from numpy.typing import NDArray

from particleq.deep.games import open_game
from particleq.deep.hyperparameters import DeepSettings

NO_ACTION = -1
"""The action of an environment that is not ready for one."""


class Episode(NamedTuple):
    """A whole episode with its raw score. It ended at `step`, which is 0 or less in the warm-up."""

    step: int
    score: float
    length: int
    rooms: list[int]


class StepResult(NamedTuple):
    """What one call of `step` led to."""

    frame: NDArray[Any]
    """The newest frame. It means nothing after `NO_ACTION`, unless `is_first`."""
    reward: float = 0.0
    is_terminal: bool = False
    """There is nothing to bootstrap from: the episode has terminated, or a life was lost."""
    is_first: bool = False
    """`frame` starts an episode, and fills the whole stack."""
    is_ready: bool = True
    """The next call takes an action."""
    episode: Episode | None = None
    """The episode that has just ended. The caller fills in its `step`."""


class TrainingEnv:
    """An endless stream of steps. Call `reset` once before the first.

    A reset, and the frames after a lost life, take calls of their own with `NO_ACTION`. So no call
    costs much more than a step, and the other environments of a round do not wait for this one.
    """

    def __init__(self, env_id: str, settings: DeepSettings) -> None:
        self.settings, self.env = settings, open_game(env_id, settings, training=True)
        assert isinstance(self.env.action_space, gym.spaces.Discrete)
        self.action_count = int(self.env.action_space.n)
        self._is_finished = self._is_starting = False

    @property
    def observation(self) -> NDArray[Any]:
        return self.env.observation

    @property
    def is_ready(self) -> bool:
        return self.env.is_ready and not self._is_finished

    def reset(self, seed: int) -> None:
        self.env.reset(seed=seed)
        self._clear_episode()

    def _clear_episode(self) -> None:
        self.score, self.length = 0.0, 0
        self.rooms: list[int] = []

    def step(self, action: int) -> StepResult:
        """Take `action`, which must be `NO_ACTION` if and only if `is_ready` is false."""
        if action == NO_ACTION:
            return self._prepare()
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.score += reward
        self.length += 1
        if "room" in info and info["room"] not in self.rooms:
            self.rooms.append(info["room"])
        episode = None
        if terminated or truncated:
            episode, self._is_finished = Episode(0, self.score, self.length, self.rooms), True
            self._clear_episode()
        is_terminal = (
            terminated
            or (truncated and self.settings.terminal_on_truncation)
            or (self.settings.life_ends_target and info.get("life_lost", False))
        )
        return StepResult(observation[-1], reward, is_terminal, False, self.is_ready, episode)

    def _prepare(self) -> StepResult:
        if self._is_finished:
            self.env.start_reset()
            self._is_finished, self._is_starting = False, True
        else:
            self.env.play_pending_frames()
        is_ready = self.is_ready
        is_first, self._is_starting = (
            self._is_starting and is_ready,
            self._is_starting and not is_ready,
        )
        return StepResult(self.observation[-1], is_first=is_first, is_ready=is_ready)

    def state_dict(self) -> dict[str, Any]:
        return {
            "env": self.env.state_dict(),
            "episode": [self.score, self.length, list(self.rooms)],
            "is_finished": self._is_finished,
            "is_starting": self._is_starting,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.env.load_state_dict(state["env"])
        self.score, self.length, rooms = state["episode"]
        self.rooms = list(rooms)
        self._is_finished, self._is_starting = state["is_finished"], state["is_starting"]
