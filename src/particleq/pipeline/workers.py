"""Runs light jobs in lasting worker processes, since starting Python costs more than they do."""

import os
import pickle
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count
from loky.process_executor import ShutdownExecutorError

from particleq.errors import UserError
from particleq.fingerprint.reads import Contents, noting_reads
from particleq.pools import ONE_THREAD
from particleq.sources import LOADED

_ROOM_FOR_TORCH = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}


class WorkerLost(UserError):
    """A worker ended in the middle of a job, and took the jobs of the others with it."""


class _AsPlanned(SourceFileLoader):
    """Imports our modules as they were when the build was planned, whatever is edited since."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, *_: Any) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith("particleq.") else None
        if spec and spec.origin and Path(spec.origin).resolve() in LOADED:
            spec.loader = cls(name, spec.origin)
        return spec

    def get_code(self, _: str) -> CodeType:
        file = Path(self.path).resolve()
        return compile(LOADED[file], file, "exec", dont_inherit=True)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGTERM)  # a deep run saves itself first
    time.sleep(3)
    os._exit(1)


def _begin(parent: int, planned: dict[Path, bytes]) -> None:
    LOADED.update(planned)
    sys.meta_path.insert(0, _AsPlanned)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Snakemake hears Ctrl-C too, and calls `stop`
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _call(target: str, folder: Path, pickled: bytes) -> Contents:
    os.chdir(folder)
    arguments, keywords = pickle.loads(pickled)  # here, where an error does not break the pool
    with noting_reads({}) as read:
        pkgutil.resolve_name(target)(*arguments, **keywords)
    return read


class Workers:
    def __init__(self, count: int) -> None:
        self.count = min(count, cpu_count())
        # One pool for all of Snakemake's threads, started by the first job that needs it.
        self._pool: ProcessPoolExecutor | None = None
        self._starting = threading.Lock()
        self._stopped = False

    def __call__(self, target: str, /, *arguments: Any, **keywords: Any) -> Contents:
        """Call `"module:function"` in a worker and wait. Only the worker imports the module.

        Returns the files that a user's code has read.
        """
        pickled = cloudpickle.dumps((arguments, keywords))
        pool = self._started()
        try:
            return pool.submit(_call, target, Path.cwd(), pickled).result()
        except BrokenProcessPool, ShutdownExecutorError:
            if self._pool is pool:
                self._pool = None
            cause = "was stopped" if self._stopped else "crashed, or was killed for lack of memory"
            raise WorkerLost(f"A worker {cause}. The same command continues the build.") from None

    def _started(self) -> ProcessPoolExecutor:
        with self._starting:
            if self._stopped:
                raise UserError("The build was stopped. The same command continues it.")
            self._pool = self._pool or ProcessPoolExecutor(
                self.count,
                timeout=60,
                initializer=_begin,
                initargs=(os.getpid(), LOADED),
                env=ONE_THREAD | _ROOM_FOR_TORCH,
            )
            return self._pool

    def stop(self) -> None:
        """End the jobs under way: one that loops in compiled code would never hear Ctrl-C."""
        with self._starting:
            self._stopped = True
            if self._pool:
                self._pool.shutdown(kill_workers=True)
