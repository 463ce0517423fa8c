"""All that leans on Snakemake's private parts, which is why its minor version is pinned.

The hooks are set while the rules are read, since a module's `onstart` and profile are ignored.
"""

import inspect
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from itertools import islice
from pathlib import Path
from typing import Any

import filelock
import snakemake_executor_plugin_slurm as slurm
from snakemake.exceptions import RuleException, WorkflowError
from snakemake.io import flag, is_flagged
from snakemake.persistence import PersistenceBase
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake_interface_common.exceptions import ApiError

from particleq.errors import UserError
from particleq.overrides import workflow_changes
from particleq.pipeline.build import Build
from particleq.pipeline.own_agents import send_with
from particleq.pipeline.progress import show_progress_bar
from particleq.pipeline.workers import Workers

_SPARE_JOBS = 16
_HELD = Path(".snakemake/held")


@contextmanager
def checked() -> Iterator[None]:
    """Stop on the user's mistake with its message alone, even from inside an input function."""
    try:
        yield
    except (UserError, WorkflowError) as error:
        if mistake := _mistake(error):
            raise SystemExit(f"Error: {mistake}") from None
        raise


def _mistake(error: BaseException | None) -> UserError | None:
    while error is not None and not isinstance(error, UserError):
        error = error.__context__
    return error


def start(workflow: Any, config: dict[str, Any]) -> tuple[Build, Workers]:
    """Plan the build that the command line asks for, and hook it into `workflow`."""
    given, limits = workflow.config_settings, workflow.resource_settings
    command = [*map(os.path.relpath, given.configfiles), *sorted(given.config_args or ())]
    build = Build(workflow_changes(config, given), command)
    send_with(build.config.agent_files)
    workers = Workers(limits.cores or limits.local_cores or 1)
    _Hooks(workflow, build, workers)
    return build, workers


