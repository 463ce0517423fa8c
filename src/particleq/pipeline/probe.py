"""Tries a deep run on this machine for a few seconds, and measures what it costs."""

import resource
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch

from particleq.deep.checkpoints import Checkpoints
from particleq.deep.cores import open_worker_pools, set_learner_threads
from particleq.deep.device_function import EAGER_CALLS
from particleq.deep.devices import describe, require_memory
from particleq.deep.envs.worker_pool import WorkerPool
from particleq.deep.evaluation import Evaluator
from particleq.deep.hyperparameters import HISTORY
from particleq.deep.learners.learner import IdleCallback, Learner, build_learner
from particleq.deep.run import train
from particleq.deep.settings import Run
from particleq.errors import UserError

SMALL_REPLAY, SHORT_WARMUP = 4000, 200
UPDATES = EAGER_CALLS + 3
"""Blocks of them, so that a GPU replays half from its graph."""
TOLERANCE = 0.5
"""Of the distance that the weights move. No update gives 1, and an unrelated one about 1.4."""
BUSIER_FRAMES = 3
"""Room for a trained agent's frames, which compress less well than those of a first game."""


class Cost(NamedTuple):
    """Times are in seconds, and sizes in bytes with the replay full."""

    precision: str
    warmup_step: float
    training_step: float
    evaluation_step: float
    checkpoint: float
    memory: int
    gpu_memory: int
    disk: int
    raw_frames: int
    deviation: float
    """The relative L2 error of one update, against the CPU's in float32."""
    pending_evaluations: int = 1
    """How many run at once. `evaluation_step` is for all of them together."""
    overlap_speedup: float = 1.0
    """Of training and evaluating at the same time, over one after the other."""


def _with(run: Run, **changes: Any) -> Run:
    """`run` with those of the changes that its agent has settings for."""
    own = {name: value for name, value in changes.items() if hasattr(run.settings, name)}
    return run.changed(**own)


def _small(run: Run) -> Run:
    span = getattr(run.settings, "return_steps", 1) + HISTORY
    least = 2 * span * getattr(run.settings, "num_envs", 1)
    limits = {"replay_capacity": max(SMALL_REPLAY, least), "warmup_steps": max(SHORT_WARMUP, least)}
    return _with(run, **{key: min(getattr(run.settings, key, 0), n) for key, n in limits.items()})


def try_the_run_loop(run: Run, folder: Path, device: torch.device, threads: int) -> None:
    """Train, evaluate, lock, save and resume in `folder`, by the code that the long run uses."""
    for steps in (8, 16):
        short = _with(_small(run), steps=steps, epoch_steps=8, eval_steps=0, stop_score=None)
        train(short, folder, device=str(device), threads=threads)


def measure(run: Run, folder: Path, device: torch.device, threads: int, seconds: float) -> Cost:
    """Time `run`'s own network for about `seconds`, and prove its updates and its checkpoints."""
    with open_worker_pools(run, threads) as pools:
        return _measure_with_workers(run, folder, device, pools, threads, seconds)


