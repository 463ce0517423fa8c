"""Whether our curves have the authors' shapes, judged by their means in blocks of epochs."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from particleq.analysis.significance import holm
from particleq.experiments.thesis.agreement import CURVE, QUOTED_PRECISION, with_differences
from particleq.experiments.thesis.numbering import AUTHORS_EPOCHS, AUTHORS_PROTOCOL, AUTHORS_RUNS

RESAMPLES = 20_000
BLOCK = [*CURVE, "first_epoch"]
Array = NDArray[np.float64]


def authors_blocks() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("authors_blocks.csv"), comment="#")


def block_means(results: pd.DataFrame) -> pd.DataFrame:
    """Each run's mean `score` in each of the authors' blocks, counted as they counted it."""
    whole = results.groupby(["protocol", *CURVE])["epoch"].transform("max") == AUTHORS_EPOCHS
    results = results[whole & (results["protocol"] == AUTHORS_PROTOCOL)]
    firsts = np.unique(authors_blocks()["first_epoch"])
    counted = results.assign(
        first_epoch=firsts[firsts.searchsorted(results["epoch"], "right") - 1],
        score=results["score"].where(results["finished_episodes"] > 0, 0),
    )
    keys = ["protocol", *BLOCK, "seed"]
    return counted.groupby(keys, sort=False)["score"].mean().reset_index()


def block_differences(runs: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """`with_differences` for each block of `block_means`."""
    scores = runs.groupby(["protocol", *BLOCK], sort=False)["score"]
    ours = scores.agg(runs="count", mean="mean", sd="std").reset_index()
    return with_differences(ours.merge(authors_blocks(), on=BLOCK).merge(spans))


def separation(ours: tuple[Array, Array, int], theirs: tuple[Array, Array, int]) -> Array:
    """The share of a block's variance that lies between the two sets of runs, averaged over blocks.

    Each side is its mean, its sum of squared deviations and its count. Unlike Student's t, the
    share stays finite in a block where every run of one side has the same score.
    """
    (mean, squares, n), (their_mean, their_squares, m) = ours, theirs
    same = np.isclose(mean, their_mean, rtol=QUOTED_PRECISION, atol=1e-9)
    between = np.where(same, 0, (mean - their_mean) ** 2 * n * m / (n + m))
    return (between / np.where(same, 1, between + squares + their_squares)).mean(axis=-1)


def _moments(scores: Array, counts: Array) -> tuple[Array, Array, int]:
    """Of the samples that take the run `scores[seed]` as often as `counts[sample, seed]` says."""
    centre, size = scores.mean(axis=0), int(counts[0].sum())
    offset = counts @ (scores - centre) / size
    return centre + offset, (counts @ (scores - centre) ** 2 - size * offset**2).clip(0), size


def shape_tests(runs: pd.DataFrame, blocks: pd.DataFrame) -> pd.DataFrame:
    """For each whole curve, `p`: how often ten runs of ours lie as far from ours as theirs do.

    Both sides are resampled from our runs, whole, which keeps how the blocks of a run go together.
    """
    seeds, generator = runs["seed"].nunique(), np.random.default_rng(0)
    stand_ins = [
        generator.multinomial(size, np.full(seeds, 1 / seeds), RESAMPLES).astype(float)
        for size in (seeds, AUTHORS_RUNS)
    ]
    by_curve, rows = runs.groupby(CURVE), []
    for curve, quoted in blocks.sort_values("first_epoch", kind="stable").groupby(
        CURVE, sort=False
    ):
        own = by_curve.get_group(curve)
        scores = own.pivot_table("score", "seed", "first_epoch").to_numpy()
        squares = (AUTHORS_RUNS - 1) * quoted["authors_sd"].to_numpy() ** 2
        theirs = quoted["authors_mean"].to_numpy(), squares, AUTHORS_RUNS
        observed = separation(_moments(scores, np.ones((1, seeds))), theirs)
        by_chance = separation(*(_moments(scores, counts) for counts in stand_ins))
        rows.append((*curve, (1 + (by_chance >= observed).sum()) / (1 + RESAMPLES)))
    table = pd.DataFrame(rows, columns=[*CURVE, "p"])
    return table.assign(p_holm=holm(table["p"]))
