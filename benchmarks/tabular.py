"""Tabular training beside MushroomRL, and how its cost grows.

    python benchmarks/tabular.py [TABLE ...]

`beside_mushroom` needs MushroomRL (docs/speed.md). Times are CPU seconds through `particleq.train`,
after compilation.
"""

import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import particleq
from particleq.config import load_config

SHARED = ["ql_egreedy", "ql_boltzmann", "double_ql_egreedy", "double_ql_boltzmann"]
MUSHROOM_EPOCHS = 10


def seconds(domain, algorithm, **settings):
    particleq.train(domain, algorithm, **settings | {"epochs": 1})
    started = time.process_time()
    particleq.train(domain, algorithm, seed=1, **settings)
    return time.process_time() - started


def mushroom_seconds(domain, algorithm):
    """The same domain, schedules and alternation of learning and greedy play."""
    from mushroom_rl.algorithms.value import DoubleQLearning, QLearning
    from mushroom_rl.core import Core
    from mushroom_rl.environments import FiniteMDP
    from mushroom_rl.policy import Boltzmann, EpsGreedy
    from mushroom_rl.utils.parameters import ExponentialParameter, Parameter

    cell = particleq.experiment(domain, algorithm)
    mdp, settings = cell.mdp, cell.settings
    chances = mdp.transitions.toarray()
    rewards = np.zeros_like(chances)
    rewards[mdp.pair, mdp.next_state] = mdp.reward
    shape = mdp.n_states, mdp.n_actions, mdp.n_states
    env = FiniteMDP(chances.reshape(shape), rewards.reshape(shape), mdp.start, settings.gamma, 1000)
    exploration = ExponentialParameter(settings.exploration().initial, 0.5, size=shape[:1])
    policy = (EpsGreedy if "egreedy" in algorithm else Boltzmann)(exploration)
    learner = DoubleQLearning if "double" in algorithm else QLearning
    agent = learner(env.info, policy, ExponentialParameter(1, 0.2, size=shape[:2]))
    greedy = EpsGreedy(Parameter(0))
    greedy.set_q(agent.Q)
    core, started = Core(agent, env), time.process_time()
    for _ in range(MUSHROOM_EPOCHS):
        agent.policy = policy
        core.learn(n_steps=1000, n_steps_per_fit=1, quiet=True)
        agent.policy = greedy
        core.evaluate(n_steps=1000, quiet=True)
    return time.process_time() - started


def beside_mushroom():
    for domain, algorithm in product(["chain", "six_arms"], SHARED):
        ours = seconds(domain, algorithm) / 200_000
        theirs = mushroom_seconds(domain, algorithm) / (2000 * MUSHROOM_EPOCHS)
        yield {
            "domain": domain,
            "algorithm": algorithm,
            "particleq ns/step": ours * 1e9,
            "MushroomRL ns/step": theirs * 1e9,
            "ratio": theirs / ours,
        }


def one_seed_of_everything():
    config = load_config()
    for domain in config.domains:
        times = [seconds(domain, name, protocol="published") for name in config.algorithms]
        yield {"domain": domain, "seconds for 16 agents": sum(times)}


def growth():
    for protocol, algorithm in product(
        ["text", "published"], ["pql_w_w", "pql_v_w", "bql_weighted"]
    ):
        base, steps, particles = (
            seconds("six_arms", algorithm, protocol=protocol, **change)
            for change in ({}, {"epochs": 1000}, {"particles": 200})
        )
        yield {
            "protocol": protocol,
            "algorithm": algorithm,
            "10 × steps": steps / base,
            "10 × particles": particles / base,
        }


def many_actions():
    """Random dense MDPs of ten states, in which nearly every action can still be the best."""
    generator = np.random.default_rng(0)
    for actions in (4, 40, 400, 1000):
        transitions = generator.dirichlet(np.ones(10), (10, actions))
        mdp = particleq.FiniteMDP.from_arrays(transitions, generator.random((10, actions)))
        cost = seconds(mdp, "pql_w_w", epochs=10, steps_per_epoch=1000) / 10_000
        yield {"actions": actions, "pql_w_w, µs a training step": cost * 1e6}


def own_agent():
    config = {"agent_files": [Path(__file__).parents[1] / "examples/count_bonus.py"]}
    for algorithm in ("ql_egreedy", "count_bonus"):
        cost = seconds("six_arms", algorithm, config=config) / 200_000
        yield {"algorithm": algorithm, "ns/step": cost * 1e9}


if __name__ == "__main__":
    tables = (one_seed_of_everything, growth, many_actions, own_agent, beside_mushroom)
    for rows in [globals()[name] for name in sys.argv[1:]] or tables:
        print(pd.DataFrame(rows()).to_markdown(index=False, floatfmt=".2f"), end="\n\n", flush=True)
