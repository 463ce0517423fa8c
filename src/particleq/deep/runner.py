"""The run loop: one process's share of a run's training, evaluations and checkpoints."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from particleq.deep import global_rngs, results
from particleq.deep.checkpoints import Checkpoints, encode
from particleq.deep.cores import open_worker_pools, set_learner_threads
from particleq.deep.devices import describe
from particleq.deep.envs.training_env import Episode
from particleq.deep.envs.worker_pool import WorkerError, WorkerPool
from particleq.deep.evaluation import Evaluator
from particleq.deep.games import is_atari
from particleq.deep.games.tasks import require_seeded
from particleq.deep.learners.learner import Learner, build_learner
from particleq.deep.metrics import Metrics
from particleq.deep.migrations import upgrade_checkpoint
from particleq.deep.progress import LINE_SECONDS, Progress
from particleq.deep.record import Record, write_metrics
from particleq.deep.saved_agent import save_agent
from particleq.deep.settings import Run, code_digest
from particleq.deep.stopping import Stop, stop_requests
from particleq.errors import UserError

STRIDE = 100
"""Training steps between checks of the clock, the workers and the signals."""
WAIT_SECONDS = 0.1
"""The same, while only evaluations run."""


@contextmanager
def open_runner(
    run: Run,
    directory: Path,
    device: torch.device,
    precision: str | None,
    threads: int,
    *,
    progress: bool,
) -> Iterator[Runner]:
    """Check that `run` can train here, start its workers, and load its last checkpoint.

    Args:
        run: The run to train.
        directory: Holds its files.
        device: Of the network and the replay.
        precision: The one that the run began with, or None for a new run.
        threads: The number of cores to use.
        progress: Whether to print the progress.
    """
    if not is_atari(run.game):
        require_seeded(run.game, run.settings)
    with open_worker_pools(run, threads) as pools:
        torch.set_num_threads(1)
        resolved = run.changed(precision=precision or run.settings.precision)
        learner = build_learner(resolved, device, pools[0])
        set_learner_threads(run, learner, threads)
        yield Runner(run, directory, learner, pools, threads, progress=progress)


class Runner:
    """Alternates between training, evaluating and saving. `open_runner` makes one."""

    def __init__(
        self,
        run: Run,
        directory: Path,
        learner: Learner,
        pools: tuple[WorkerPool, WorkerPool],
        threads: int,
        *,
        progress: bool,
    ) -> None:
        self.run, self.directory, self.learner, self.pools = run, directory, learner, pools
        self.record, self.evaluator = Record(), Evaluator(run, learner, pools[1])
        self.checkpoints = Checkpoints(directory / "checkpoints", learner.frames, threads)
        snapshot_bytes = self.evaluator.max_pending * learner.count_weight_bytes()
        self.checkpoints.require_space(len(encode(learner.state_dict())) + snapshot_bytes)
        results.claim(directory, run, learner.precision)
        self.interrupted_stride: list[Any] | None = None
        """The last step of a stride that a worker's death cut short, and the global generators."""
        if saved := self.checkpoints.load():
            saved = upgrade_checkpoint(saved, learner)
            learner.load_state_dict(saved["learner"])
            self.record, self.interrupted_stride = Record(**saved["record"]), saved["stride"]
            for evaluation in saved["evaluations"]:
                self.evaluator.start(evaluation["step"], evaluation["weights"])
            if progress:
                print(f"Resuming at step {learner.step}.", file=sys.stderr, flush=True)
        self.record.note_machine(describe(learner.device), code_digest(run))
        self.progress = Progress(run, directory, learner.step, show=progress)
        self.metrics = Metrics(run, directory / results.TENSORBOARD, self.record, learner)
        self.saved_at = self.logged_at = time.monotonic()
        self.saved_position = self._get_position()

    def _get_position(self) -> tuple[int, int]:
        """Return what a checkpoint keeps of the progress: the step, and finished evaluations."""
        return self.learner.step, len(self.record.evaluations)

    def complete(self, checkpoint_seconds: float) -> bool:
        """Train to the end and return True, or save and return False when told to stop.

        Raises:
            UserError: If a loss is not finite, or, after saving, if a worker has died.
        """
        with ExitStack() as stack:
            stack.enter_context(global_rngs.borrowed())
            for close in (self.metrics.close, self.progress.write, self.evaluator.close):
                stack.callback(close)
            stop = stack.enter_context(stop_requests())
            try:
                return self._run_until_stopped(stop, checkpoint_seconds)
            except FloatingPointError as error:
                self._log()
                raise UserError(
                    f"Training diverged by step {self.learner.step}: {error}. The last checkpoint "
                    "is untouched. Try a lower learning_rate, and check the game's rewards."
                ) from None

    def _run_until_stopped(self, stop: Stop, checkpoint_seconds: float) -> bool:
        try:
            while self._advance():
                self._collect_evaluations()
                self._show()
                for pool in self.pools:
                    pool.poll()
                if stop.due:
                    self._save(stop)
                    return False
                is_due = time.monotonic() - self.saved_at >= checkpoint_seconds
                if is_due and self._get_position() != self.saved_position:
                    self._save(stop)
                elif time.monotonic() - self.logged_at >= LINE_SECONDS:
                    self._log()
        except WorkerError as error:
            self._save(stop)
            step = self.learner.step
            raise WorkerError(f"{error} Saved at step {step}. The same command resumes.") from None
        self._save(stop, finished=True)
        return True

    def _advance(self) -> bool:
        """Do the next piece of work, or return False if there is none."""
        settings, learner, evaluator = self.run.settings, self.learner, self.evaluator
        started_count = len(self.record.evaluations) + len(evaluator.pending)
        epoch, started = learner.step // settings.epoch_steps, time.monotonic()
        is_due = settings.eval_steps and started_count <= epoch
        is_trained = learner.step >= settings.steps or self.record.solved
        if self.interrupted_stride:
            (until, rng_state), self.interrupted_stride = self.interrupted_stride, None
            global_rngs.set_state(rng_state)
            self._train(until)
            return True
        if is_due and len(evaluator.pending) < evaluator.max_pending:
            learner.check_loss()
            evaluator.start(learner.step, learner.network.state_dict())
        elif evaluator.pending and (is_due or is_trained or not evaluator.is_concurrent):
            evaluator.wait(WAIT_SECONDS)
        elif is_trained:
            return False
        else:
            global_rngs.reseed(self.run.seed, learner.step, started_count)
            self._train(min(learner.step + STRIDE, (epoch + 1) * settings.epoch_steps))
            return True
        self._add_seconds("evaluation", started)
        return True

    def _train(self, until: int) -> None:
        started = time.monotonic()
        try:
            self.evaluator.poll()  # the learner may never idle
            episodes = self.learner.train(until, self.evaluator.poll)
        except WorkerError:
            self.interrupted_stride = [until, global_rngs.get_state()]
            self._record_training(self.learner.pop_episodes(), started)
            raise
        self._record_training(episodes, started)

    def _record_training(self, episodes: list[Episode], started: float) -> None:
        self.record.add_episodes(episodes, self.run.settings)
        self.metrics.add(episodes, self._add_seconds("training", started))

    def _collect_evaluations(self) -> None:
        evaluations, started = self.record.evaluations, time.monotonic()
        for snapshot in self.evaluator.pop_finished():
            self.record.add_evaluation(snapshot.step, snapshot.rollout.scores)
            self.metrics.add_evaluation(snapshot.step, score := evaluations[-1][1])
            if all(score >= earlier for _, earlier, *_ in evaluations):
                self._save_agent(results.BEST_AGENT, snapshot.model.network, snapshot.step)
            self._write()
        self._add_seconds("evaluation", started)

    def _show(self) -> None:
        score = self.record.evaluations[-1][1] if self.record.evaluations else None
        pending = self.evaluator.pending
        self.progress.update(
            self.learner.step, score, pending[0].rollout.step_count if pending else None
        )

    def _save(self, stop: Stop, *, finished: bool = False) -> None:
        started, learner = time.monotonic(), self.learner
        learner.check_loss()
        state = {"learner": learner.state_dict(), "evaluations": self.evaluator.state_dict()}
        self.checkpoints.save(
            state | {"record": vars(self.record), "stride": self.interrupted_stride}
        )
        self._save_agent(results.AGENT, learner.network, learner.step)
        stop.allow_for(self._add_seconds("checkpoints", started))
        self._write(finished=finished)
        self.saved_at, self.saved_position = time.monotonic(), self._get_position()

    def _save_agent(self, name: str, network: torch.nn.Module, step: int) -> None:
        save_agent(self.directory / name, self.run, network, step, self.learner.precision)

    def _write(self, *, finished: bool = False) -> None:
        self._log()
        step, precision = self.learner.step, self.learner.precision
        self.record.write(self.directory, self.run, step, precision, finished=finished)

    def _log(self) -> None:
        write_metrics(self.directory, self.run, self.metrics.rows())
        self.logged_at = time.monotonic()

    def _add_seconds(self, activity: str, started: float) -> float:
        seconds = time.monotonic() - started
        self.record.seconds[activity] += seconds
        return seconds
