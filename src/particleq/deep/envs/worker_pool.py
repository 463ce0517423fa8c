"""Objects that live in worker processes, and whose methods are called without waiting."""

import multiprocessing
import os
import pickle
import selectors
import signal
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any, Self

import cloudpickle

from particleq.errors import UserError

MAX_BUFFERED_BYTES = 4096
"""A request of this size fits in a pipe's buffer, so sending it never blocks."""


class WorkerError(UserError):
    """A worker process has died."""


def _serve_requests(connection: Connection, niceness: int) -> None:
    # A scheduler signals every process of a job. The trainer saves first, and then ends these.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(niceness)
    instances: dict[int, Any] = {}
    with suppress(EOFError, ConnectionError):
        while True:
            key, factory, method, arguments = pickle.loads(connection.recv_bytes())
            try:
                if factory:
                    instances[key] = pickle.loads(factory)()
                reply = pickle.dumps((getattr(instances[key], method)(*arguments), None))
            except Exception as error:
                reply = pickle.dumps((None, _export_error(error)))
            connection.send_bytes(reply)


def _export_error(error: Exception) -> Exception:
    """Return an exception that can be pickled, which a user's own need not be."""
    if isinstance(error, UserError):
        return UserError(str(error))
    return RuntimeError(f"In a worker process:\n{traceback.format_exc()}")


@dataclass
class _Worker:
    process: Any
    connection: Connection
    load: int = 0
    callers: deque[RemoteObject] = field(default_factory=deque)
    """The objects that await a reply, in the order of their requests."""


class LocalObject:
    """An object in this process, with the interface of `RemoteObject`."""

    has_result = True

    def __init__(self, instance: Any) -> None:
        self.instance = instance

    def submit(self, method: str, *arguments: Any) -> None:
        self._call = method, arguments

    def get_result(self) -> Any:
        """Make the call only now, so that a GPU can be given its work in between."""
        method, arguments = self._call
        return getattr(self.instance, method)(*arguments)


class RemoteObject:
    """An object in a worker, which is created by its first call. It takes one call at a time."""

    def __init__(self, pool: WorkerPool, worker: _Worker, factory: Callable[[], Any]) -> None:
        self._pool, self._worker, self._factory = pool, worker, cloudpickle.dumps(factory)
        self.reply: tuple[Any, Exception | None] | None = None

    @property
    def has_result(self) -> bool:
        """Whether `WorkerPool.poll` has received the reply to the last call."""
        return self.reply is not None

    def submit(self, method: str, *arguments: Any) -> None:
        """Start a call of `method`."""
        request = pickle.dumps((id(self), self._factory, method, arguments))
        # A worker reads no request while it is blocked in writing a reply.
        while len(request) > MAX_BUFFERED_BYTES and self._worker.callers:
            self._pool.poll(timeout=None)
        self._factory, self.reply = b"", None
        self._worker.callers.append(self)
        with suppress(ConnectionError):  # `poll` reports the cause
            self._worker.connection.send_bytes(request)

    def get_result(self) -> Any:
        """Wait for the last call, and return its result or raise its exception."""
        while self.reply is None:
            self._pool.poll(timeout=None)
        result, error = self.reply
        if error:
            raise error
        return result


class WorkerPool:
    """A context manager of `size` processes. With none, its objects live in this process.

    Args:
        size: The number of processes.
        name: What they are for, in error messages.
        niceness: Lowers their scheduling priority.
    """

    def __init__(self, size: int = 0, name: str = "", niceness: int = 0) -> None:
        self.size, self.name = size, name
        self._workers: list[_Worker] = []
        self._selector = selectors.PollSelector()
        context = multiprocessing.get_context("spawn")  # a fork would inherit CUDA and threads
        for _ in range(size):
            connection, remote_end = context.Pipe()
            arguments = remote_end, niceness
            process = context.Process(target=_serve_requests, args=arguments, daemon=True)
            process.start()
            remote_end.close()
            self._workers.append(worker := _Worker(process, connection))
            self._selector.register(connection, selectors.EVENT_READ, worker)

    def create_object(self, factory: Callable[[], Any], load: int) -> LocalObject | RemoteObject:
        """Assign `factory()` to the worker whose objects have the least total `load`."""
        if not self._workers:
            return LocalObject(factory())
        worker = min(self._workers, key=lambda candidate: candidate.load)
        worker.load += load
        return RemoteObject(self, worker, factory)

    def poll(self, timeout: float | None = 0) -> None:
        """Receive the replies that have arrived, waiting up to `timeout` seconds for the first.

        Raises:
            WorkerError: At this and every later call, once a worker has died.
        """
        for key, _ in self._selector.select(timeout) if self._workers else ():
            worker = key.data
            try:
                reply = worker.connection.recv_bytes()
            except EOFError, OSError:
                raise WorkerError(self._describe_exit(worker.process)) from None
            worker.callers.popleft().reply = pickle.loads(reply)

    def _describe_exit(self, process: Any) -> str:
        process.join(timeout=5)
        code, worker = process.exitcode, f"The {self.name} worker with process id {process.pid}"
        if code is None or code >= 0:
            return f"{worker} exited with status {code}."
        cause = ", as by the system when memory runs out" * (code == -signal.SIGKILL)
        return f"{worker} was killed by {signal.Signals(-code).name}{cause}."

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.process.kill()
        for worker in self._workers:
            worker.process.join()
            worker.connection.close()
            worker.callers.clear()
