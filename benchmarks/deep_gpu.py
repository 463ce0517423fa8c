"""The thesis's protocol on a GPU: the time of an update, and the speed of the whole loop.

    python benchmarks/deep_gpu.py update [ALGORITHM ...]
    python benchmarks/deep_gpu.py loop [SECONDS]

An update's time depends on the fraction of features that are not zero in a minibatch. That is
about 0.4 once the network is trained, and the benchmark fixes it through the trunk's last biases.
"""

import os
import sys
import time
from contextlib import closing

from particleq.deep.cores import open_worker_pools
from particleq.deep.settings import Run, usable

NUM_ENVS = 128
TRAINED_FRACTION = 0.4
THESIS_AGENTS = ("p_dqn_w_w", "p_dqn_w_m", "boot_dqn")


def create_run(algorithm: str, **settings) -> Run:
    settings = {"num_envs": NUM_ENVS, "warmup_steps": 2_000, "replay_capacity": 50_000} | settings
    return Run.of("breakout", algorithm, 0, "published", **usable("breakout", algorithm, settings))


def set_active_fraction(learner, fraction: float) -> None:
    """Keep that fraction of the trunk's last channels on, and the others off."""
    for model in (learner.model, learner.target_model):
        biases = model.network.trunk.layers[-2].bias.data
        biases.fill_(-9)[: round(fraction * len(biases))] = 1


def create_learner(run: Run, pool):
    """Return a learner whose graphs are captured."""
    from particleq.deep.devices import pick_device  # the workers need no torch
    from particleq.deep.learners.learner import build_learner

    learner = build_learner(run, pick_device("cuda"), pool)
    set_active_fraction(learner, TRAINED_FRACTION)
    learner.train(1_000)
    return learner


def time_update(learner, block_count: int = 200) -> float:
    """Return the microseconds of an update, with its share of sampling and of the target pass."""
    learner.check_loss()  # waits for the GPU
    started = time.perf_counter()
    for _ in range(block_count):
        learner.update()
    learner.check_loss()
    return 1e6 * (time.perf_counter() - started) / (block_count * learner.block_size)


def print_update_times(algorithms: list[str]) -> None:
    with open_worker_pools(create_run("dqn", eval_steps=0), os.cpu_count()) as (pool, _):
        for algorithm in algorithms:
            learner = create_learner(create_run(algorithm, learning_rate=1e-9), pool)
            for fraction in (TRAINED_FRACTION, 1.0):
                set_active_fraction(learner, fraction)
                print(f"{algorithm}, {fraction:.0%} active: {time_update(learner):.0f} µs")


def print_loop_speed(seconds: float) -> None:
    """Time training alone, and beside as many evaluations as a run may have."""
    from particleq.deep.evaluation import Evaluator

    run = create_run("p_dqn_w_w", eval_steps=10**12, learning_rate=1e-9)
    with open_worker_pools(run, os.cpu_count()) as (training_pool, evaluation_pool):
        learner = create_learner(run, training_pool)
        with closing(Evaluator(run, learner, evaluation_pool)) as evaluator:
            for pending_count in (0, 4, evaluator.max_pending):
                while len(evaluator.pending) < pending_count:
                    evaluator.start(0, learner.network.state_dict())
                while any(snapshot.rollout.step_count < 100 for snapshot in evaluator.pending):
                    evaluator.wait(0.01)
                rollouts = [snapshot.rollout for snapshot in evaluator.pending]
                first_step, evaluated = learner.step, sum(r.step_count for r in rollouts)
                started = time.perf_counter()
                while (elapsed := time.perf_counter() - started) < seconds:
                    learner.train(learner.step + 100, evaluator.poll)
                evaluated = sum(r.step_count for r in rollouts) - evaluated
                print(
                    f"{pending_count} evaluations: {(learner.step - first_step) / elapsed:,.0f} "
                    f"training and {evaluated / elapsed:,.0f} evaluation steps/s"
                )


if __name__ == "__main__":
    if sys.argv[1] == "update":
        print_update_times(sys.argv[2:] or list(THESIS_AGENTS))
    else:
        print_loop_speed(float(sys.argv[2]) if sys.argv[2:] else 5)