def _measure_with_workers(
    run: Run,
    folder: Path,
    device: torch.device,
    pools: tuple[WorkerPool, WorkerPool],
    threads: int,
    seconds: float,
) -> Cost:
    small, on_gpu = _small(run), device.type == "cuda"
    learner = build_learner(small, device, pools[0])
    set_learner_threads(run, learner, threads)
    frames, capacity = learner.frames, getattr(run.settings, "replay_capacity", 0)
    growth = capacity / len(frames.data) if frames else 0
    raw_frames = round(growth * frames.data.nbytes) if frames else 0
    require_memory(raw_frames, device)

    learner.train(learner.step // 2)
    warmup_step = _seconds_per_step(learner, 0) if learner.step else 0.0
    block_steps = getattr(learner, "block_size", 1) * getattr(run.settings, "update_every", 1)
    round_steps = getattr(run.settings, "num_envs", 1)
    learner.train(max(100, UPDATES * block_steps, UPDATES * round_steps * on_gpu))  # captures
    training_step = _seconds_per_step(learner, learner.step + max(20, round_steps))
    step_count = max(int(seconds / training_step), round_steps)
    training_step = _seconds_per_step(learner, learner.step + step_count)
    evaluation_step, pending_count, speedup = 0.0, 0, 1.0
    if run.settings.eval_steps:
        with closing(Evaluator(_with(small, eval_steps=10**12), learner, pools[1])) as evaluator:
            evaluation_step, pending_count = (
                _time_evaluation(evaluator, seconds / 3),
                evaluator.max_pending,
            )
            if evaluator.is_concurrent:
                speedup = _measure_overlap(
                    evaluator, step_count // 2 + 1, training_step, evaluation_step
                )
        del evaluator
    emulators = sum(child.memory_info().rss for child in psutil.Process().children())

    started = time.perf_counter()
    Checkpoints(folder, frames, threads).save(learner.state_dict())
    checkpoint = time.perf_counter() - started
    state, packed = (_bytes_in(folder, pattern) for pattern in ("state-*", "frames-*"))
    if frames:
        full = packed * capacity / min(frames.count, len(frames.data))
        packed = min(round(BUSIER_FRAMES * full), raw_frames)
    replay = learner.state_dict().get("replay", {}).values()
    records = round(growth * sum(getattr(column, "nbytes", 0) for column in replay))
    weights = learner.count_weight_bytes()
    moved, precision = _moves(learner, UPDATES), learner.precision
    del learner, frames

    # A user's parts may use GPU kernels that sum in any order, so only a CPU must be exact.
    resumed = _moves(_resume(small, folder, device, pools[0]), UPDATES)
    if not _deviation(resumed[-1], moved[-1]) <= (TOLERANCE if on_gpu else 0):
        raise UserError(f"On {describe(device)}, a resumed {run.algorithm} learns differently.")
    records += pending_count * weights  # a checkpoint holds the pending evaluations' weights too
    memory = _peak_memory() + emulators + 3 * records  # saving copies the records twice
    reference = _resume(_with(small, precision="float32"), folder, torch.device("cpu"), pools[0])
    if not (deviation := _deviation(moved[0], _moves(reference, 0)[0])) <= TOLERANCE:
        raise UserError(
            f"On {describe(device)} in {precision}, the updates of {run.algorithm} differ from the "
            f"CPU's in float32 by {deviation:.0%}. Try another precision, device or build of torch."
        )
    return Cost(
        precision,
        warmup_step,
        training_step,
        evaluation_step,
        checkpoint,
        memory=memory + (0 if on_gpu else raw_frames),
        gpu_memory=torch.cuda.max_memory_reserved(device) + raw_frames if on_gpu else 0,
        # Two checkpoints and the one being written; the last agent and the best.
        disk=3 * (state + records) + packed + 2 * weights,
        raw_frames=raw_frames,
        deviation=deviation,
        pending_evaluations=pending_count,
        overlap_speedup=speedup,
    )


def _seconds_per_step(learner: Learner, until: int, on_idle: IdleCallback | None = None) -> float:
    steps, started = until - learner.step, time.perf_counter()
    learner.train(until, on_idle)
    learner.check_loss()  # waits for the GPU
    return (time.perf_counter() - started) / steps


def _count_eval_steps(evaluator: Evaluator) -> int:
    return sum(snapshot.rollout.step_count for snapshot in evaluator.pending)


def _time_evaluation(evaluator: Evaluator, seconds: float) -> float:
    """Start as many endless evaluations as a run may have, and return the time of one step."""
    for _ in range(evaluator.max_pending):
        evaluator.start(0, evaluator.learner.network.state_dict())
    captured = UPDATES * evaluator.run.settings.eval_environments
    while any(snapshot.rollout.step_count < captured for snapshot in evaluator.pending):
        evaluator.wait(0.01)
    first_count, started = _count_eval_steps(evaluator), time.perf_counter()
    while not (step_count := _count_eval_steps(evaluator) - first_count):
        evaluator.wait(max(seconds, 0.01))
    return (time.perf_counter() - started) / step_count


def _measure_overlap(
    evaluator: Evaluator, step_count: int, training_step: float, evaluation_step: float
) -> float:
    """Train for `step_count` steps beside the evaluations, and return `Cost.overlap_speedup`."""
    learner, first_count = evaluator.learner, _count_eval_steps(evaluator)
    seconds = step_count * _seconds_per_step(learner, learner.step + step_count, evaluator.poll)
    evaluated = _count_eval_steps(evaluator) - first_count
    return max((step_count * training_step + evaluated * evaluation_step) / seconds, 1.0)


def _resume(run: Run, folder: Path, device: torch.device, pool: WorkerPool) -> Learner:
    learner = build_learner(run, device, pool)
    saved = Checkpoints(folder, learner.frames).load()
    assert saved
    learner.load_state_dict(saved)
    return learner


def _weights(learner: Learner) -> torch.Tensor:
    return torch.cat(
        [weight.flatten() for weight in learner.model.optimizer.masters.values()]
    ).cpu()


def _moves(learner: Any, block_count: int) -> torch.Tensor:
    """Return how one update changes the weights, and how `block_count` further blocks do.

    Only the first can be compared across precisions, since differences in rounding grow.
    """
    weights, block_size = [_weights(learner)], getattr(learner, "block_size", 1)
    for count, learner.block_size in [(1, 1), (block_count, block_size)]:
        for _ in range(count):
            learner.update()
        weights.append(_weights(learner))
    return torch.stack(weights).diff(dim=0)


def _deviation(moves: torch.Tensor, reference: torch.Tensor) -> float:
    return float(torch.dist(moves, reference) / reference.norm().clamp(min=1e-30))


def _bytes_in(folder: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern))


def _peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
