"""How a claim is put as inequalities between runs, and how those get a verdict."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from particleq.analysis.runs import check_runs
from particleq.analysis.significance import Summary, welch

ALPHA = 0.05
VERDICTS = HOLDS, FAILS, UNDECIDED, NOT_TESTED = "holds", "fails", "undecided", "not tested"
_RELATIONS = {"<": operator.lt, "≤": operator.le, "≥": operator.ge, ">": operator.gt}


class Quantity(NamedTuple):
    """A number that each seed gives."""

    domain: str
    algorithm: str
    measure: str


Side = Quantity | float


class Inequality(NamedTuple):
    """A statement about means, which takes a test across seeds."""

    greater: Side
    lesser: Side


class EveryRun(NamedTuple):
    """A statement about each run, which one run can refute."""

    quantity: Quantity
    relation: Literal["<", "≤", "≥", ">"]
    bound: float


class Claim(NamedTuple):
    section: str
    text: str
    tests: Sequence[Inequality | EveryRun]


Samples = Mapping[tuple[str, str, str], np.ndarray]


class Finding(NamedTuple):
    """One test's outcome: numbers, or arrays if the samples have axes before that of the seeds."""

    test: Inequality | EveryRun
    difference: Any
    """Positive in the claim's favour."""
    p: Any
    """Two-sided, by Welch's test."""


def _summary(side: Side, samples: Samples) -> Summary:
    if not isinstance(side, Quantity):
        return Summary(side, 0, 2)
    runs = samples[side]
    count = runs.shape[-1]
    return Summary(runs.mean(axis=-1), runs.std(axis=-1, ddof=int(count > 1)), count)


def _met(test: EveryRun, samples: Samples) -> np.ndarray:
    return _RELATIONS[test.relation](samples[test.quantity], test.bound)


def _finding(test: Inequality | EveryRun, samples: Samples) -> Finding:
    if isinstance(test, EveryRun):
        return Finding(test, np.where(_met(test, samples).all(axis=-1), 1, -1), 0)
    greater, lesser = (Summary(*np.broadcast_arrays(*_summary(side, samples))) for side in test)
    difference = greater.mean - lesser.mean
    untestable = (np.minimum(greater.runs, lesser.runs) < 2) | (np.abs(difference) <= 1e-12)
    return Finding(test, difference, np.where(untestable, 1, welch(greater, lesser)["p"]))


def is_tested(claim: Claim, samples: Samples) -> bool:
    sides = (side for test in claim.tests for side in test)
    return all(side in samples for side in sides if isinstance(side, Quantity))


def verdict(claim: Claim, samples: Samples) -> np.ndarray:
    """A claim holds if every inequality is significant at 5%, which needs no correction.

    It fails if the opposite of one is significant after Bonferroni's correction.
    """
    found = [_finding(test, samples) for test in claim.tests]
    shown = [(each.difference > 0) & (each.p < ALPHA) for each in found]
    refuted = [(each.difference < 0) & (each.p < ALPHA / len(found)) for each in found]
    return np.select([np.all(shown, axis=0), np.any(refuted, axis=0)], [HOLDS, FAILS], UNDECIDED)


def weakest(claim: Claim, samples: Samples) -> Finding:
    """The finding that is least in the claim's favour."""
    return min(
        (_finding(test, samples) for test in claim.tests),
        key=lambda found: (found.difference > 0, -found.p if found.difference > 0 else found.p),
    )


def number(value: float) -> str:
    """Three digits, or all those before the point, and never an exponent."""
    text = f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4) + 0:.3g}"
    return text.replace("-", "−")


def p_words(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def _evidence(found: Finding, samples: Samples) -> str:
    if isinstance(test := found.test, EveryRun):
        met = _met(test, samples)
        words = f"{test.quantity.measure} {test.relation} {test.bound:g}"
        return f"{words} in {met.sum()} of {len(met)} runs"
    named = [side for side in test if isinstance(side, Quantity)]
    across_domains = len({side.domain for side in named}) > 1
    words = " against ".join(
        f"{number(samples[side].mean())} for {side.algorithm}"
        + f" in {side.domain}" * across_domains
        if isinstance(side, Quantity)
        else f"a bound of {side:g}"
        for side in sorted(test, key=lambda side: not isinstance(side, Quantity))
    )
    return f"{named[0].measure}: {words} ({p_words(float(found.p))})"


def judge(claim: Claim, samples: Samples) -> tuple[str, str]:
    """The verdict, and the evidence that is least in the claim's favour."""
    if not is_tested(claim, samples):
        return NOT_TESTED, ""
    return str(verdict(claim, samples)), _evidence(weakest(claim, samples), samples)


def samples_of(values: pd.DataFrame) -> Samples:
    """`values` has the columns domain, algorithm, measure and value: a row a seed."""
    check_runs(values, Quantity._fields, "value")
    values = values.dropna(subset="value")
    numbers, groups = values["value"].to_numpy(float), values.groupby(list(Quantity._fields))
    return {key: numbers[positions] for key, positions in groups.indices.items()}
