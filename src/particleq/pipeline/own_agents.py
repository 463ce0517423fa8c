"""Lets a deep run of a user's agent travel to another process."""

import copyreg
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cloudpickle

from particleq.deep.settings import Run
from particleq.tabular.compile.loading import run_file


def send_with(files: Sequence[Path]) -> None:
    """From now on the receiver of such a run first runs `files`, which define what it names."""
    anywhere = [file.resolve() for file in files]

    def reduce(run: Run) -> Any:
        if run.own_agent is None:
            return object.__reduce_ex__(run, 4)
        return _receive, (anywhere, cloudpickle.dumps(run.__getstate__()))

    copyreg.pickle(Run, reduce)


def _receive(files: Sequence[Path], state: bytes) -> Run:
    for file in files:
        run_file(file)
    run = Run.__new__(Run)
    run.__setstate__(pickle.loads(state))
    return run
