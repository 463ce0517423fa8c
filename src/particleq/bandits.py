"""Three ways to explore a Bernoulli bandit, and the bound that none can beat."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from particleq.errors import UserError, find_name
from particleq.tabular.compile.decorators import compiled, inlined
from particleq.tabular.loop import Integers
from particleq.tabular.rng import Rng, Vector, argmax, beta, integer, new_rng, uniform

STRATEGIES = ("epsilon_greedy", "ucb", "thompson")
_EPSILON_GREEDY, _UCB, _THOMPSON = range(3)


@inlined
def upper_bound(wins: float, pulls: float, step: int) -> float:
    """The mean plus √(−log P / 2N), Hoeffding's bound that fails with chance P = step⁻⁴."""
    return wins / pulls + math.sqrt(2 * math.log(step) / pulls)


@compiled
def _play(strategy: int, means: Vector, epsilon: float, checks: Integers, rng: Rng) -> Vector:
    wins, pulls, scores = np.zeros((3, len(means)))
    regrets, best, regret, check = np.zeros(len(checks)), max(means), 0.0, 0
    for step in range(1, checks[-1] + 1):
        for arm in range(len(means)):
            if strategy == _THOMPSON:
                scores[arm] = beta(rng, 1 + wins[arm], 1 + pulls[arm] - wins[arm])
            elif pulls[arm] == 0:
                scores[arm] = np.inf
            elif strategy == _UCB:
                scores[arm] = upper_bound(wins[arm], pulls[arm], step)
            else:
                scores[arm] = wins[arm] / pulls[arm]
        explores = strategy == _EPSILON_GREEDY and uniform(rng) < epsilon
        arm = integer(rng, len(means)) if explores else argmax(scores, rng)
        pulls[arm] += 1
        wins[arm] += uniform(rng) < means[arm]
        regret += best - means[arm]
        if step == checks[check]:
            regrets[check] = regret
            check += 1
    return regrets


def _checked(means: Sequence[float]) -> Vector:
    chances = np.array(means, float)
    if chances.ndim != 1 or not chances.size or not ((chances >= 0) & (chances <= 1)).all():
        raise UserError("means must list each arm's chance of paying, from 0 to 1.")
    return chances


def play(
    strategy: str, means: Sequence[float], steps: int, runs: int = 1, epsilon: float = 0.1
) -> pd.DataFrame:
    """The `regret` Σ (v* − q(Aₜ)) of the seeds 0 to `runs` − 1, at logarithmically spaced steps."""
    strategy, chances = find_name(strategy, STRATEGIES, "strategy"), _checked(means)
    if steps < 1 or runs < 1 or not 0 <= epsilon <= 1:
        raise UserError("steps and runs must be at least 1, and epsilon from 0 to 1.")
    checks = np.unique(np.geomspace(1, steps, 100).round().astype(np.int64))
    regrets = [
        _play(STRATEGIES.index(strategy), chances, float(epsilon), checks, new_rng(seed))
        for seed in range(runs)
    ]
    index = pd.MultiIndex.from_product(
        [[strategy], range(runs), checks], names=["strategy", "seed", "step"]
    )
    return pd.DataFrame({"regret": np.concatenate(regrets)}, index).reset_index()


def lai_robbins_constant(means: Sequence[float]) -> float:
    """Σ (v* − q(a)) / KL(a, a*): in the limit, regret is at least this times log t."""
    chances = _checked(means)
    best = chances.max()
    worse = chances[chances < best]
    return float(((best - worse) / (rel_entr(worse, best) + rel_entr(1 - worse, 1 - best))).sum())
