"""Limits and GPUs, on made-up machines. No test here touches a real GPU."""

import gc
import weakref
from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from particleq.deep import device_function, devices, machine
from particleq.deep.device_function import DeviceFunction
from particleq.errors import UserError

GB = 10**9
CPU = torch.device("cpu")


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """A machine with 100 GB free. Call it with the process's groups and their files."""
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: Mock(available=100 * GB))
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    for name in ("JOB_ID", "MEM_PER_NODE", "MEM_PER_CPU"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)

    def write(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def test_a_limit_above_the_own_group_counts_and_cached_files_do_not(cgroups):
    assert machine.free_memory() == (100 * GB, "this machine")
    stat = f"anon {GB}\nfile {3 * GB}\nshmem 0"
    cgroups(
        "0::/job/step",
        {"job/step/memory.max": "max", "job/memory.max": 4 * GB, "job/memory.stat": stat},
    )
    devices.require_memory(3 * GB, CPU)
    with pytest.raises(UserError, match=r"needs 7.0 GB .* container .* 4.0 GB, has 3.0 GB free"):
        devices.require_memory(7 * GB, CPU)


def test_a_version_1_container_sees_its_own_group_as_the_top(cgroups):
    files = {"memory/memory.limit_in_bytes": 5 * GB, "memory/memory.stat": f"total_rss {GB}"}
    cgroups("5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/", files)
    assert machine.free_memory().free == 4 * GB


@pytest.mark.parametrize("asked", [{"MEM_PER_NODE": 8000}, {"MEM_PER_CPU": 2000}, {"JOB_ID": 7}])
def test_a_slurm_request_is_a_limit(cgroups, monkeypatch, asked):
    monkeypatch.setattr(machine.subprocess, "check_output", Mock(return_value="cpu=4,mem=7.81G\n"))
    for name, value in (asked | {"CPUS_ON_NODE": 4}).items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    free, under = machine.free_memory()
    assert free < 8000 * 2**20
    assert under == "this SLURM job, limited to 8.4 GB,"


def test_an_old_slurm_is_asked_for_the_end_of_the_job(monkeypatch):
    squeue = Mock(side_effect=["1700000600\n", "N/A\n"])
    monkeypatch.setattr(machine.subprocess, "check_output", squeue)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_JOB_END_TIME", "1700000000")
    assert machine.job_end_time() == 1700000000
    monkeypatch.delenv("SLURM_JOB_END_TIME")
    assert machine.job_end_time() == 1700000600
    assert machine.job_end_time() is None


@pytest.fixture
def cards(monkeypatch):
    def install(*capabilities, driver=True):
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        for name, function in {
            "device_count": lambda: len(capabilities),
            "is_available": lambda: driver and bool(capabilities),
            "get_device_capability": lambda index: capabilities[index],
            "get_device_name": lambda index: "a card",
            "get_arch_list": lambda: ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"],
        }.items():
            monkeypatch.setattr(torch.cuda, name, function)

    return install


def test_only_cards_with_kernels_are_used(cards, caplog):
    cards((7, 0), (8, 9), (10, 0), (13, 0))
    assert [device.index for device in devices.usable_devices("cuda")] == [1, 3]
    assert "GPU 0 (a card) has compute capability 7.0" in caplog.text
    with pytest.raises(UserError, match=r"7.0, and .* only for 7.5, 8.0, 9.0, 12.0:"):
        devices.usable_devices("cuda:0")
    with pytest.raises(UserError, match="sees 4 GPUs"):
        devices.usable_devices("cuda:4")


def test_an_old_driver_is_named(cards, caplog):
    cards((8, 0), (8, 0), driver=False)
    with pytest.raises(UserError, match=r"driver .* too old"):
        devices.usable_devices("cuda")
    assert devices.usable_devices("auto") == [CPU]
    assert caplog.text.count("driver") == 1


def test_the_cache_of_an_earlier_run_is_free_memory(cards, monkeypatch):
    cards((8, 0))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2 * GB, 12 * GB))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 9 * GB)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: GB)
    assert devices.free_on(torch.device("cuda:0")).free == 10 * GB


def test_each_shape_is_recorded_once_and_its_graph_ends_with_its_owner(monkeypatch):
    graphs = []

    class Graph:
        replays = 0

        def replay(self):
            self.replays += 1

    @contextmanager
    def record(graph, stream):
        assert not gc.isenabled()
        graphs.append(weakref.ref(graph))
        yield

    class Owner:
        def __init__(self):
            self.call, self.runs = DeviceFunction(self.double, torch.device("cuda")), 0

        def double(self, tensor):
            self.runs += 1
            return 2 * tensor

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", record)
    monkeypatch.setattr(device_function, "_use_stream", nullcontext)
    monkeypatch.setattr(device_function, "_get_side_stream", lambda _: None)
    monkeypatch.setattr(torch, "empty", lambda size, dtype, **_: torch.zeros(size, dtype=dtype))
    owner = Owner()
    for value in range(4):
        for size in (1, 8):
            assert owner.call(np.full(size, value)).tolist() == [2 * value] * size
    owner.call(np.full(8, 4))
    assert owner.runs == 2 * (device_function.EAGER_CALLS + 1)
    assert [graph().replays for graph in graphs] == [1, 2]
    assert gc.isenabled()
    del owner
    assert [graph() for graph in graphs] == [None, None]
