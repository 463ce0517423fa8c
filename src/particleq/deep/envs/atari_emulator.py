"""ALE with fast resets, and with a saved state that continues exactly."""

from typing import Any

import ale_py
import numpy as np
from ale_py import roms
from numpy.typing import NDArray

from particleq.errors import UserError

CONSTANT_START_GAMES = frozenset(
    {
        "amidar",
        "asterix",
        "atlantis",
        "battle_zone",
        "bowling",
        "breakout",
        "centipede",
        "defender",
        "double_dunk",
        "gopher",
        "jamesbond",
        "montezuma_revenge",
        "ms_pacman",
        "name_this_game",
        "pong",
        "road_runner",
        "robotank",
        "skiing",
        "space_invaders",
        "video_pinball",
        "wizard_of_wor",
    }
)
"""Games in which restoring the first start (0.08 ms) was verified to equal `reset_game` (7 ms).

In about half of ALE's games the state after a reset depends on the previous episode. In Q*bert and
Tetris it does not, but restoring it still gives other frames.
"""
COMPLETE_STATE_GAMES = frozenset({"breakout", "montezuma_revenge"})
"""Games that are known to continue exactly from ALE's own state.

That state omits part of the video chip's. The other games replay their episode when they load.
"""


def _serialize_state(state: ale_py.ALEState) -> NDArray[np.uint8]:
    return np.frombuffer(state.serialize(), np.uint8).copy()


class AtariEmulator:
    """One deterministic emulator, which records the actions of its current episode.

    Args:
        game: The name of a ROM.

    Raises:
        UserError: If ALE cannot play `game`.
    """

    def __init__(self, game: str) -> None:
        rom = roms.get_rom_path(game)
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        if rom is None or not ale_py.ALEInterface.isSupportedROM(rom):
            raise UserError(f"ALE cannot play {game!r} with one player.")
        self.ale = ale_py.ALEInterface()
        self.ale.setInt("random_seed", 0)  # episodes differ by their no-ops alone
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.loadROM(rom)
        self._game, self._act = game, self.ale.act
        self._power_on_state = self.ale.cloneState(include_rng=True)
        self._start_state: ale_py.ALEState | None = None
        # The current state follows from `_origin`, an optional reset, and then `_actions`.
        self._origin, self._was_reset, self._actions = self._power_on_state, False, bytearray()

    def reset(self, *, from_power_on: bool) -> bool:
        """Begin an episode.

        Args:
            from_power_on: Discard the effects of earlier episodes.

        Returns:
            Whether ALE's screen was redrawn. If not, the episode starts on the same screen as the
            last one for which it was.
        """
        self._origin, self._was_reset, self._actions = self._power_on_state, True, bytearray()
        if self._start_state is not None:
            self.ale.restoreState(self._start_state)
            return False
        if from_power_on:
            self.ale.restoreState(self._power_on_state)
        else:
            self._origin = self.ale.cloneState(include_rng=True)
        self.ale.reset_game()
        if self._game in CONSTANT_START_GAMES:
            self._start_state = self.ale.cloneState(include_rng=True)
        return True

    def play_frame(self, action: int) -> int:
        """Emulate one frame.

        Args:
            action: The value of an `ale_py.Action`.

        Returns:
            The frame's reward.
        """
        self._actions.append(action)
        return self._act(action)

    @property
    def is_at_start(self) -> bool:
        """Whether no frame was played since `reset`."""
        return self._was_reset and not self._actions

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {
            "emulator": _serialize_state(self.ale.cloneState(include_rng=True))
        }
        if self._game not in COMPLETE_STATE_GAMES:
            state["recording"] = {
                "origin": _serialize_state(self._origin),
                "was_reset": self._was_reset,
                "actions": np.array(self._actions, np.uint8),
            }
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        current_state = ale_py.ALEState(state["emulator"].tobytes())
        self._origin, self._was_reset, self._actions = current_state, False, bytearray()
        if recording := state.get("recording"):
            # The replay rebuilds what ALE does not save: unfinished frames and the screen buffers.
            self._origin = ale_py.ALEState(recording["origin"].tobytes())
            self._was_reset = recording["was_reset"]
            self.ale.restoreState(self._origin)
            if self._was_reset:
                self.ale.reset_game()
            for action in recording["actions"].tobytes():
                self.play_frame(action)
        self.ale.restoreState(current_state)
