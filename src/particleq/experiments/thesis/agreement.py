"""How far each of our curves lies from the authors', and whether that is within the margin."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from particleq.analysis.intervals import t_margin
from particleq.analysis.references import reference
from particleq.analysis.runs import check_runs
from particleq.analysis.significance import Summary, holm, welch
from particleq.cell import Cell
from particleq.domains import solvers
from particleq.experiments.thesis.equivalence import size_verdicts
from particleq.experiments.thesis.numbering import AUTHORS_EPOCHS

ALPHA = 0.05
CURVE = ["domain", "algorithm", "phase"]
QUOTED_PRECISION = 5e-6  # the authors' figures have six digits


def authors_figures() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("authors_tabular.csv"), comment="#")


def score_spans(cells: Iterable[Cell]) -> pd.DataFrame:
    """The exact `span` from the score of uniform random play to that of the best policy."""
    domains = set(authors_figures()["domain"])
    known = {c: reference(c) for c in cells if c.domain in domains and not c.variant}
    spans = {
        each: each.best_score
        - solvers.expected_score(each.mdp, solvers.uniform(each.mdp), each.horizon)
        for each in set(known.values())
    }
    rows = [(c.protocol, c.domain, c.algorithm, spans[each]) for c, each in known.items()]
    table = pd.DataFrame(rows, columns=["protocol", "domain", "algorithm", "span"])
    return table.astype({"span": float})


def with_differences(table: pd.DataFrame) -> pd.DataFrame:
    """Adds ours less theirs to rows with `span`, and with `mean`, `sd` and `runs` of both sides.

    `difference` and its 95% interval (`low`, `high`) are shares of the span. `resolution` is half
    the width of that interval if we had endless runs. `effect_size` is Hedges' g.
    """
    ours, theirs = (
        Summary(*(table[whose + key] for key in Summary._fields)) for whose in ("", "authors_")
    )
    same = (ours.mean - theirs.mean).abs() <= QUOTED_PRECISION * theirs.mean.abs()
    test = welch(ours._replace(mean=ours.mean.mask(same, theirs.mean)), theirs)
    shares = {key: test[key] / table["span"] for key in ("difference", "low", "high")}
    return table.assign(
        **shares,
        verdict=size_verdicts(shares["low"], shares["high"]),
        resolution=t_margin(theirs.sd / np.sqrt(theirs.runs), theirs.runs - 1) / table["span"],
        effect_size=test["effect_size"],
        p=test["p"],
    )


def agreement(measures: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """A row for each protocol and each of the authors' curves that we ran with 2 seeds or more.

    `measures` comes from `measure_curves`, and `spans` from `score_spans`. `agrees` says only
    that Welch's test finds no difference after Holm's correction.
    """
    comparable = measures[(measures["variant"] == "") & (measures["epochs"] == AUTHORS_EPOCHS)]
    check_runs(comparable, ["protocol", *CURVE], "authors_curve")
    ours = comparable.groupby(["protocol", *CURVE], sort=False)["authors_curve"]
    table = ours.agg(runs="count", mean="mean", sd="std").reset_index()
    table = table[table["runs"] > 1].merge(authors_figures(), on=CURVE)
    table = with_differences(table.merge(spans[spans["span"] > 0]))
    table["p_holm"] = table.groupby("protocol")["p"].transform(holm)
    return table.assign(agrees=table["p_holm"] > ALPHA)
