"""The model-based agents beside the UCRL2 and PSRL of statisticalrl-learners.

    pip install --no-deps statisticalrl-learners  # it pins a NumPy that it does not need
    python benchmarks/explorers_library.py

Each run is one episode. The library is charged for its own calls alone. Our agents are also
charged for the environment, and for as many steps of evaluation.
"""

import contextlib
import io
import time

import numpy as np
import pandas as pd
from statisticalrl_learners.MDPs_discrete.PSRL import PSRL
from statisticalrl_learners.MDPs_discrete.UCRL2 import UCRL2

import particleq
from particleq.analysis.intervals import mean_interval
from particleq.analysis.references import reference
from particleq.cell import Cell
from particleq.tabular.explorers.ucrl import DELTA

DOMAINS, STEPS, SEEDS = ("chain", "river_swim"), 100_000, range(5)
LENGTHS = {"epochs": 1, "steps_per_epoch": STEPS}


def theirs(learner: type, experiment: Cell, seed: int) -> tuple[float, float]:
    """Total reward and CPU seconds. The library wants rewards from 0 to 1."""
    mdp, generator = experiment.mdp, np.random.default_rng(seed)
    np.random.seed(seed)  # noqa: NPY002  The library draws from the global generator.
    outcomes = [[mdp.outcomes(s, a) for a in range(mdp.n_actions)] for s in range(mdp.n_states)]
    state, largest = generator.choice(mdp.n_states, p=mdp.start), mdp.reward.max()
    total, world_seconds = 0.0, 0.0
    started = time.process_time()
    agent = learner(mdp.n_states, mdp.n_actions, DELTA)
    agent.reset(state)
    for chance in generator.random(STEPS).tolist():
        action = agent.play(state)
        paused = time.process_time()
        for probability, next_state, reward in outcomes[state][action]:  # noqa: B007
            if (chance := chance - probability) < 0:
                break
        world_seconds += time.process_time() - paused
        agent.update(state, action, reward / largest, next_state)
        state, total = next_state, total + reward
    return total, time.process_time() - started - world_seconds


def ours(experiment: Cell, seed: int) -> tuple[float, float]:
    experiment.start(seed)  # compiles
    started = time.process_time()
    session = experiment.start(seed)
    session.finish()
    spent = time.process_time() - started
    return session.scores()["total_reward"].iloc[0], spent


def compare(domain: str) -> pd.DataFrame:
    names = "ucrl2", "ucrl", "mbie_eb", "rmax", "e3", "psrl"
    cells = {name: particleq.experiment(domain, name, **LENGTHS) for name in names}
    plain = cells["ucrl2"]
    # Like for like: the paper's radii, a long horizon, and no prior knowledge of the values.
    paper = {"reward_confidence": 1, "transition_confidence": 1, "gamma": 0.99}
    cells["ucrl2, the paper's radii"] = particleq.experiment(
        domain, "ucrl2", q_max=100 * plain.mdp.reward.max(), **paper, **LENGTHS
    )
    rows = []
    for seed in SEEDS:
        with contextlib.redirect_stdout(io.StringIO()):  # its notes on value iteration
            rows += [(f"library {a.__name__}", *theirs(a, plain, seed)) for a in (UCRL2, PSRL)]
        rows += [(name, *ours(cell, seed)) for name, cell in cells.items()]

    runs, known = pd.DataFrame(rows, columns=["Agent", "total", "seconds"]), reference(plain)
    runs["regret"] = (known.best_total - runs["total"]) / (known.best_total - known.random_total)
    table = mean_interval(runs, ["Agent"], "regret").set_index("Agent")
    seconds = runs.groupby("Agent")["seconds"].median()
    rivals = ["library PSRL" if "psrl" in name.lower() else "library UCRL2" for name in table.index]
    return pd.DataFrame(
        {
            "Regret": table["mean"],
            "±": table["high"] - table["mean"],
            "CPU ms": 1000 * seconds[table.index],
            "Times as fast": seconds[rivals].to_numpy() / seconds[table.index],
        }
    )


if __name__ == "__main__":
    for name in DOMAINS:
        print(f"\n{name}\n\n{compare(name).to_markdown(floatfmt=('', '.3f', '.3f', '.1f', '.0f'))}")
