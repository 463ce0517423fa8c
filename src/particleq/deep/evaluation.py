"""Scores a policy on whole episodes, either at once or beside training."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from particleq.deep import global_rngs
from particleq.deep.device_function import DeviceFunction, DeviceFuture
from particleq.deep.envs.evaluation_env import EvaluationEnv
from particleq.deep.envs.training_env import NO_ACTION
from particleq.deep.envs.vector_env import VectorEnv
from particleq.deep.envs.worker_pool import WorkerError, WorkerPool
from particleq.deep.learners.learner import Learner
from particleq.deep.learners.models import Model
from particleq.deep.settings import Run

MAX_PENDING = {"cuda": 12, "cpu": 2}
"""Evaluations under way at once. Each holds a copy of the weights."""

Actions = NDArray[np.int64]
Condition = Callable[[], bool]


class Rollout:
    """The episodes of one evaluation, as a coroutine that never blocks.

    Args:
        envs: Of the class `EvaluationEnv`.
        predict: Starts to score the given rows of a batch of observations.
        select_actions: Turns those scores into actions.
        epsilon: The probability of a random action.
        seed: With the policy, it determines `scores`.
    """

    def __init__(
        self,
        envs: VectorEnv,
        predict: Callable[[NDArray[Any], NDArray[np.int64]], DeviceFuture],
        select_actions: Callable[[Tensor, np.random.Generator], Actions],
        epsilon: float,
        seed: list[int],
    ) -> None:
        self.step_count, self.is_finished = 0, False
        self._scores: list[list[float]] = [[] for _ in range(envs.size)]
        self._conditions = self._play(envs, predict, select_actions, epsilon, seed)
        self.can_advance: Condition = lambda: True

    @property
    def scores(self) -> list[float]:
        """The raw score of each finished episode."""
        return [score for scores in self._scores for score in scores]

    def advance(self) -> None:
        """Run up to the next wait. It blocks unless `can_advance()`."""
        self.can_advance = next(self._conditions, lambda: False)

    def close(self) -> None:
        self._conditions.close()

    def _play(
        self, envs: VectorEnv, predict: Any, select_actions: Any, epsilon: float, seed: list[int]
    ) -> Generator[Condition]:
        rng = np.random.default_rng(seed)
        envs.send_seeds(rng.integers(2**63, size=envs.size).tolist())
        yield envs.has_results
        envs.receive_observations()
        while ready_count := int(envs.is_ready.sum()):
            self.step_count += ready_count
            actions = np.where(
                envs.is_ready, rng.integers(envs.action_count, size=envs.size), NO_ACTION
            )
            greedy = (envs.is_ready & (rng.random(envs.size) >= epsilon)).nonzero()[0]
            if len(greedy):
                future = predict(envs.observations, greedy)
                yield future.is_ready
                actions[greedy] = select_actions(future.get_result(), rng)
            envs.send_actions(actions)
            yield envs.has_results
            for index, episode in envs.receive_transitions().episodes.items():
                self._scores[index].append(episode.score)
        self.is_finished = True


def evaluate_policy(
    run: Run,
    select_actions: Callable[[NDArray[Any], np.random.Generator], Actions],
    seed: list[int],
    pool: WorkerPool | None = None,
) -> list[float]:
    """Play one evaluation of `run`, and return the raw score of each episode.

    Args:
        run: Names the environment and the evaluation's settings.
        select_actions: Maps a batch of observations to actions.
        seed: Of the environments and of all random choices.
        pool: The workers of the environments. By default they live in this process.
    """
    rollout = Rollout(
        VectorEnv(EvaluationEnv, run, run.settings.eval_environments, pool or WorkerPool()),
        lambda observations, rows: DeviceFuture(torch.from_numpy(observations[rows])),
        lambda observations, rng: select_actions(observations.numpy(), rng),
        run.settings.eval_epsilon,
        seed,
    )
    while not rollout.is_finished:
        rollout.advance()
    return rollout.scores


def _compute_scores(model: Model, transform: Any, observations: Tensor) -> Tensor:
    return transform(model(observations)) if transform else model(observations)


class Snapshot:
    """A copy of the weights with environments of its own. Later evaluations reuse both."""

    step: int
    rollout: Rollout

    def __init__(self, run: Run, learner: Learner, pool: WorkerPool) -> None:
        self.model, device = learner.create_frozen_model(), learner.device
        self.envs = VectorEnv(EvaluationEnv, run, run.settings.eval_environments, pool, 2)
        stream = torch.cuda.Stream(device, priority=-1) if device.type == "cuda" else None
        function = partial(_compute_scores, self.model, learner.eval_transform)
        self.predictor = DeviceFunction(function, device, stream)
        self.rng_state: tuple[Any, ...] = ()

    @contextmanager
    def use_own_rngs(self) -> Iterator[None]:
        """Keep what a user's code draws from the global generators independent of timing."""
        with global_rngs.borrowed():
            global_rngs.set_state(self.rng_state)
            yield
            self.rng_state = global_rngs.get_state()


