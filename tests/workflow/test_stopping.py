"""Builds that are killed, interrupted or fail, and the workflow as a module of another."""

import os
import signal
import time

import psutil
import pytest

AGENT = """
from dataclasses import replace
from pathlib import Path
from particleq.tabular.registry import AGENTS

usual = AGENTS["ql_egreedy"]
EPSILON = 1

def create(task, settings, generator):
    Path("started").touch()
    while Path("hold").exists():
        pass
    if Path("fail").exists():
        return 1 / 0
    return usual.create(task, settings.model_copy(update={"epsilon": EPSILON}), generator)

mine = replace(usual, name="mine", create=create)
AGENTS = [mine]
"""
CONFIG = {"agent_files": ["mine.py"], "algorithms": "mine", "seeds": [3, 4], "domains": "chain"}
TABLE = "results/gathered/tabular/text/chain.parquet"


@pytest.fixture
def top(workflow):
    (workflow.folder / "mine.py").write_text(AGENT)
    return workflow.folder


def held_build(workflow):
    """A build whose first run loops, and its workers."""
    (workflow.folder / "hold").touch()
    process = workflow.start(TABLE, **CONFIG)
    while not (workflow.folder / "started").exists():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.05)
    return process, psutil.Process(process.pid).children(recursive=True)


def assert_ended(processes):
    def alive():
        return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]

    deadline = time.monotonic() + 60
    while alive() and time.monotonic() < deadline:
        time.sleep(0.05)
    left = alive()
    for process in left:
        process.kill()
    assert not left


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_a_build_and_the_same_command_continues(workflow, top, ending):
    process, workers = held_build(workflow)
    with process:
        snakemake = psutil.Process(process.pid)
        (os.kill if ending == signal.SIGKILL else os.killpg)(process.pid, ending)
        assert_ended([snakemake, *workers])
    (top / "hold").unlink()
    workflow.build(TABLE, **CONFIG)
    assert (top / TABLE).exists()


def test_a_live_build_keeps_its_lock_and_stores_no_run_of_code_edited_meanwhile(workflow, top):
    process, _ = held_build(workflow)
    with process:
        try:
            assert "cannot be locked" in workflow.refuse(TABLE, **CONFIG)
            (top / "mine.py").write_text(AGENT.replace("EPSILON = 1", "EPSILON = 0"))
        finally:
            (top / "hold").unlink()
        assert "mine was edited while the build ran" in process.stdout.read()
    assert len(list(top.glob("results/tabular/text/chain/mine/*"))) == 1


def test_an_agents_exception_names_its_run_and_line(workflow, top):
    (top / "fail").touch()
    said = workflow.refuse(TABLE, **CONFIG | {"seeds": [3]})
    assert f"Error: mine in chain, seed 3: {top / 'mine.py'}, line 14: ZeroDivisionError" in said


def test_scheduling_stays_linear_in_a_module_of_another_workflow(workflow, top):
    """Counts the jobs that the scheduler looks at, which unaided is a square of their number."""
    runs = 60
    (top / "Snakefile").write_text(f"""
import atexit, os
from snakemake.scheduling.job_scheduler import JobScheduler

seen, select = [], JobScheduler.job_selector
def counting(self, jobs):
    seen.append(len(jobs) + len(self.remaining_jobs))
    return select(self, jobs)
JobScheduler.job_selector = counting
atexit.register(lambda: print("looked at", max(seen), "in", len(seen)))
print("parsed")

module particleq:
    snakefile: {str(workflow.project / "workflow/Snakefile")!r}
    config: dict(seeds={runs}, domains="chain", algorithms="ql_egreedy", settings=dict(epochs=1))

use rule * from particleq as pq_*
""")
    workflow.snakefile = top / "Snakefile"
    said = workflow.build(TABLE)
    most, rounds = map(int, said.rpartition("looked at ")[2].split()[::2])
    assert most < runs and rounds < 10 * runs
    assert said.count("parsed") == 1
    assert not workflow.planned(TABLE)
