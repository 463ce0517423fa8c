"""`particleq check`: proves that this machine can train a plan of deep runs, and what it takes."""

import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
import torch
from tabulate import tabulate

from particleq import storage
from particleq.deep import devices, machine, results
from particleq.deep.games import is_atari, open_game
from particleq.deep.games.tasks import require_seeded
from particleq.deep.machine import Memory, gigabytes
from particleq.deep.settings import Run
from particleq.errors import UserError
from particleq.pipeline import probe
from particleq.pipeline.probe import Cost
from particleq.pipeline.resources import Capacity, Request, steps_done

TIMING_SECONDS = 12
"""Shared among the kinds of run."""
SPARE = 1.05
USABLE_TIME = 0.7
"""The share of a job that is left between its start-up and its last checkpoint."""
GPU_CONTEXT = 10**9
"""What the driver and the libraries take for each process, beyond torch's tensors."""


class Forecast(NamedTuple):
    """What is left of one run."""

    run: Run
    cost: Cost
    hours: float
    disk: int


class Needs(NamedTuple):
    """The bytes of the largest run in memory, and of all runs on disk."""

    memory: int
    gpu_memory: int
    disk: int


def check(runs: Mapping[Path, Run], request: Request, scratch: Path) -> Capacity:
    """Raise a `UserError` unless `runs`, given by their folders, can all finish here.

    `scratch` is a folder on the results' disk.
    """
    started, ends = time.time(), machine.job_end_time()
    usable = devices.usable_devices(request.device)
    host = machine.free_memory()
    host = host._replace(free=host.free + psutil.Process().memory_info().rss)
    gpus = {str(device): devices.free_on(device) for device in usable if device.type == "cuda"}
    device = devices.pick_device(max(gpus, key=gpus.__getitem__, default="cpu"))

    try:
        scratch.mkdir(parents=True, exist_ok=True)
        costs = _measure(list(runs.values()), device, request.threads, scratch)
    except OSError as error:
        raise UserError(f"Cannot write in {scratch}: {error}.") from None
    except torch.OutOfMemoryError:
        raise UserError(f"{devices.describe(device)} has no memory for the network.") from None
    forecasts = [
        _forecast(folder, run, cost, request)
        for (folder, run), cost in zip(runs.items(), costs, strict=True)
    ]

    needs = _needs(forecasts)
    free_disk = Memory(shutil.disk_usage(scratch).free, f"the disk of {scratch}")
    # A run with many environments keeps a GPU busy, so a second one would only take its cores.
    fills_gpu = any(getattr(run.settings, "num_envs", 1) > 1 for run in runs.values())
    most = 1 if fills_gpu else sys.maxsize
    seats = {name: min(free // needs.gpu_memory, most) for name, (free, _) in gpus.items()}
    at_once = min(host.free // needs.memory, sum(seats.values()) if gpus else sys.maxsize)

    hours = [forecast.hours for forecast in forecasts]
    on_gpu = f", and {gigabytes(needs.gpu_memory)} on its GPU" * bool(gpus)
    text = f"""\
Device: {", ".join(map(devices.describe, usable))}. Threads for each run: {request.threads}.

{_table(forecasts)}

Time: {_hours(sum(hours))} hours in all, and {_hours(max(hours))} for the longest run, with \
evaluation.{"" if gpus else " Large networks speed up as they learn."}
Memory: {gigabytes(needs.memory)} for each run{on_gpu}; {host.under} has \
{gigabytes(host.free)} free. Runs that fit at once: {at_once}.
Disk: {gigabytes(needs.disk)} more for all {len(runs)} runs; {gigabytes(free_disk.free)} is free.
"""
    memory, smaller = "Too little memory: a run needs", "Lower replay_capacity, or"
    faults = [
        _lack(memory, needs.memory, host, f"{smaller} get more (on a cluster, by mem_mb)"),
        gpus and _lack(memory, needs.gpu_memory, max(gpus.values()), f"{smaller} use the CPU"),
        _lack(
            "Too little disk: the runs need",
            needs.disk,
            free_disk,
            "Choose another results_dir, or fewer runs",
        ),
        ends and _too_little_time(forecasts, ends - started),
    ]
    if any(faults):
        raise UserError(f"{' '.join(str(fault) for fault in faults if fault)}\n\n{text}")
    text += "The games open, the updates agree with the CPU's, and checkpoints resume.\n"
    return Capacity(runs=min(at_once, max(sum(map(bool, hours)), 1)), seats=seats, text=text)


def store_check(runs: Mapping[Path, Run], request: Request, file: Path) -> None:
    """The workflow's job. Beside `file` it leaves the same as text."""
    capacity = check(runs, request, file.parent)
    print(capacity.text, file=sys.stderr)
    storage.write_text(file.with_suffix(".txt"), capacity.text)
    storage.write_text(file, capacity.model_dump_json(indent=2))


def _measure(runs: list[Run], device: torch.device, threads: int, scratch: Path) -> list[Cost]:
    """Each run's cost. Runs that differ only in seed, budget or rates are measured once."""
    observations: dict[str, str] = {}
    kinds = []
    for run in runs:
        task = repr((run.game, run.settings.environment_kwargs))
        if task not in observations:
            if not is_atari(run.game):
                require_seeded(run.game, run.settings)
            with closing(open_game(run.game, run.settings)) as game:
                observations[task] = repr(game.observation_space)
        settings = run.settings.model_dump(exclude={"steps"}).items()
        sizes = [(name, value) for name, value in settings if not isinstance(value, float)]
        kinds.append(repr((run.algorithm, observations[task], sizes)))
    examples = dict(zip(reversed(kinds), reversed(runs), strict=True))
    costs = {}
    for kind, run in examples.items():
        with TemporaryDirectory(dir=scratch) as folder:
            seconds = min(TIMING_SECONDS / len(examples), 4, run.settings.steps / 50_000)
            costs[kind] = probe.measure(run, Path(folder), device, threads, seconds)
    with TemporaryDirectory(dir=scratch) as folder:
        probe.try_the_run_loop(runs[0], Path(folder), device, threads)
    return [costs[kind] for kind in kinds]


def _forecast(folder: Path, run: Run, cost: Cost, request: Request) -> Forecast:
    settings, (step, evaluations) = run.settings, steps_done(folder)
    if (folder / results.final_scores_name(settings.steps)).exists():
        return Forecast(run, cost, 0.0, 0)
    evaluations = settings.steps // settings.epoch_steps + 1 - evaluations
    training = max(settings.steps - max(step, 0), 0) * cost.training_step
    evaluation = max(evaluations, 0) * settings.eval_steps * cost.evaluation_step
    seconds = max(training, evaluation, (training + evaluation) / cost.overlap_speedup)
    seconds += (getattr(settings, "warmup_steps", 0) if step <= 0 else 0) * cost.warmup_step
    seconds *= 1 + cost.checkpoint / (60 * request.checkpoint_minutes)
    written = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    return Forecast(run, cost, seconds / 3600, max(cost.disk - written, 0))


def _table(forecasts: list[Forecast]) -> str:
    kinds: dict[Cost, list[Forecast]] = {}
    for forecast in forecasts:
        kinds.setdefault(forecast.cost, []).append(forecast)
    rows = [
        {
            "Agent": alike[0].run.algorithm,
            "Runs": len(alike),
            "Precision": cost.precision,
            "From the CPU": f"{cost.deviation:.1%}",
            "Training steps/s": round(1 / cost.training_step),
            "Evaluation steps/s": round(1 / cost.evaluation_step) if cost.evaluation_step else None,
            "Hours a run": _hours(max(forecast.hours for forecast in alike)),
        }
        for cost, alike in kinds.items()
    ]
    return tabulate(rows, headers="keys", intfmt=",", missingval="–")


def _hours(hours: float) -> str:
    return f"{hours:,.1f}" if hours >= 1 else f"{hours:.2g}"


def _needs(forecasts: list[Forecast]) -> Needs:
    costs = [forecast.cost for forecast in forecasts]
    # A run that starts asks for room for frames that do not compress.
    headroom = max((f.cost.raw_frames for f in forecasts if f.hours), default=0)
    return Needs(
        memory=round(SPARE * max(cost.memory for cost in costs)),
        gpu_memory=round(SPARE * max(cost.gpu_memory for cost in costs)) + GPU_CONTEXT,
        disk=sum(forecast.disk for forecast in forecasts) + headroom,
    )


def _lack(needs: str, needed: int, room: Memory, remedy: str) -> str | None:
    if needed <= room.free:
        return None
    lack = f"{needs} {gigabytes(needed)}, and {room.under} has {gigabytes(room.free)} free"
    return f"{lack}. {remedy}."


def _too_little_time(forecasts: list[Forecast], limit: float) -> str | None:
    """Pending evaluations start over when they are interrupted, so they must fit in one job."""
    longest = max(
        run.settings.eval_steps * cost.evaluation_step * cost.pending_evaluations
        for run, cost, *_ in forecasts
    )
    if longest <= USABLE_TIME * limit:
        return None
    return (
        f"One evaluation takes {longest / 60:.0f} minutes, too long for a SLURM job of "
        f"{limit / 60:.0f}. Raise the runtime, or lower eval_steps."
    )
