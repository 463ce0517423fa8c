"""What a run has achieved so far, and the result files that tell of it."""

import subprocess
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from particleq import storage
from particleq.deep import results
from particleq.deep.envs.training_env import Episode
from particleq.deep.hyperparameters import DeepSettings
from particleq.deep.settings import Run
from particleq.sources import PROJECT

PACKAGES = ("torch", "numpy", "ale-py", "gymnasium")
_EVALUATION = {"step": "int64", "score": "float64", "best": "float64", "games": "int64"}
_EPISODE = {"step": "int64", "score": "float64", "length": "int64", "rooms": "object"}
METRICS = (
    *("step", "loss", "mean_q", "largest_q", "spread", "gradient_norm"),
    *("bonus", "score", "steps_per_second"),
)


@cache
def _commit() -> str:
    """The commit of this clone, marked if its code has been edited; else the installed version."""
    if (PROJECT / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            git = partial(subprocess.check_output, cwd=PROJECT, text=True)
            edited = git(["git", "--no-optional-locks", "status", "--porcelain", "src"])
            return git(["git", "rev-parse", "--short=12", "HEAD"]).strip() + "-dirty" * bool(edited)
    return storage.versions("particleq")["particleq"]


def _write(file: Path, kind: str, rows: list[Any], columns: dict[str, str], about: Any) -> None:
    table = pd.DataFrame(list(map(tuple, rows)), columns=list(columns)).astype(columns)
    storage.write_table(file, table, kind, about)


def write_metrics(folder: Path, run: Run, rows: list[list[float]]) -> None:
    columns = dict.fromkeys(METRICS, "float64") | {"step": "int64"}
    about = {"run": run.model_dump(mode="json")}
    _write(folder / results.METRICS, results.METRICS_KIND, rows, columns, about)


@dataclass
class Record:
    """Plain values only, so that `vars(record)` goes into a checkpoint."""

    evaluations: list[Any] = field(default_factory=list)
    episodes: list[Any] = field(default_factory=list)
    solved: bool = False
    seconds: dict[str, float] = field(
        default_factory=lambda: {"training": 0.0, "evaluation": 0.0, "checkpoints": 0.0}
    )
    made_with: list[dict[str, str]] = field(default_factory=list)
    """Each combination of hardware, code and libraries that has worked on the run."""
    metrics: list[list[float]] = field(default_factory=list)
    window: dict[str, list[float]] = field(default_factory=dict)
    """The samples for the next row of `metrics`."""
    diverged_at: int | None = None
    """The step at which a Q-value first left what the rewards allow."""

    def __post_init__(self) -> None:
        self.window = defaultdict(list, self.window)

    def add_evaluation(self, step: int, scores: list[float]) -> None:
        self.evaluations.append([step, fmean(scores), max(scores), len(scores)])

    def add_episodes(self, episodes: list[Episode], settings: DeepSettings) -> None:
        """Log `episodes`, up to the one that reaches the stopping score."""
        for episode in episodes:
            self.episodes.append(episode)
            if settings.stop_score is not None and len(self.episodes) >= settings.stop_window:
                window = self.episodes[-settings.stop_window :]
                if fmean(score for _, score, *_ in window) >= settings.stop_score:
                    self.solved = True
                    return

    def note_machine(self, hardware: str, code: str) -> None:
        machine = {"hardware": hardware, "code": code, "commit": _commit()}
        machine |= storage.versions(*PACKAGES)
        if machine not in self.made_with:
            self.made_with.append(machine)

    def write(
        self, folder: Path, run: Run, step: int, precision: str, *, finished: bool = False
    ) -> None:
        """Rewrite the result files. The scores go last, as they say whether the run is done."""
        # With many environments, only the short episodes would end within the warm-up.
        is_single = getattr(run.settings, "num_envs", 1) == 1
        at_random = is_single and getattr(run.settings, "warmup_policy", None) == "random"
        random_play = [score for ended, score, *_ in self.episodes if ended <= 0 and at_random]
        about = {
            "run": run.model_dump(mode="json"),
            "step": step,
            "finished": finished,
            "solved": self.solved,
            "precision": precision,
            "diverged_at": self.diverged_at,
            "random_scores": random_play,
            "seconds": self.seconds,
            "made_with": self.made_with,
        }
        _write(folder / results.EPISODES, results.EPISODES_KIND, self.episodes, _EPISODE, about)
        _write(folder / results.SCORES, results.SCORES_KIND, self.evaluations, _EVALUATION, about)
