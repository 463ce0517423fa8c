"""When a run must save and stop: on a signal, or ahead of its SLURM job's time limit."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from particleq.deep.machine import job_end_time

_MARGIN_SECONDS = 300


class Stop:
    def __init__(self) -> None:
        self.signalled = False
        # A default SLURM signals only the job's top process, and then kills the rest.
        self.job_ends = job_end_time() or math.inf
        self.margin = min((self.job_ends - time.time()) / 4, _MARGIN_SECONDS)

    def allow_for(self, save_seconds: float) -> None:
        self.margin = max(self.margin, 2 * save_seconds)

    @property
    def due(self) -> bool:
        return self.signalled or time.time() >= self.job_ends - self.margin


@contextmanager
def stop_requests() -> Iterator[Stop]:
    """Turn SIGTERM and Ctrl-C into a flag, so that the run stops between two steps."""
    stop = Stop()
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                before = signal.signal(number, lambda *_: setattr(stop, "signalled", True))
                stack.callback(signal.signal, number, before)
        yield stop
