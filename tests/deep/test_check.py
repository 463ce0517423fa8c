"""`particleq check`, and how runs share a machine. The GPUs here are made up."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from unittest.mock import Mock

import pytest
import snakemake_executor_plugin_slurm as slurm
import torch
from typer.testing import CliRunner

from particleq.cli import app
from particleq.config import load_config
from particleq.deep.machine import Memory
from particleq.deep.settings import Run
from particleq.errors import UserError
from particleq.pipeline import check, insides, probe
from particleq.pipeline.resources import MACHINE, Request

GB = 10**9
COST = probe.Cost("float32", 0.001, 0.01, 0.002, 6, 10 * GB, 8 * GB, 2 * GB, 7 * GB, 0)
REQUEST = Request(device="cuda", threads=8, mem_mb=12000, runtime=240)


@pytest.fixture
def checked(monkeypatch, tmp_path):
    """Checks 12 runs of the thesis on a made-up machine, on which each costs `COST`."""

    def on(memory=500, disk=500, gpus=(), minutes=None, cost=COST, **settings):
        runs = {tmp_path / str(n): Run.of("breakout", "boot_dqn", n, **settings) for n in range(12)}
        cards = [torch.device("cuda", index) for index in range(len(gpus))]
        for owner, name, value in [
            (check.devices, "usable_devices", lambda _: cards or [torch.device("cpu")]),
            (check.devices, "pick_device", torch.device),
            (check.devices, "describe", str),
            (check.devices, "free_on", lambda card: Memory(gpus[card.index] * GB, str(card))),
            (check.machine, "free_memory", lambda: Memory(memory * GB, "the container")),
            (check.machine, "job_end_time", lambda: minutes and time.time() + 60 * minutes),
            (check.psutil.Process, "memory_info", lambda _: Mock(rss=0)),
            (check.shutil, "disk_usage", lambda _: Mock(free=disk * GB)),
            (check, "_measure", lambda runs, *_: [cost] * len(runs)),
        ]:
            monkeypatch.setattr(owner, name, value)
        return check.check(runs, REQUEST, tmp_path)

    return on


def test_the_projection_counts_warm_up_evaluation_and_checkpoints(checked):
    # (50,000 × 0.001 + 12.5M × 0.01 + 51 × 125,000 × 0.002) × (1 + 6 / 600) s is 38.66 hours.
    text = checked().text
    assert "463.9 hours in all, and 38.7 for the longest" in text
    assert "Disk: 31.0 GB more" in text


@pytest.mark.parametrize(
    ("machine", "runs"),
    [({"memory": 32}, 3), ({"gpus": [24, 8, 40]}, 2 + 4), ({"gpus": [80], "memory": 22}, 2)],
)
def test_as_many_runs_start_as_fit_and_no_more(checked, machine, runs):
    assert MACHINE // checked(**machine).share == runs


def test_every_gpu_gets_a_run_before_any_gets_two(checked, tmp_path):
    capacity = checked(gpus=[24, 8, 40])
    assert [capacity.threads(REQUEST, cores) for cores in (4, 32, 128)] == [1, 5, 8]
    with ExitStack() as stack:
        with capacity.seat(tmp_path) as first:
            held = [stack.enter_context(capacity.seat(tmp_path)) for _ in range(4)]
        assert [first, *held] == ["cuda:0", "cuda:2", "cuda:0", "cuda:2", "cuda:2"]
        assert stack.enter_context(capacity.seat(tmp_path)) == first


@pytest.mark.parametrize(
    ("machine", "sentence"),
    [
        ({"memory": 8}, "memory: a run needs 10.5 GB, and the container has 8.0 GB free"),
        ({"gpus": [4, 8]}, "memory: a run needs 9.4 GB, and cuda:1 has 8.0 GB free"),
        ({"disk": 30}, "disk: the runs need 31.0 GB"),
        ({"minutes": 5}, "evaluation takes 4 minutes"),
    ],
)
def test_what_cannot_finish_is_named(checked, machine, sentence):
    with pytest.raises(UserError, match=sentence):
        checked(**machine)


def test_overlapping_evaluation_shortens_the_projection_down_to_the_training_time(checked):
    # (50 + 125,000) × 1.01 s for training alone, and (50 + 137,750 / 1.05) × 1.01 s.
    for speedup, hours in [(2, 35.1), (1.05, 36.8)]:
        assert (
            f"{hours} for the longest" in checked(cost=COST._replace(overlap_speedup=speedup)).text
        )


def test_a_run_with_many_environments_gets_a_gpu_to_itself(checked):
    capacity = checked(gpus=[80, 8, 80], num_envs=128)
    assert capacity.seats == {"cuda:0": 1, "cuda:1": 0, "cuda:2": 1}
    assert (capacity.runs, capacity.threads(REQUEST, 16)) == (2, 8)


def test_a_run_is_measured_with_its_workers(small_run, tmp_path):
    run = small_run("CartPole-v1", num_envs=25, replay_capacity=10**5, target_every=40)
    cost = probe.measure(run, tmp_path, torch.device("cpu"), 2, 0.1)
    assert (cost.pending_evaluations, cost.deviation) == (2, 0)
    assert min(cost.training_step, cost.evaluation_step) > 0


def test_the_thesis_scale_on_a_cpu_asks_for_one_core_and_no_gpu():
    scales = load_config().atari.scales
    assert (scales["thesis"].on("cpu").gpus, scales["thesis"].on("cpu").threads) == (0, 1)
    assert (scales["thesis"].on(None).gpus, scales["early"].on("cuda").gpus) == (1, 1)


def test_the_command_takes_the_workflows_config_and_leaves_no_run(tmp_path):
    (tmp_path / "own.yaml").write_text("games: [CartPole-v1]\nalgorithms: [a3c]\nseeds: 2\n")
    words = ["check", "--configfile", str(tmp_path / "own.yaml"), "--config", "algorithms=dqn,a3c"]
    done = CliRunner().invoke(app, [*words, f"results_dir={tmp_path / 'results'}"])
    assert done.exit_code == 0, done.output
    assert "for all 4 runs" in done.stdout
    assert not any((tmp_path / "results").iterdir())


@pytest.mark.parametrize(
    ("broken", "sentence"), [(1, "resumed dqn learns differently"), (2, "differ from the CPU's")]
)
def test_wrong_updates_fail_the_check(tmp_path, monkeypatch, broken, sentence):
    moves, factors = probe._moves, iter(1 - 2 * (call == broken) for call in range(3))
    monkeypatch.setattr(probe, "_moves", lambda *arguments: next(factors) * moves(*arguments))
    with pytest.raises(UserError, match=sentence):
        probe.measure(Run.of("CartPole-v1", "dqn"), tmp_path, torch.device("cpu"), 1, 0)


SAVER = """
import pathlib, signal, time
def run():
    signal.signal(signal.SIGTERM, lambda *_: (pathlib.Path("saved").touch(), exit()))
    pathlib.Path("started").touch()
    time.sleep(100)
