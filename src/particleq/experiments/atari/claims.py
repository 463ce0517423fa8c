"""What section 5.2 of the thesis claims, judged as far as the runs allow."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import zscore

from particleq.analysis import claims
from particleq.analysis.atari import RUN_KEYS, Experiment, format_length
from particleq.analysis.atari_published import published_summary
from particleq.analysis.claims import (
    FAILS,
    HOLDS,
    NOT_TESTED,
    UNDECIDED,
    Claim,
    EveryRun,
    Inequality,
    Quantity,
    number,
)
from particleq.variants import variant_name

LAST_EVALUATIONS = 10
MIN_COMPARED_SEEDS = 2
KEY_POINTS, DOOR_POINTS = 100, 400
FINAL, JITTER, BEST = "final score", "jitter", "best game"
MEASURES = (
    f"A run's {FINAL} is the mean of its last {LAST_EVALUATIONS} evaluations, and its {JITTER} "
    "the mean absolute change between evaluations in its second half. Both need a full run: 50M "
    "frames with the thesis's evaluations. Means are compared by Welch's test at 5%, which needs "
    f"{MIN_COMPARED_SEEDS} full runs on each side. A run's {BEST} is the highest score of any "
    'evaluation episode. It can only rise, so a partial run can already refute "scores nothing" '
    f"or reach {DOOR_POINTS}. Reduced runs count for no claim. A verdict says nothing about seeds "
    "other than those that it rests on; the authors had 4."
)
OVERFLOW = (
    "The authors' code multiplies rank counts in 64-bit integers, which overflow over the 18 "
    "actions of Montezuma's Revenge. That reaches the targets of P_DQN_W_W and the evaluation of "
    "both particle agents, so their results in this game may be artefacts. Both protocols here use "
    "floating point. They published no scores for this game."
)
_AGENT_SETTINGS = {"huber_threshold", "output_bias_init", "double_targets", "precision"}
"""The two sides of a comparison may differ in these."""


def _breakout(algorithm: str, measure: str) -> Quantity:
    return Quantity("breakout", algorithm, measure)


def _montezuma(algorithm: str, measure: str) -> Quantity:
    return Quantity("montezuma_revenge", algorithm, measure)


_PARTICLES = ("p_dqn_w_w", "p_dqn_w_m")
BREAKOUT = [
    Claim("5.2.2", f"{name.upper()} {text} Boot_DQN", [test])
    for name in _PARTICLES
    for text, test in {
        "scores above": Inequality(_breakout(name, FINAL), _breakout("boot_dqn", FINAL)),
        "is steadier than": Inequality(_breakout("boot_dqn", JITTER), _breakout(name, JITTER)),
    }.items()
]
MONTEZUMA = [
    Claim("5.2.3", text, [test])
    for text, test in {
        "Boot_DQN scores nothing": EveryRun(_montezuma("boot_dqn", BEST), "≤", 0),
        "P_DQN_W_W scores nothing": EveryRun(_montezuma("p_dqn_w_w", BEST), "≤", 0),
        "P_DQN_W_M scores 400 in every run": EveryRun(
            _montezuma("p_dqn_w_m", BEST), "≥", DOOR_POINTS
        ),
        "P_DQN_W_M shows no stable growth": EveryRun(
            _montezuma("p_dqn_w_m", FINAL), "<", KEY_POINTS
        ),
    }.items()
]


class Verdict(NamedTuple):
    """The outcome of one claim on one variant of each algorithm that it names."""

    verdict: str
    seeds: str
    """The number of runs that the verdict rests on, for each side of a comparison."""
    evidence: str


def get_quantities(claim: Claim) -> list[Quantity]:
    """Return the quantities that a claim names.

    Args:
        claim: An element of `BREAKOUT` or `MONTEZUMA`.

    Returns:
        One quantity, or the two sides of a comparison with the claim's subject first.
    """
    quantities = [side for side in claim.tests[0] if isinstance(side, Quantity)]
    return sorted(quantities, key=lambda quantity: quantity.algorithm == "boot_dqn")


def measure_runs(experiment: Experiment) -> pd.DataFrame:
    """Compute the measures of the claims for each evaluated run with the thesis's settings.

    Args:
        experiment: The runs.

    Returns:
        Those rows of `experiment.runs`, with the columns `FINAL`, `JITTER` and `BEST`. The first
        two are NaN unless the run is full.
    """
    rows = []
    for keys, curve in experiment.curves.groupby(RUN_KEYS):
        late = curve.loc[curve["step"] >= curve["step"].max() / 2, "score"]
        final = curve["score"].tail(LAST_EVALUATIONS).mean()
        rows.append((*keys, final, late.diff().abs().mean(), curve["best"].max()))
    measures = pd.DataFrame(rows, columns=[*RUN_KEYS, FINAL, JITTER, BEST])
    runs = experiment.runs[experiment.runs["thesis_settings"]].merge(measures)
    return runs.assign(**{key: runs[key].where(runs["full_protocol"]) for key in (FINAL, JITTER)})


def _judge_comparison(claim: Claim, sides: dict[Quantity, pd.DataFrame]) -> Verdict:
    samples = {side: runs[side.measure].to_numpy(float) for side, runs in sides.items()}
    counts = [len(values) for values in samples.values()]
    seeds = ", ".join(f"{len(values)} of {side.algorithm}" for side, values in samples.items())
    if min(counts) >= MIN_COMPARED_SEEDS:
        verdict, evidence = claims.judge(claim, samples)  # type: ignore[arg-type]
        return Verdict(verdict, seeds, evidence)
    if not any(counts):
        return Verdict(NOT_TESTED, seeds, "no full run")
    means = (
        f"{number(values.mean()) if len(values) else 'no full run'} for {side.algorithm}"
        for side, values in samples.items()
    )
    return Verdict(NOT_TESTED, seeds, f"{next(iter(sides)).measure}: {', '.join(means)}")


def _judge_every_run(claim: Claim, test: EveryRun, runs: pd.DataFrame) -> Verdict:
    measure = test.quantity.measure
    if runs.empty:
        return Verdict(NOT_TESTED, "0", "no run" if measure == BEST else "no full run")
    values = runs[measure].to_numpy(float)
    # Each run as a sample of its own.
    satisfied = claims.verdict(claim, {test.quantity: values[:, None]}) == HOLDS
    # `BEST` only rises with more training, so a partial run is decided once it exceeds the bound.
    is_lower_bound = test.relation in ("≥", ">")
    decided = runs["full_protocol"].to_numpy(bool) | (satisfied == is_lower_bound)
    if (decided & ~satisfied).any():
        verdict = FAILS
    # Ignoring the runs that have not reached a lower bound yet would select the successful ones.
    elif decided.all() if is_lower_bound else decided.any():
        verdict = HOLDS
    else:
        verdict = UNDECIDED
    details = (
        f"{number(value)} in {format_length(test.quantity.domain, last_step)}"
        + " (still open)" * (not is_decided)
        for value, last_step, is_decided in zip(values, runs["last_step"], decided, strict=True)
    )
    seeds = str(decided.sum()) + f", and {(~decided).sum()} open" * (not decided.all())
    return Verdict(verdict, seeds, f"{measure}: {', '.join(details)}")


def _get_shared_settings(run: pd.Series) -> tuple[str, dict[str, object]]:
    """Return what must be equal on both sides of a comparison of two algorithms."""
    overrides = run["overrides"].items()
    return run["protocol"], {key: value for key, value in overrides if key not in _AGENT_SETTINGS}


def _iterate_run_sets(claim: Claim, runs: pd.DataFrame) -> Iterator[dict[Quantity, pd.DataFrame]]:
    """Yield the runs of each side, for every combination of variants with equal shared settings."""
    quantities, variants = get_quantities(claim), []
    for game, algorithm, measure in quantities:
        usable = runs[(runs["game"] == game) & (runs["algorithm"] == algorithm)]
        variants.append([group for _, group in usable.dropna(subset=measure).groupby("variant")])
    conditions = [_get_shared_settings(group.iloc[0]) for group in itertools.chain(*variants)]
    if not conditions:
        yield dict.fromkeys(quantities, runs.head(0))
    for index, condition in enumerate(conditions):
        if condition not in conditions[:index]:
            matching = (
                [group for group in side if _get_shared_settings(group.iloc[0]) == condition]
                or [runs.head(0)]
                for side in variants
            )
            for combination in itertools.product(*matching):
                yield dict(zip(quantities, combination, strict=True))


def _format_settings(sides: dict[Quantity, pd.DataFrame]) -> str:
    """Name the protocol, `num_envs` and the other overrides of the runs behind one verdict."""
    runs = {side.algorithm: group.iloc[0] for side, group in sides.items() if len(group)}
    if not runs:
        return ""
    first = next(iter(runs.values()))
    protocol, shared = _get_shared_settings(first)
    parts = [protocol, variant_name({"num_envs": first["num_envs"]} | shared).replace(",", ", ")]
    for algorithm, run in runs.items():
        for key, value in run["overrides"].items():
            if key in _AGENT_SETTINGS:
                parts.append(f"{variant_name({key: value})} in {algorithm}")
    return ", ".join(parts)


def judge(experiment: Experiment, listed: list[Claim]) -> pd.DataFrame:
    """Judge claims on the runs that have the thesis's settings, by the rules of `MEASURES`.

    Variants are never pooled, and a comparison takes only runs that agree in their protocol,
    `num_envs`, episode limit and evaluation.

    Args:
        experiment: The runs, finished or not.
        listed: Elements of `BREAKOUT` and `MONTEZUMA`.

    Returns:
        A row for each claim and combination of variants, and at least one for each claim: its
        `claim` text, `verdict`, number of `seeds`, `evidence`, and the runs' `settings`.
    """
    runs, rows = measure_runs(experiment), []
    for claim in listed:
        (test,) = claim.tests
        for sides in _iterate_run_sets(claim, runs):
            if isinstance(test, EveryRun):
                verdict = _judge_every_run(claim, test, sides[test.quantity])
            else:
                verdict = _judge_comparison(claim, sides)
            rows.append((claim.text, *verdict, _format_settings(sides)))
    return pd.DataFrame(rows, columns=["claim", *Verdict._fields, "settings"])


def authors_claims() -> pd.DataFrame:
    """The Breakout claims, judged on the authors' own runs."""
    samples: dict[tuple[str, str, str], np.ndarray] = {}
    for row in published_summary().to_dict("records"):
        # Welch's test sees only a sample's size, mean and deviation, which are what we quote.
        standard = zscore(np.arange(row["runs"]), ddof=1)
        for measure, column in {FINAL: "final", JITTER: "jitter"}.items():
            values = row[f"{column}_mean"] + row[f"{column}_sd"] * standard
            samples[_breakout(row["algorithm"], measure)] = values
    rows = [(claim.text, *claims.judge(claim, samples)) for claim in BREAKOUT]
    return pd.DataFrame(rows, columns=["claim", "verdict", "evidence"])
