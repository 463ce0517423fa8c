"""The deep trainer on one CPU thread, side by side with Stable-Baselines3.

    python benchmarks/deep_cpu.py [small] [loop] [logging] [agents] [checkpoint]

Speeds are in CPU seconds, and the two sides of a ratio take turns, so other load matters little.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import torch

from particleq.deep.checkpoints import Checkpoints
from particleq.deep.devices import describe, pick_dtype
from particleq.deep.learners.learner import build_learner
from particleq.deep.metrics import Metrics
from particleq.deep.record import Record
from particleq.deep.registry import ALGORITHMS
from particleq.deep.runner import STRIDE
from particleq.deep.saved_agent import save_agent
from particleq.deep.settings import Run, usable

CPU = torch.device("cpu")
SMALL_REPLAY = {"replay_capacity": 10_000, "warmup_steps": 200}


def side_by_side(rounds: int, *jobs: Callable[[], object]) -> list[float]:
    """The median CPU seconds of each job, after one round to warm up."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, own in zip(jobs, seconds, strict=True):
            started = time.process_time()
            job()
            own.append(time.process_time() - started)
    return [statistics.median(own[1:]) for own in seconds]


def warmed_up(algorithm: str, **settings):
    learner = build_learner(
        Run.of("breakout", algorithm, **usable("breakout", algorithm, SMALL_REPLAY | settings)), CPU
    )
    learner.train(0)
    return learner


def small(steps: int = 500) -> None:
    """DQN on CartPole: two layers of 64 units, Adam, and an update of 64 transitions every step."""
    from stable_baselines3 import DQN

    theirs = DQN(
        "MlpPolicy",
        "CartPole-v1",
        learning_starts=1000,
        learning_rate=5e-4,
        batch_size=64,
        train_freq=1,
        target_update_interval=250,
        exploration_initial_eps=0.05,
        device="cpu",
    ).learn(1000)
    same = {"dense_units": 64, "head_units": 64, "update_every": 1, "final_epsilon": 0.05}
    ours = build_learner(Run.of("CartPole-v1", "dqn", epsilon_steps=1, **same), CPU)
    ours.train(0)
    baseline, seconds = side_by_side(
        9,
        lambda: theirs.learn(steps, reset_num_timesteps=False),
        lambda: ours.train(ours.step + steps),
    )
    print(f"DQN on CartPole, Stable-Baselines3: {steps / baseline:,.0f} steps/s")
    print(f"  particleq: {steps / seconds:,.0f} steps/s, {baseline / seconds:.2f} times as fast")


def logging(rounds: int = 10) -> None:
    """The share of the time that the metrics take, TensorBoard's included."""
    for game, algorithm, more in [
        ("CartPole-v1", "dqn", {}),
        ("breakout", "p_dqn_w_m", SMALL_REPLAY),
    ]:
        run = Run.of(game, algorithm, **more)
        learner, training, measuring = build_learner(run, CPU), 0.0, 0.0
        learner.train(STRIDE)
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Metrics(run, Path(folder), Record(), learner)) as metrics,
        ):
            for _ in range(rounds):
                started = time.process_time()
                episodes = learner.train(learner.step + STRIDE)
                trained = time.process_time()
                metrics.add(episodes, trained - started)
                training += trained - started
                measuring += time.process_time() - trained
        print(f"Metrics of {algorithm} on {game}: {measuring / training:.2%} of the training time")


def loop(steps: int = 200) -> None:
    """DQN on Breakout, emulator included, with Adam and ε = 0.1 on both sides."""
    import ale_py  # noqa: F401, as it registers the games
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    theirs = DQN(
        "CnnPolicy",
        VecFrameStack(make_atari_env("BreakoutNoFrameskip-v4", seed=0), 4),
        buffer_size=SMALL_REPLAY["replay_capacity"],
        learning_starts=SMALL_REPLAY["warmup_steps"],
        learning_rate=1e-4,
        batch_size=32,
        train_freq=4,
        target_update_interval=10_000,
        exploration_initial_eps=0.1,
        exploration_final_eps=0.1,
        device="cpu",
    ).learn(SMALL_REPLAY["warmup_steps"])
    same = {"optimizer": "adam", "learning_rate": 1e-4, "epsilon_steps": 1}
    ours = [warmed_up("dqn", precision=name, **same) for name in ("auto", "float32")]
    baseline, *times = side_by_side(
        5,
        lambda: theirs.learn(steps, reset_num_timesteps=False),
        *(lambda learner=learner: learner.train(learner.step + steps) for learner in ours),
    )
    print(f"Whole loop of DQN, Stable-Baselines3: {steps / baseline:.0f} steps/s")
    for dtype, seconds in zip([pick_dtype("auto", CPU), torch.float32], times, strict=True):
        print(
            f"  particleq, {dtype}: {steps / seconds:.0f} steps/s, "
            f"{baseline / seconds:.2f} times as fast"
        )


def agents(steps: int = 80) -> None:
    """The whole loop of every agent at its full size, with ε at its final value."""
    print("Whole loop on Breakout, in steps/s")
    for algorithm in ALGORITHMS:
        learner = warmed_up(algorithm, epsilon_steps=1)
        (seconds,) = side_by_side(3, lambda own=learner: own.train(own.step + steps))
        print(f"  {algorithm:12} {steps / seconds:6.0f}")


def checkpoint_seconds(learner, new_frames: int) -> float:
    """The wall time to save the state and `new_frames` frames, repeated from those played."""
    frames = learner.frames
    played = frames.data[: frames.count].clone()
    for block in frames.data[:new_frames].split(len(played)):
        block.copy_(played[: len(block)])
    frames.count = new_frames
    with tempfile.TemporaryDirectory() as name:
        folder, started = Path(name), time.perf_counter()
        Checkpoints(folder, frames).save(learner.state_dict())
        save_agent(folder / "agent", Run.of("breakout", "p_dqn_w_w"), learner.network, 0, "float32")
        seconds = time.perf_counter() - started
        size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"Checkpoint with {new_frames:,} new frames: {seconds:.1f} s, {size / 1e9:.2f} GB")
    return seconds


def checkpoint() -> None:
    """The worst case at the thesis's size: every frame of a full replay is new."""
    run = Run.of("breakout", "p_dqn_w_w", warmup_steps=10_000)
    learner = build_learner(run, CPU)
    learner.train(0)
    arrays = [value for value in learner.replay.state_dict().values() if hasattr(value, "nbytes")]
    size = sum(array.nbytes for array in [learner.frames.data, *arrays])
    print(f"Replay of {run.settings.replay_capacity:,} transitions: {size / 1e9:.2f} GB")
    checkpoint_seconds(learner, run.settings.replay_capacity)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(f"{describe(CPU)}, one thread, torch {torch.__version__}")
    benchmarks = {job.__name__: job for job in (small, loop, logging, agents, checkpoint)}
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