def _around(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Have `hook(method, ...)` called in place of the method `name` of the instance `owner`."""
    setattr(owner, name, partial(hook, getattr(owner, name)))


class _Hooks:
    def __init__(self, workflow: Any, build: Build, workers: Workers) -> None:
        self.workflow, self.build, self.workers = workflow, build, workers
        self.rule_files = str(workflow.current_basedir)
        self.builds = False
        """Whether this process is to run jobs, and not merely to show them or to serve one."""
        self.locks: list[filelock.BaseFileLock] = []
        _around(workflow, "execute", self.execute)
        _around(workflow, "_build_dag", self.build_dag)

    def execute(self, execute: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        workflow = self.workflow
        workflow.dag_settings.force_incomplete = True  # every output is written atomically
        dry = keywords["executor_plugin"].common_settings.dryrun_exec
        self.builds = workflow.is_main_process and not dry
        try:
            return execute(*arguments, **keywords)
        finally:
            self.builds = False  # --report-after-run builds the DAG again
            self.release_locks()

    def build_dag(self, build_dag: Callable[[], None]) -> None:
        workflow = self.workflow
        for note in self.build.notes() if workflow.is_main_process else ():
            print(f"Note: {note}", file=sys.stderr)
        _around(workflow.dag, "update_needrun", self.force_stale_jobs)
        with checked():
            if self.builds:
                if self.clear_dead_locks() and self.build.displaces:
                    raise UserError("A trial is being built in these folders. Let it end first.")
                self.build.make_way()
                _around(workflow.persistence, "_write_locks", self.hold_lock)
                _around(workflow.dag, "stats", self.before_jobs)
            build_dag()

    async def force_stale_jobs(self, update: Callable[..., Any], **keywords: Any) -> None:
        """Snakemake knows nothing of a file that came from a clone or a copy; our jobs do."""
        dag = self.workflow.dag
        for job in filter(self.is_ours, dag.jobs):
            stale = any(hasattr(each, "is_stale") and each.is_stale() for each in job.params)
            if stale and any(map(os.path.exists, job.output)):
                dag.forcefiles.update(job.output)
        await update(**keywords)

    def is_ours(self, job: Any) -> bool:
        code = getattr(getattr(getattr(job, "rule", None), "run_func", None), "__code__", None)
        return bool(code and code.co_filename.startswith(self.rule_files))

    def hold_lock(self, write: Callable[..., None], kind: str, paths: Any) -> None:
        """Snakemake's locks outlive `kill -9`, so each gets a twin that the system lets go of."""
        write(kind, paths)
        if file := getattr(self.workflow.persistence, "_lockfile", {}).get(kind):
            self.locks.append(filelock.FileLock(_HELD / Path(file).name, thread_local=False))
            self.locks[-1].acquire()
            Path(f"{self.locks[-1].lock_file}.ours").touch()

    def release_locks(self) -> None:
        while self.locks:
            Path(f"{self.locks[-1].lock_file}.ours").unlink(missing_ok=True)
            self.locks.pop().release()

    def clear_dead_locks(self) -> int:
        """Remove the locks of builds that were killed, and count those that are still held."""
        for mark in _HELD.glob("*.ours"):
            with (
                suppress(filelock.Timeout),
                filelock.FileLock(mark.with_suffix(""), blocking=False),
            ):
                Path(self.workflow.persistence.path, "locks", mark.stem).unlink(missing_ok=True)
                mark.unlink()
        return len(list(_HELD.glob("*.ours")))

    def before_jobs(self, stats: Callable[[], Any]) -> Any:
        """The DAG's statistics are logged once the scheduler exists, and just before it starts."""
        self.build.mark()
        rules = self.workflow.rules
        self.build.remove_leftovers(lambda path: any(rule.is_producer(path) for rule in rules))
        scheduler = self.workflow.scheduler
        scheduler.__class__ = _WindowedScheduler
        scheduler.window = self.workers.count + _SPARE_JOBS
        scheduler._job_selector = scheduler.job_selector_greedy
        _around(scheduler._executor, "cancel", self.cancel)
        local = scheduler._local_executor or scheduler._executor
        if hasattr(local, "run_single_job"):
            _around(local, "run_single_job", partial(self.in_thread, local))
            _around(local, "cached_or_run", self.tell_plainly)
        if not self.workflow.output_settings.verbose:
            show_progress_bar()
        return stats()

    def cancel(self, cancel: Callable[[], None]) -> None:
        self.workers.stop()
        cancel()

    def in_thread(self, executor: Any, submit: Callable[[Any], Any], job: Any) -> Any:
        """Otherwise each `run:` job would start Snakemake again."""
        usual, executor.use_threads = (
            executor.use_threads,
            executor.use_threads or self.is_ours(job),
        )
        try:
            return submit(job)
        finally:
            executor.use_threads = usual

    def tell_plainly(self, run: Callable[..., None], *arguments: Any) -> None:
        """A mistake in a user's agent is not at a line of a rule file."""
        try:
            run(*arguments)
        except RuleException as error:
            if mistake := _mistake(error):
                raise ApiError(str(mistake)) from None  # the one that is shown without a trace
            raise


class _WindowedScheduler(JobScheduler):
    """Keeps scheduling linear in the number of jobs.

    After every job Snakemake weighs all jobs that are ready and lists all that remain, which for
    20,000 short jobs takes hours. No public option avoids the listing, so we narrow both views.
    """

    window: int
    next_look = 0.0

    @property
    def open_jobs(self) -> list[Any]:
        return list(islice(self.workflow.dag.ready_jobs, self.window))

    @property
    def remaining_jobs(self) -> list[Any]:
        # While jobs are ready, only the heuristics for temporary files read this, and we have none.
        return self.open_jobs or super().remaining_jobs

    def _schedule_reevalutation(self, delay: int) -> None:  # Snakemake's spelling
        # Each round sets a timer for another, so the timers would pile up, one for each job done.
        if (now := time.monotonic()) >= self.next_look:
            self.next_look = now + delay
            super()._schedule_reevalutation(delay)


def force(workflow: Any, path: str) -> None:
    """Run the job that makes `path`, whether or not the file exists."""
    workflow.dag.forcefiles.add(path)


def precondition(path: str) -> str:
    """An input that a job waits for, and whose later absence is no reason to run it again."""
    return flag(path, "precondition")


def forget_preconditions() -> None:
    recorded = inspect.unwrap(PersistenceBase._input)
    PersistenceBase._input = wraps(recorded)(
        lambda self, job: [f for f in recorded(self, job) if not is_flagged(f, "precondition")]
    )


def on_workstation(workflow: Any) -> bool:
    """Whether the jobs share this machine, and no cluster places them. Known after parsing."""
    return bool(workflow.local_exec and not workflow.remote_exec)


def was_terminated(workflow: Any) -> bool:
    """On SIGTERM, Snakemake only notes that it should start no more jobs."""
    return bool(workflow.scheduler._user_kill)


def share_overrides(workflow: Any, rule: str, follower: str) -> None:
    """Let `--set-resources` and `--set-threads` for `rule` reach a rule not yet defined."""
    settings = workflow.resource_settings
    for overrides in (settings._parsed_overwrite_resources, settings._parsed_overwrite_threads):
        if rule in overrides:
            overrides.setdefault(follower, overrides[rule])


def resubmit_slurm_jobs(has_advanced: Callable[[str], bool]) -> None:
    """Submit a job again, at no cost in `--retries`, if it lost its node or its output advanced.

    The plugin itself waits for ever on the states `PREEMPTED` and `CANCELLED by USER`.
    """
    states: dict[str, str] = {}
    query = inspect.unwrap(slurm.query_job_status)

    @wraps(query)
    async def query_ends(*arguments: Any) -> Any:
        found, seconds = await query(*arguments)
        for job, state in (found or {}).items():
            states[job] = state.partition(" ")[0]
            found[job] = "CANCELLED" if states[job] == "PREEMPTED" else states[job]
        return found, seconds

    def report_error(self: Any, submitted: Any, *arguments: Any, **keywords: Any) -> None:
        advanced = any(map(has_advanced, submitted.job.output))
        if advanced or states.get(submitted.external_jobid) in ("PREEMPTED", "NODE_FAIL"):
            self.logger.info(f"SLURM job {submitted.external_jobid} stopped, and is continued.")
            submitted.job.attempt = 0
            self.workflow.scheduler.error_callback(submitted.job)
        else:
            super(slurm.Executor, self).report_job_error(submitted, *arguments, **keywords)

    slurm.query_job_status = query_ends
    slurm.Executor.report_job_error = report_error
