"""What this process may use of its machine, within the limits of its container and SLURM job."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from particleq.errors import UserError

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


class Memory(NamedTuple):
    free: int
    """Bytes."""
    under: str
    """What sets the limit, as the subject of a sentence."""


def device_name(typed: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name := typed.strip().lower()):
        raise UserError(f"Unknown device {typed!r}: use auto, cpu, cuda or cuda:N.")
    return name


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{1 if size >= 1e8 else 3}f} GB"


def free_memory() -> Memory:
    """The memory that this process can still take, under the tightest of its limits."""
    machine = Memory(psutil.virtual_memory().available, "this machine")
    return min([machine, *_slurm_limits(), *_cgroup_limits()])


def _slurm_limits() -> Iterator[Memory]:
    """A cluster that confines no job to a cgroup may still kill one that exceeds its request."""
    per_core = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
    cores = int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    limit = 2**20 * (int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or per_core * cores)
    # Snakemake starts its jobs without those variables.
    if not limit and (given := re.search(r"\bmem=([0-9.]+)([MGT])", _ask_slurm("tres-alloc"))):
        limit = round(float(given[1]) * 1024 ** (2 + "MGT".index(given[2])))
    if limit:
        used = psutil.Process().memory_info().rss
        yield Memory(max(limit - used, 0), f"this SLURM job, limited to {gigabytes(limit)},")


def _cgroup_limits() -> Iterator[Memory]:
    """The limit of each control group above this process, in both versions of the interface."""
    owner = "this SLURM job" if "SLURM_JOB_ID" in os.environ else "this container or control group"
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, own = line.split(":", 2)
        if not controllers:
            top, name, held = CGROUPS, "memory.max", ("anon", "shmem")
        elif "memory" in controllers.split(","):
            top, name = CGROUPS / "memory", "memory.limit_in_bytes"
            held = ("total_rss", "total_shmem")
        else:
            continue
        group = PurePosixPath(own.lstrip("/"))
        for file in (top / level / name for level in (group, *group.parents)):
            if file.exists() and (text := file.read_text().strip()) != "max":
                # The usage that the kernel reports includes cached files, which it can drop.
                counts = map(str.split, file.with_name("memory.stat").read_text().splitlines())
                used = sum(int(size) for key, size in counts if key in held)
                limit = int(text)
                yield Memory(max(limit - used, 0), f"{owner}, limited to {gigabytes(limit)},")


def job_end_time() -> float | None:
    """The Unix time at which SLURM will kill this process, if it will."""
    end = os.environ.get("SLURM_JOB_END_TIME") or _ask_slurm("EndTime")  # before SLURM 23.02
    return float(end) if end.isdigit() else None


def _ask_slurm(field: str) -> str:
    """A field of this process's SLURM job. Empty outside one, or in a container within one."""
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return ""
    command = ["squeue", "--noheader", f"--Format={field}:200", f"--jobs={job}"]
    try:
        environment = os.environ | {"SLURM_TIME_FORMAT": "%s"}
        return subprocess.check_output(command, env=environment, text=True, timeout=60).strip()
    except OSError, subprocess.SubprocessError:
        return ""
