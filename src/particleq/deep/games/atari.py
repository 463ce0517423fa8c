"""An Atari game under the protocol of thesis section 5.2, with a state that can be saved."""

from collections.abc import Callable
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np

from particleq.deep.envs.atari_emulator import AtariEmulator
from particleq.deep.envs.atari_screen import FRAME_SIZE, Frames, ScreenProcessor
from particleq.deep.games import FRAMES_PER_STEP
from particleq.deep.hyperparameters import HISTORY, DeepSettings

NOOP, FIRE = ale_py.Action.NOOP.value, ale_py.Action.FIRE.value
ROOM_ADDRESS = {"montezuma_revenge": 3}
_STACK_SHAPE = (HISTORY, *FRAME_SIZE)


class Atari(gym.Env[Frames, int]):
    """Whole games with raw scores; `info["life_lost"]` tells of a lost life.

    It drives ALE directly: Gymnasium's wrappers fetch every skipped screen and cannot
    hand over their state. The tests hold its observations equal to theirs.

    `reset` and `step` may play some 30 idle frames. To bound the work of each call, use
    `start_reset`, and call `play_pending_frames` until `is_ready`. The results are the same.

    Args:
        game: The name of a ROM.
        settings: The protocol's settings.
        training: Whether a lost life is followed by idle frames, where the protocol has them.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 60}  # noqa: RUF012
    render_mode = "rgb_array"

    def __init__(self, game: str, settings: DeepSettings, *, training: bool = False) -> None:
        self._emulator = AtariEmulator(game)
        self.ale = self._emulator.ale
        self.settings, self.training = settings, training
        self.room_address = ROOM_ADDRESS.get(game)
        self.actions = self.ale.getMinimalActionSet()
        self.needs_fire = self.actions[1] == ale_py.Action.FIRE
        self.action_space = gym.spaces.Discrete(len(self.actions))  # type: ignore[assignment]
        self.observation_space = gym.spaces.Box(0, 255, _STACK_SHAPE, np.uint8)
        self.on_frame: Callable[[], object] | None = None
        self._action_values = [action.value for action in self.actions]
        self._fire_frames = [FIRE] if self.needs_fire else []
        self._screen = ScreenProcessor(self.ale, use_rgb=settings.screen == "opencv_grey")
        self._ram = self.ale.getRAM()
        self._start_frame = np.zeros(FRAME_SIZE, np.uint8)
        self._start_screen = self.ale.getScreenRGB()
        self._stack = np.zeros(_STACK_SHAPE, np.uint8)
        self._steps, self._lives = 0, self.ale.lives()
        self._pending_frames: list[int] = []
        """The actions of the frames before the next step. Their screens and rewards are dropped."""
        self._is_starting = False
        """Whether the step that produces the episode's first observation is still to be played."""

    @property
    def is_ready(self) -> bool:
        """Whether `observation` is valid and at most one frame precedes the next action."""
        return len(self._pending_frames) <= 1 and not self._is_starting

    @property
    def observation(self) -> Frames:
        """The current stack, shape (4, 84, 84). It is valid whenever `is_ready`."""
        return self._stack

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frames, dict[str, Any]]:
        self.start_reset(seed)
        while self._is_starting:
            self.play_pending_frames()
        return self._stack, {}

    def start_reset(self, seed: int | None = None) -> None:
        """Begin an episode without playing its idle and FIRE frames.

        Args:
            seed: Seeds the numbers of idle frames, and makes the episode independent of earlier
                ones. With None the current random sequence continues.
        """
        super().reset(seed=seed)
        if self._emulator.reset(from_power_on=seed is not None):
            self._start_screen = self.ale.getScreenRGB()
            self._screen.capture_first_screen()
            self._screen.compute_frame(self._start_frame)
        self._steps, self._lives = 0, self.ale.lives()
        self._stack = self._start_frame[None].repeat(HISTORY, axis=0)
        self._is_starting = self.settings.game_start != "fire_then_idle"
        fire_frames = [] if self._is_starting else self._fire_frames
        self._pending_frames = fire_frames + self._draw_idle_frames()

    def play_pending_frames(self) -> None:
        """Play at most four of the frames that precede the next action."""
        if self._pending_frames:
            for action in self._pending_frames[:FRAMES_PER_STEP]:
                self._emulator.play_frame(action)
            del self._pending_frames[:FRAMES_PER_STEP]
        elif self._is_starting:
            self._repeat_action(FIRE if self.needs_fire else NOOP)
            self._stack = np.empty(_STACK_SHAPE, np.uint8)
            self._screen.compute_frame(self._stack[0])
            self._stack[1:] = self._stack[0]
            self._is_starting, self._lives = False, self.ale.lives()

    def step(self, action: int) -> tuple[Frames, float, bool, bool, dict[str, Any]]:
        while self._pending_frames or self._is_starting:
            self.play_pending_frames()
        reward = self._repeat_action(self._action_values[action])
        life_lost = self.ale.lives() < self._lives
        if life_lost and self.settings.after_lost_life == "fire_then_idle":
            idle_frames = self._draw_idle_frames() if self.training else []
            self._pending_frames = self._fire_frames + idle_frames
        elif life_lost and self.needs_fire:
            reward += self._repeat_action(FIRE)
        stack = np.empty(_STACK_SHAPE, np.uint8)  # callers may keep the previous one
        stack[:-1] = self._stack[1:]
        self._screen.compute_frame(stack[-1])
        self._stack, self._steps, self._lives = stack, self._steps + 1, self.ale.lives()
        info: dict[str, Any] = {"life_lost": life_lost}
        if self.room_address is not None:
            self.ale.getRAM(self._ram)
            info["room"] = self._ram.item(self.room_address)
        truncated = self._steps >= self.settings.max_game_steps
        return stack, float(reward), self.ale.game_over(), truncated, info

    def _draw_idle_frames(self) -> list[int]:
        return [NOOP] * self.np_random.integers(self.settings.max_noops + 1)

    def _repeat_action(self, action: int) -> int:
        """Hold `action` for one step, and return the reward."""
        reward = 0
        for index in range(FRAMES_PER_STEP):
            if index == FRAMES_PER_STEP - 1:  # some games draw a sprite on every other frame only
                self._screen.capture_first_screen()
            reward += self._emulator.play_frame(action)
            if self.on_frame:
                self.on_frame()
        return reward

    def render(self) -> Any:
        return self._start_screen.copy() if self._emulator.is_at_start else self.ale.getScreenRGB()

    def state_dict(self) -> dict[str, Any]:
        return self._emulator.state_dict() | {
            "rng": self.np_random.bit_generator.state,
            "stack": self._stack,
            "steps": self._steps,
            "unseen": list(self._pending_frames),
            "lives": self._lives,
            "is_starting": self._is_starting,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._emulator.load_state_dict(state)
        self.np_random.bit_generator.state = state["rng"]
        self._stack, self._steps = state["stack"], state["steps"]
        # Older states lack some of these keys.
        self._pending_frames = list(state.get("unseen", []))
        self._lives = state.get("lives", self.ale.lives())
        self._is_starting = state.get("is_starting", False)