class Evaluator:
    """Runs the evaluations of a run, in the gaps that training leaves. Scores depend on no timing.

    Attributes:
        pending: The evaluations that have been started and not collected, oldest first.
        is_concurrent: Whether there are workers. Without them, nothing is gained by overlapping.
    """

    def __init__(self, run: Run, learner: Learner, pool: WorkerPool) -> None:
        self.run, self.learner, self.pool, self.is_concurrent = run, learner, pool, pool.size > 0
        self.max_pending = MAX_PENDING[learner.device.type] if self.is_concurrent else 1
        self.pending: deque[Snapshot] = deque()
        self._unused: list[Snapshot] = []
        self._runs_user_code = bool(run.own_agent) or not self.is_concurrent

    def start(self, step: int, weights: Mapping[str, Tensor]) -> None:
        """Begin the evaluation at `step`, on a copy of the network's state `weights`."""
        run, learner, epoch = self.run, self.learner, step // self.run.settings.epoch_steps
        snapshot = self._unused.pop() if self._unused else Snapshot(run, learner, self.pool)
        snapshot.model.network.load_state_dict(weights)
        if stream := snapshot.predictor.stream:
            stream.wait_stream(torch.cuda.current_stream())
        with global_rngs.borrowed():
            global_rngs.reseed(run.seed, step, epoch)
            snapshot.step, snapshot.rng_state = step, global_rngs.get_state()
        # Seeded apart from training, so that an interrupted evaluation can start over.
        policy = snapshot.predictor.submit, learner.act_offline, run.settings.eval_epsilon
        snapshot.rollout = Rollout(snapshot.envs, *policy, [run.seed, epoch + 1])
        self.pending.append(snapshot)

    def poll(self, deadline: float = 0.0) -> bool:
        """Advance each evaluation that can, once or until the `time.monotonic` of `deadline`.

        Returns:
            Whether any is unfinished and can go on.
        """
        if not (running := [s for s in self.pending if not s.rollout.is_finished]):
            return False
        try:
            self.pool.poll()
        except WorkerError:  # the runner raises it, once the learner is between two rounds
            return False
        for snapshot in running:
            if (rollout := snapshot.rollout).can_advance():
                with snapshot.use_own_rngs() if self._runs_user_code else nullcontext():
                    rollout.advance()
                    while time.monotonic() < deadline and rollout.can_advance():
                        rollout.advance()
        return True

    def wait(self, seconds: float) -> None:
        """Work on the evaluations alone, for `seconds` or until the oldest has finished."""
        deadline = time.monotonic() + seconds
        while not self.pending[0].rollout.is_finished:
            self.poll(0.0 if self.is_concurrent else deadline)
            if time.monotonic() >= deadline:
                return
            running = [s for s in self.pending if not s.rollout.is_finished]
            is_blocked = all(not s.envs.has_results() for s in running)
            self.pool.poll(seconds if running and is_blocked else 0)

    def pop_finished(self) -> Iterator[Snapshot]:
        """Yield the finished evaluations in order. Each is valid until the next `start`."""
        while self.pending and self.pending[0].rollout.is_finished:
            self._unused.append(self.pending.popleft())
            yield self._unused[-1]

    def state_dict(self) -> list[dict[str, Any]]:
        """Return the weights of the pending evaluations, which start over when they are loaded."""
        return [{"step": s.step, "weights": s.model.network.state_dict()} for s in self.pending]

    def close(self) -> None:
        for snapshot in self.pending:
            snapshot.rollout.close()
