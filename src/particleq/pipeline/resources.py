"""What a deep job asks a cluster for, and how several share a workstation."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Self

import filelock
from pydantic import AfterValidator, BaseModel, NonNegativeInt, PositiveFloat, PositiveInt

from particleq import storage
from particleq.deep import results
from particleq.deep.machine import device_name
from particleq.deep.settings import Run
from particleq.schema import Section

MACHINE = 10**6
"""A workstation as a Snakemake resource, which must be whole. Each run takes a share of it."""
TOY_STEPS = 10_000

Device = Annotated[str, AfterValidator(device_name)]


class Request(Section):
    """What each deep job asks for. None of it is part of a run's identity."""

    device: Device = "auto"
    threads: PositiveInt = 1
    gpus: NonNegativeInt = 0
    mem_mb: PositiveInt
    runtime: PositiveInt
    """Minutes to ask a scheduler for. A run that needs longer goes on in another job."""
    checkpoint_minutes: PositiveFloat = 10

    def on(self, device: str | None) -> Self:
        """The request as it stands on `device`, or on its own one."""
        device = device or self.device
        changes: dict[str, Any] = {"device": device}
        if device == "cpu" and self.gpus:  # on a CPU, cores do most as runs of their own
            changes |= {"gpus": 0, "threads": 1}
        elif device.startswith("cuda"):
            changes["gpus"] = max(self.gpus, 1)
        return self.model_copy(update=changes)

    def is_toy(self, run: Run) -> bool:
        """Whether `run` costs about as little as starting torch for it, or checking for it."""
        settings = run.settings
        evaluation = settings.eval_steps * (settings.steps // settings.epoch_steps + 1)
        steps = getattr(settings, "warmup_steps", 0) + settings.steps + evaluation
        small = getattr(settings, "replay_capacity", 0) <= TOY_STEPS
        return self.device == "cpu" and self.threads == 1 and small and steps <= TOY_STEPS


class Capacity(BaseModel):
    """What a check has found room for."""

    runs: int
    """At once, on the whole machine."""
    seats: dict[str, int]
    """Runs at once on each GPU."""
    text: str

    @classmethod
    def read(cls, file: str) -> Self:
        return cls.model_validate_json(Path(file).read_bytes())

    @property
    def share(self) -> int:
        return MACHINE // self.runs

    def threads(self, request: Request, cores: int) -> int:
        """Runs on GPUs share the `cores` evenly, so that no seat is empty."""
        fair = max(cores // self.runs, 1)
        return min(request.threads, fair) if self.seats else request.threads

    @contextmanager
    def seat(self, locks: Path) -> Iterator[str]:
        """Hold a seat, and yield its device. Every GPU gets one run before any gets two."""
        if not self.seats:
            yield "cpu"
            return
        seats = sorted((row, gpu) for gpu, rows in self.seats.items() for row in range(rows))
        while True:
            for row, gpu in seats:
                lock = filelock.FileLock(locks / f".{gpu.replace(':', '')}-{row}.lock")
                with suppress(filelock.Timeout):
                    lock.acquire(blocking=False)
                if lock.is_locked:
                    try:
                        yield gpu
                    finally:
                        lock.release()
                    return
            time.sleep(1)


def steps_done(folder: Path) -> tuple[int, int]:
    """The step that the run in `folder` has stored, and how many evaluations."""
    if not (folder / results.SCORES).exists():
        return 0, 0
    scores, about = storage.read_arrow(folder / results.SCORES, results.SCORES_KIND)
    return about["step"], len(scores)
