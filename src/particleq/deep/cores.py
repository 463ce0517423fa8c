"""How a run spends its cores."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from particleq.deep.envs.training_env import NO_ACTION, TrainingEnv
from particleq.deep.envs.vector_env import VectorEnv
from particleq.deep.envs.worker_pool import WorkerError, WorkerPool
from particleq.deep.games import is_atari
from particleq.deep.learners.cpu.model import SparseModel
from particleq.deep.learners.cpu.threads import set_thread_count
from particleq.deep.learners.learner import Learner
from particleq.deep.settings import Run

EVALUATION_NICENESS = 5
"""Evaluation's workers take the time that training's leave, since only it can catch up."""
_TRACE_STEPS = 200

logger = logging.getLogger(__name__)


def count_workers(run: Run, threads: int) -> tuple[int, int]:
    """Return the numbers of training and evaluation workers for `threads` cores.

    The thesis's protocol has about two training steps for each evaluation step, and the learner
    needs a core too. One environment trains in the learner's process.
    """
    env_count = getattr(run.settings, "num_envs", 1)
    if threads == 1 or (env_count == 1 and not is_atari(run.game)):
        return 0, 0
    training = min(math.ceil(2 * (threads - 1) / 3), env_count) if env_count > 1 else 0
    evaluation = math.ceil(threads / 2) if training else threads
    return training, min(
        evaluation, run.settings.eval_environments
    ) if run.settings.eval_steps else 0


@contextmanager
def open_worker_pools(run: Run, threads: int) -> Iterator[tuple[WorkerPool, WorkerPool]]:
    """Start the training and the evaluation workers of `run`, and kill them on exit."""
    training, evaluation = count_workers(run, threads)
    with (
        WorkerPool(training, "training") as training_pool,
        WorkerPool(evaluation, "evaluation", EVALUATION_NICENESS) as evaluation_pool,
    ):
        if not training or is_atari(run.game) or _works_in_workers(run, training_pool):
            yield training_pool, evaluation_pool
            return
    yield WorkerPool(), WorkerPool()


def _trace_env(run: Run, pool: WorkerPool) -> list[bytes]:
    envs, rng, trace = VectorEnv(TrainingEnv, run, 1, pool), np.random.default_rng(0), []
    envs.send_seeds([0])
    envs.receive_observations()
    for _ in range(_TRACE_STEPS):
        envs.send_actions(np.where(envs.is_ready, rng.integers(envs.action_count), NO_ACTION))
        trace += [envs.receive_transitions().rewards.tobytes(), envs.observations.tobytes()]
    return trace


def _works_in_workers(run: Run, pool: WorkerPool) -> bool:
    """Whether a worker gets the same task. It lacks what this process has set up at run time."""
    expected = _trace_env(run, WorkerPool())
    try:
        if _trace_env(run, pool) == expected:
            return True
        cause = "it gives other episodes there"
    except WorkerError:
        raise
    except Exception as error:
        cause = str(error).strip().rpartition("\n")[2][:200]
    logger.warning(
        "%s runs in the trainer's process, since a worker cannot reproduce it (%s). The results "
        "are the same. To use workers, define and register it in a module that can be imported.",
        *(run.game, cause),
    )
    return False


def set_learner_threads(run: Run, learner: Learner, threads: int) -> None:
    """Let the arithmetic on a CPU use `threads` cores.

    torch's rounding depends on its thread count, and that of our kernels does not. So torch gets
    the threads only where it does all the work, and no workers train.
    """
    is_sparse = isinstance(learner.model, SparseModel)
    uses_torch = learner.device.type == "cpu" and not is_sparse
    torch.set_num_threads(
        threads if uses_torch and getattr(run.settings, "num_envs", 1) == 1 else 1
    )
    set_thread_count(threads)
