"""Runs the workflow on the SLURM that `run` has started.

One run outlasts its time limit, is then preempted, and must still equal an uninterrupted run.
It keeps the default ten minutes between checkpoints. Another run fails for a lasting reason.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import safetensors

from particleq.deep import results

assert os.getppid() == 1, "Use tests/slurm/run, which keeps this away from any real cluster."
os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))  # for tasks.py
os.chdir(sys.argv[1])
MINUTES = int(sys.argv[2])

SETTINGS = {"steps": 4000 * MINUTES, "eval_steps": 0, "update_every": 50, "replay_capacity": 20_000}
SCALE = {"threads": 2, "mem_mb": 1500, "runtime": MINUTES, "settings": SETTINGS}
CONFIG = {
    "scale": "gymnasium",
    "seeds": 1,
    "algorithms": ["dqn"],
    "games": ["tasks:Slow-v0", "tasks:Broken-v0"],
    "atari": {"scales": {"gymnasium": SCALE}},
}
COMMAND = [
    *("particleq", "reproduce", "--slurm", "atari", "--configfile", "config.json"),
    *("--default-resources", "slurm_partition=short"),
    *("--slurm-status-command", "squeue"),
    *("--slurm-init-seconds-before-status-checks", "1"),
    *("--seconds-between-status-checks", "1"),
    *("--latency-wait", "1"),
    "--slurm-keep-successful-logs",
]


def jobs(named, field="%T"):
    """A field of each job whose comment has `named`, oldest first."""
    command = ["squeue", "--noheader", "--states=all", "--sort=i", f"--format={field}|%k"]
    lines = subprocess.check_output(command, text=True).splitlines()
    return [line.partition("|")[0] for line in lines if re.search(f"[|].*{named}", line)]


def wait_until(condition, what):
    deadline = time.monotonic() + 300 * MINUTES
    while not condition():
        assert workflow.poll() is None and time.monotonic() < deadline, f"{what}: {jobs('')}"
        time.sleep(0.2)


def weights(folder):
    return dict(safetensors.deserialize((folder / results.AGENT).read_bytes()))


Path("config.json").write_text(json.dumps(CONFIG))
workflow = subprocess.Popen(COMMAND)
wait_until(lambda: any(Path().rglob("check-atari.json")), "the check did not pass")
assert "this SLURM job, limited to 1.6 GB" in next(Path().rglob("check-atari.txt")).read_text()
assert not jobs("train_deep"), "a run did not wait for the check"
Path("slow").touch()
Path("broken").touch()

wait_until(lambda: jobs("Slow")[1:] == ["RUNNING"], "the run was not submitted again")
subprocess.run(["sbatch", "--partition=urgent", "--exclusive", "--wrap=true"], check=True)
wait_until(lambda: jobs("Slow")[1] == "PREEMPTED", "the run was not preempted")
Path("slow").unlink()
assert workflow.wait(600 * MINUTES) == 1

# A job that SLURM had to signal would be a TIMEOUT. This one saved and left before its limit.
first, second, *_, last = jobs("Slow")
assert (first, second, last) == ("FAILED", "PREEMPTED", "COMPLETED"), jobs("Slow")
assert jobs("Broken") == ["FAILED", "FAILED"], jobs("Broken")
assert jobs("check_deep") == ["COMPLETED"]
assert jobs("rule_") == jobs("rule_(check|train)_deep"), "a light job entered the queue"
assert set(jobs("rule_", "%C %m %l")) == {f"2 1500M {MINUTES}:00"}

(log,) = Path(".snakemake/slurm_logs").rglob(f"{jobs('Slow', '%i')[-1]}.log")
resumed = re.search(r"Resuming at step (-?\d+)", log.read_text())
assert resumed, "the last job did not resume"

from particleq.deep.run import train  # noqa: E402

(curve,) = Path("results").rglob(results.final_scores_name(SETTINGS["steps"]))
train(results.read_run(curve.parent), "unbroken", device="cpu", threads=2)
folders = curve.parent, Path("unbroken")
pd.testing.assert_frame_equal(*map(results.load_episodes, folders), check_exact=True)
assert weights(folders[0]) == weights(folders[1])
print(f"SLURM: {', '.join(jobs('Slow'))}; resumed at step {resumed[1]}; equal to a local run.")
