"""The threads that share the CPU backend's work.

The caller defines the tasks, so results cannot depend on the number of threads. The tasks spend
their time in compiled code that releases the GIL.
"""

import functools
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import torch

from particleq.errors import UserError

_thread_count = 1


def set_thread_count(count: int) -> None:
    """Set how many threads the CPU backend uses in this process. Results do not depend on it.

    Args:
        count: The number of threads, including the calling one. It is 1 at first.

    Raises:
        UserError: If `count` is less than 1.
    """
    global _thread_count
    if count < 1:
        raise UserError(f"The thread count must be at least 1, got {count}")
    _thread_count = count


def get_thread_count() -> int:
    """Return the value that was last passed to `set_thread_count`, or 1."""
    return _thread_count


@functools.lru_cache(maxsize=1)  # an evicted executor's threads exit when it is collected
def _get_executor(worker_count: int) -> ThreadPoolExecutor:
    # The initializer applies torch's thread count, which OpenMP stores for each thread.
    return ThreadPoolExecutor(worker_count, "particleq-kernel", initializer=torch.get_num_threads)


if hasattr(os, "register_at_fork"):  # a forked process inherits no threads
    os.register_at_fork(after_in_child=_get_executor.cache_clear)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Call `function` on each item, in the calling thread and the pool's.

    Each thread takes the next item when it is free, so a thread that shares its core delays the
    result by one item at most. No call is still running when this returns or raises.

    Args:
        function: Its calls must be independent of each other.
        items: The argument of each call.

    Returns:
        The results, in the order of `items`.
    """
    worker_count = min(_thread_count, len(items)) - 1
    if worker_count < 1:
        return [function(item) for item in items]
    queue = deque(enumerate(items))
    results: list[Any] = [None] * len(items)

    def process_queue() -> None:
        while True:
            try:
                index, item = queue.popleft()
            except IndexError:
                return
            results[index] = function(item)

    executor = _get_executor(_thread_count - 1)
    futures = [executor.submit(process_queue) for _ in range(worker_count)]
    try:
        process_queue()
    finally:
        queue.clear()
        started = [future for future in futures if not future.cancel()]
        wait(started)
    for future in started:
        future.result()
    return results
