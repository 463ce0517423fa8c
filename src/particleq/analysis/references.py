"""What the best policy and uniform random play earn: exact yardsticks for the scores."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from particleq.analysis.runs import check_curves, describe
from particleq.cell import Cell
from particleq.domains import solvers
from particleq.domains.mdp import FiniteMDP
from particleq.errors import UserError
from particleq.tabular.agent import horizon
from particleq.variants import variant_name

CELL = ["protocol", "domain", "algorithm", "variant"]


class Reference:
    """The best policy is the one that is optimal for the discount `gamma`."""

    def __init__(self, mdp: FiniteMDP, gamma: float, horizon: int, steps: int) -> None:
        self.mdp, self.horizon, self.steps = mdp, min(horizon, steps), steps
        self.q = solvers.value_iteration(mdp, gamma)

    @cached_property
    def best_score(self) -> float:
        return solvers.expected_score(self.mdp, solvers.greedy(self.q), self.horizon)

    @cached_property
    def best_total(self) -> float:
        """Expected reward per epoch."""
        policy = solvers.greedy(self.q)
        return solvers.expected_total_reward(self.mdp, policy, self.horizon, self.steps)

    @cached_property
    def random_total(self) -> float:
        policy = solvers.uniform(self.mdp)
        return solvers.expected_total_reward(self.mdp, policy, self.horizon, self.steps)


_KNOWN: dict[tuple[object, ...], Reference] = {}


def reference(experiment: Cell) -> Reference:
    settings = experiment.settings
    lengths = settings.gamma, horizon(settings), settings.steps_per_epoch
    if (key := (experiment.mdp.digest, *lengths)) not in _KNOWN:
        _KNOWN[key] = Reference(experiment.mdp, *lengths)
    return _KNOWN[key]


def reference_table(experiments: Iterable[Cell]) -> pd.DataFrame:
    """`best_score`, `best_total` and `random_total` of each cell."""
    rows = []
    for cell in experiments:
        known = reference(cell)
        names = cell.protocol, cell.domain, cell.algorithm, variant_name(cell.variant)
        rows.append((*names, known.best_score, known.best_total, known.random_total))
    table = pd.DataFrame(rows, columns=[*CELL, "best_score", "best_total", "random_total"])
    return table.drop_duplicates(CELL)


def with_references(
    results: pd.DataFrame, references: pd.DataFrame, values: Sequence[str]
) -> pd.DataFrame:
    """`results`, checked as curves of `values` and in order of time, each beside its yardsticks."""
    results = results.assign(variant=results["variant"].fillna("") if "variant" in results else "")
    check_curves(results, [*CELL, "phase"], values)
    joined = results.merge(references, on=CELL, how="left", validate="m:1")
    if len(unknown := joined[joined["best_total"].isna()]):
        raise UserError(f"The references have no row for {describe(unknown.iloc[0], CELL)}.")
    curve = joined.groupby([*CELL, "seed", "phase"], sort=False).ngroup()
    return joined.iloc[np.lexsort([joined["epoch"], curve])].reset_index(drop=True)
