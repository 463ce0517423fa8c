"""The processes in which a comparison's deep runs train."""

import _thread
import json
import os
import signal
import tempfile
import threading
import time
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium
from loky import ProcessPoolExecutor

from particleq.comparison.entries import Report
from particleq.deep import results
from particleq.deep.settings import Run
from particleq.pools import ONE_THREAD
from particleq.tabular.compile.loading import run_file


class Trainers:
    """Loky sends its workers what a notebook or script defines, and never runs the script again."""

    def __init__(self, folder: Path, device: str, count: int, agent_files: list[Path]) -> None:
        self.folder, self.device, self.count = folder, device, count
        self.agent_files = [file.resolve() for file in agent_files]
        self._pool: ProcessPoolExecutor | None = None
        self._starting = threading.Lock()
        self._wanted = tempfile.TemporaryDirectory()
        """Runs go on while this exists."""

    def train(self, run: Run, spec: Any, folder: Path, report: Report) -> None:
        """Train `run`, whose task is registered by `spec`, and wait for it."""
        with self._starting:
            self._pool = self._pool or ProcessPoolExecutor(
                self.count,
                timeout=60,
                env=ONE_THREAD,
                initializer=_obey,
                initargs=(os.getpid(), Path(self._wanted.name)),
            )
        pickled = cloudpickle.dumps((run, spec))
        job = self._pool.submit(_train, self.agent_files, pickled, folder, self.device)
        while wait([job], timeout=1).not_done:
            with suppress(FileNotFoundError):
                step = json.loads((folder / results.STATUS).read_bytes())["step"]
                report(max(step, 0) / run.settings.steps)
        job.result()

    def close(self) -> None:
        """Ask unfinished runs to save and stop, and wait for that."""
        self._wanted.cleanup()
        if self._pool:
            self._pool.shutdown()


def _obey(parent: int, wanted: Path) -> None:
    """Have this worker save and stop once its run is not wanted, and end with its parent."""

    def watch() -> None:
        while True:
            time.sleep(1)
            orphaned = os.getppid() != parent
            if orphaned and signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
                os._exit(1)
            if orphaned or not wanted.exists():
                _thread.interrupt_main()

    # The trainer handles Ctrl-C while it has something to save. Elsewhere it would break the pool.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _train(agent_files: list[Path], pickled: bytes, folder: Path, device: str) -> None:
    from particleq.deep.run import train

    for file in agent_files:  # the pickle refers to what they define
        run_file(file)
    run, spec = cloudpickle.loads(pickled)
    if spec:
        gymnasium.registry[spec.id] = spec
    train(run, folder, device=device)