"""
CALLER = """
import asyncio
import os
from particleq.pipeline.apart import call_apart
call_apart("saver:run", stopping=lambda: os.path.exists("stop"))
"""


@pytest.mark.parametrize("killed", [False, True])
def test_a_run_saves_when_snakemake_is_stopped_or_killed(tmp_path, killed):
    def wait_for(name):
        deadline = time.monotonic() + 90
        while not (tmp_path / name).exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    (tmp_path / "saver.py").write_text(SAVER)
    with subprocess.Popen([sys.executable, "-c", CALLER], cwd=tmp_path) as caller:
        wait_for("started")
        os.kill(caller.pid, signal.SIGKILL) if killed else (tmp_path / "stop").touch()
        wait_for("saved")


def test_reproduce_leaves_a_slurm_jobs_cores_to_its_scale(monkeypatch):
    monkeypatch.setattr(os, "execv", execv := Mock())
    for words in ([], ["--slurm"], ["--slurm", "--cores", "2"]):
        CliRunner().invoke(app, ["reproduce", *words])
    cores = [[word for word in call.args[1] if "cores=" in word] for call in execv.call_args_list]
    assert cores == [["--cores=1"], [], ["--local-cores=2"]]


@pytest.mark.parametrize(
    ("state", "advanced", "ended_as", "continued"),
    [
        ("FAILED", True, "FAILED", True),
        ("FAILED", False, "FAILED", False),
        ("PREEMPTED", False, "CANCELLED", True),
        ("CANCELLED by 1000", False, "CANCELLED", False),
    ],
)
def test_which_slurm_jobs_go_on_for_free(monkeypatch, state, advanced, ended_as, continued):
    async def query(*_):
        return {"7": state}, 0

    monkeypatch.setattr(slurm, "query_job_status", query)
    monkeypatch.setattr(slurm.Executor, "report_job_error", None)
    insides.resubmit_slurm_jobs(lambda _: advanced)
    assert asyncio.run(slurm.query_job_status("sacct", None))[0] == {"7": ended_as}
    executor = Mock(slurm.Executor, logger=Mock(), workflow=Mock())
    job = Mock(output=["curve"], attempt=2)
    slurm.Executor.report_job_error(executor, Mock(job=job, external_jobid="7"))
    assert job.attempt == (0 if continued else 2)
    executor.workflow.scheduler.error_callback.assert_called_once_with(job)
