"""Tells how a run is doing: on the terminal, and in a file for `particleq deep status`."""

import json
import sys
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

from particleq.deep import results
from particleq.deep.settings import Run

STATUS_SECONDS = 5
LINE_SECONDS = 30


def _describe(status: dict[str, Any]) -> str:
    step, steps, rate = status["step"], status["steps"], status["steps_per_second"]
    parts = [f"step {step:,} of {steps:,}" if step >= 0 else f"{-step:,} warm-up steps to go"]
    if status.get("evaluated") is not None:
        parts.append(
            f"evaluating ({status['evaluated']:,} of about {status['eval_steps']:,} steps)"
        )
    if status["score"] is not None:
        parts.append(f"score {status['score']:.1f}")
    if step < steps and rate:
        parts.append(f"{rate:,.0f} steps/s, {timedelta(seconds=round((steps - step) / rate))} left")
    return ", ".join(parts)


def read_status(file: Path) -> str:
    age = timedelta(seconds=round(time.time() - file.stat().st_mtime))
    return f"{_describe(json.loads(file.read_text(encoding='utf-8')))}, updated {age} ago"


class Progress:
    """The speed is this process's average, with evaluation but without the warm-up."""

    def __init__(self, run: Run, folder: Path, step: int, *, show: bool) -> None:
        self.run, self.file, self.show = run, folder / results.STATUS, show
        self.first_step = self.step = step
        self.score: float | None = None
        self.evaluated: int | None = None
        self.started = self.shown = self.written = time.monotonic()

    def update(self, step: int, score: float | None, evaluated: int | None = None) -> None:
        """`evaluated` counts the steps of an evaluation that is under way."""
        self.step, self.score, self.evaluated, now = step, score, evaluated, time.monotonic()
        if step <= 0:
            self.first_step, self.started = step, now
        if now - self.written >= STATUS_SECONDS:
            self.write()
        if self.show and now - self.shown >= LINE_SECONDS:
            self.shown = now
            print(f"{self.run.label}: {_describe(self._status())}", file=sys.stderr, flush=True)

    def write(self) -> None:
        self.written = time.monotonic()
        results.write_json(self.file, self._status())

    def _status(self) -> dict[str, Any]:
        done = self.step - self.first_step
        return {
            "step": self.step,
            "steps": self.run.settings.steps,
            "steps_per_second": done and done / (time.monotonic() - self.started),
            "score": self.score,
            "evaluated": self.evaluated,
            "eval_steps": self.run.settings.eval_steps,
        }
