"""The whole 20-head loop on Breakout on a CPU: one environment on one core, and many on two.

    python benchmarks/deep_loop.py [AGENT.safetensors]

It times the first 2,000 steps. Given a saved agent from step 250,000 or later, it also times the
loop with that agent's trunk. The two loops take turns, and times are wall-clock seconds, so both
cores must be idle.
"""

import sys
import time

from particleq.deep.envs.worker_pool import WorkerPool
from particleq.deep.settings import Run

TURN_STEPS = 200
NUM_ENVS = 128


def create_learner(num_envs: int, pool: WorkerPool, agent_file: str):
    import torch  # the worker needs none
    from safetensors.torch import load_file

    from particleq.deep.learners.learner import build_learner

    torch.set_num_threads(1)
    settings = {"replay_capacity": 10_000, "warmup_steps": 5_000, "num_envs": num_envs}
    learner = build_learner(Run.of("breakout", "p_dqn_w_m", **settings), torch.device("cpu"), pool)
    if agent_file:
        weights = load_file(agent_file)
        for name, _ in learner.network.trunk.named_parameters("trunk"):
            learner.model.optimizer.masters[name].copy_(weights[name])
            for model in (learner.model, learner.target_model):
                model.network.get_parameter(name).data.copy_(weights[name])
    learner.train(TURN_STEPS)  # compiles
    return learner


def measure_speeds(step_count: int, agent_file: str) -> list[float]:
    """Return the steps per second on one core and on two."""
    from particleq.deep.learners.cpu.threads import set_thread_count

    with WorkerPool(1) as pool:
        learners = [create_learner(1, WorkerPool(), agent_file)]
        learners.append(create_learner(NUM_ENVS, pool, agent_file))
        seconds = [0.0, 0.0]
        for _ in range(step_count // TURN_STEPS):
            for index, learner in enumerate(learners):
                set_thread_count(index + 1)
                started = time.perf_counter()
                learner.train(learner.step + TURN_STEPS)
                seconds[index] += time.perf_counter() - started
    return [step_count / own for own in seconds]


def main(agent_file: str = "") -> None:
    cases = [("First 2,000 steps", 2_000, "")]
    cases += [("Trained trunk", 1_000, agent_file)] * bool(agent_file)
    for label, step_count, file in cases:
        one, many = measure_speeds(step_count, file)
        print(
            f"{label}: {one:.0f} steps/s with one environment on one core, {many:.0f} with "
            f"{NUM_ENVS} on two, {many / one:.2f} times as fast"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
