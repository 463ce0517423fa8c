"""Calls a function in a process of its own, for work that holds gigabytes or a GPU.

Unlike a worker, the process is never killed. It is sent SIGTERM, on which a run saves and stops.
"""

import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle

from particleq.errors import UserError


def call_apart(target: str, *arguments: Any, stopping: Callable[[], bool], **keywords: Any) -> bool:
    """Call `"module:function"`, and tell whether it succeeded. It prints its own errors."""
    with subprocess.Popen([sys.executable, "-m", __name__, target], stdin=subprocess.PIPE) as child:
        assert child.stdin
        cloudpickle.dump((arguments, keywords), child.stdin)
        child.stdin.flush()
        while child.poll() is None and not stopping():
            with suppress(subprocess.TimeoutExpired):
                child.wait(1)
    if child.returncode == -signal.SIGKILL:
        print("Error: the job was killed, most likely for lack of memory.", file=sys.stderr)
    return child.returncode == 0


def _stop_when_let_go() -> None:
    """The caller closes the pipe when it is stopping, and the system does if the caller dies."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    given, named = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_stop_when_let_go, daemon=True).start()
    try:
        pkgutil.resolve_name(sys.argv[1])(*given, **named)
    except UserError as error:
        sys.exit(f"Error: {error}")
