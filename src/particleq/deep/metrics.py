"""What is logged while a run trains: rows for `metrics.parquet` and for TensorBoard."""

import logging
import math
from pathlib import Path
from statistics import fmean

from torch.utils.tensorboard import SummaryWriter

from particleq.deep.envs.training_env import Episode
from particleq.deep.hyperparameters import ValueRange
from particleq.deep.learners.learner import Learner
from particleq.deep.record import METRICS, Record
from particleq.deep.settings import Run

SAMPLE_STEPS = 100
"""One update is measured in this many steps of each environment. That makes a GPU wait."""
ROW_STEPS = 1_000
# A network that has learnt the largest possible value lands on both sides of it.
_SLACK = 1.1

logger = logging.getLogger(__name__)


def value_limit(run: Run, largest_reward: float) -> float:
    """No return is larger in size than this; nor is an evenly spaced start."""
    settings = run.settings
    horizon = 1 / (1 - settings.gamma) if settings.gamma < 1 else settings.max_game_steps
    start = 1.0  # a random start
    if isinstance(settings, ValueRange) and getattr(settings, "start", None) != "random":
        start += max(abs(settings.q_min), abs(settings.q_max))
    return max(largest_reward * horizon, start)


class Metrics:
    """Averages samples over windows of steps. Its state is in the `record`, so it resumes."""

    def __init__(self, run: Run, folder: Path, record: Record, learner: Learner) -> None:
        self.run, self.record, self.learner = run, record, learner
        self.sample_steps = SAMPLE_STEPS * getattr(run.settings, "num_envs", 1)
        longest_row = max(ROW_STEPS, self.sample_steps)
        self.row_steps = min(max(run.settings.epoch_steps, SAMPLE_STEPS), longest_row)
        # What was logged after the checkpoint is trained, and logged, again.
        self.board = SummaryWriter(str(folder), purge_step=max(learner.step, 0) + 1, flush_secs=30)
        self.step, self.bonuses = learner.step, learner.reward_transform.bonus_total
        self.warned = False

    def add(self, episodes: list[Episode], seconds: float) -> None:
        """Take in the stretch of training that has just ended."""
        before, self.step = self.step, self.learner.step
        paid, self.bonuses = self.bonuses, self.learner.reward_transform.bonus_total
        if self.step <= 0 or self.step == before:
            return
        window = self.record.window
        window["steps"].append(self.step - before)
        window["seconds"].append(seconds)
        window["bonus"].append(self.bonuses - paid)
        window["score"] += [episode.score for episode in episodes]
        if self.step // self.sample_steps > before // self.sample_steps or not window["loss"]:
            for name, value in self.learner.measure().items():
                window[name].append(value)
            self._watch_values(max(window["largest_q"], default=0.0))
        if self.step // self.row_steps > before // self.row_steps:
            self.record.metrics.append(row := self.open_row())
            window.clear()
            self._show(row)

    def open_row(self) -> list[float]:
        """The `METRICS` of the window so far; NaN where it has no sample."""
        window = self.record.window
        row = {name: fmean(window[name] or [math.nan]) for name in METRICS}
        steps = sum(window["steps"])
        row["step"], row["bonus"] = self.step, sum(window["bonus"]) / steps
        row["largest_q"] = max(window["largest_q"], default=math.nan)
        row["steps_per_second"] = steps / sum(window["seconds"])
        return list(row.values())

    def rows(self) -> list[list[float]]:
        return self.record.metrics + ([self.open_row()] if self.record.window["steps"] else [])

    def _show(self, row: list[float]) -> None:
        for name, value in zip(METRICS[1:], row[1:], strict=True):
            if not math.isnan(value):
                self.board.add_scalar(f"training/{name}", value, self.step)

    def add_evaluation(self, step: int, score: float) -> None:
        self.board.add_scalar("evaluation/score", score, step)

    def _watch_values(self, largest: float) -> None:
        reward = self.learner.reward_transform.largest_reward
        limit = value_limit(self.run, reward)
        if reward and largest > _SLACK * limit and not self.warned:
            self.warned = True
            self.record.diverged_at = self.record.diverged_at or self.step
            logger.warning(
                "%s: at step %s a Q-value has a size of %.4g, but the rewards allow at most %.4g. "
                "The run may be diverging: try a lower learning_rate or a higher target_every.",
                *(self.run.label, f"{self.step:,}", largest, limit),
            )

    def close(self) -> None:
        if self.record.window["steps"]:
            self._show(self.open_row())
        self.board.close()
