"""Turns an environment's rewards into those that the agent learns from."""

from typing import Any, Protocol

from numpy.typing import NDArray


class Bonus(Protocol):
    """An exploration bonus, built as `Bonus(example_frame, settings)`."""

    def observe(self, frame: NDArray[Any]) -> float:
        """Learn from a new frame, and return what reaching it adds to the reward."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class RewardTransform:
    """Adds the `bonus`, and then clips the sum to [-1, 1] if `clip` is true.

    Attributes:
        largest_reward: The largest absolute reward so far, or the largest that clipping allows.
        bonus_total: The sum of all bonuses so far.
    """

    def __init__(self, bonus: Bonus | None, *, clip: bool) -> None:
        self.bonus, self.clip = bonus, clip
        self.largest_reward, self.bonus_total = float(clip), 0.0

    def __call__(self, reward: float, next_frame: NDArray[Any]) -> float:
        if self.bonus:
            bonus = float(self.bonus.observe(next_frame))
            self.bonus_total += bonus
            reward += bonus
        if self.clip:
            return min(max(reward, -1.0), 1.0)
        self.largest_reward = max(self.largest_reward, abs(reward))
        return reward

    def state_dict(self) -> dict[str, Any]:
        return {
            "bonus": self.bonus.state_dict() if self.bonus else None,
            "largest_reward": self.largest_reward,
            "bonus_total": self.bonus_total,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.bonus:
            self.bonus.load_state_dict(state["bonus"])
        self.largest_reward, self.bonus_total = state["largest_reward"], state["bonus_total"]
