"""The empirical claims of section 5.1 and appendix A, each in our words and as inequalities."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from particleq.analysis.claims import Claim, Inequality, Quantity, Samples, samples_of
from particleq.analysis.results import RUN
from particleq.experiments.thesis.numbering import AUTHORS_EPOCHS

# What the thesis's words are taken to mean.
SOLVED, VERY_BAD = 0.9, 0.25  # shares of the best policy's score
SHRUNK, SPREAD = 0.05, 0.5  # shares of the particles' first standard deviation
NO_EXPLORING, NEAR_Q = 0.01, 0.1  # a probability, and a relative error

QL, BQL = ["ql_egreedy", "ql_boltzmann"], ["bql_boot", "bql_weighted"]
WEIGHTED, VPI = ["pql_w_w", "pql_w_m"], ["pql_v_w", "pql_v_m"]
PQL = WEIGHTED + VPI
ALL = QL + BQL + PQL
DOMAINS = ["chain", "loop", "taxi", "river_swim", "six_arms", "knight_quest"]

Agents = str | Sequence[str]


class In:
    """Writes the claims about one domain."""

    def __init__(self, domain: str, section: str) -> None:
        self.domain, self.section = domain, section

    def _sides(self, side: Agents | float, measure: str) -> list[Quantity | float]:
        if isinstance(side, float):
            return [side]
        names = [side] if isinstance(side, str) else side
        return [Quantity(self.domain, name, measure) for name in names]

    def above(
        self, greater: Agents | float, lesser: Agents | float, *measures: str
    ) -> list[Inequality]:
        return [
            Inequality(high, low)
            for measure in measures
            for high in self._sides(greater, measure)
            for low in self._sides(lesser, measure)
            if high != low
        ]

    def __call__(
        self, text: str, greater: Agents | float, lesser: Agents | float, *measures: str
    ) -> Claim:
        """The claim that, in each measure, each of `greater` is above each of `lesser`."""
        return Claim(self.section, text, self.above(greater, lesser, *measures))


chain, loop, taxi = In("chain", "5.1.3"), In("loop", "5.1.4"), In("taxi", "5.1.5")
river, arms, knight = (
    In("river_swim", "5.1.6"),
    In("six_arms", "5.1.7"),
    In("knight_quest", "5.1.8"),
)
BOTH_SPREADS = "best action's final spread", "other action's final spread"

# fmt: off
CLAIMS = [
    chain("Boltzmann exploration fails", SOLVED, "ql_boltzmann", "final offline share"),
    chain("PQL_V_M is the best online", "pql_v_m", ALL, "curve online share"),
    chain("PQL_V_M is at the maximum from the start", "pql_v_m", SOLVED, "early online share"),
    chain("BQL starts above PQL with the weighted policy", "bql_boot", WEIGHTED, "early online share"),
    chain("PQL with the weighted policy overtakes BQL", WEIGHTED, "bql_boot", "final online share"),
    chain("BQL with the weighted policy is poor online", SOLVED, "bql_weighted", "curve online share"),
    chain("BQL is good offline from the start", BQL, SOLVED, "early offline share"),
    chain("PQL_W_W's particles shrink for both actions", SHRUNK, "pql_w_w", *BOTH_SPREADS),
    chain("PQL_W_W leaves action b alone after step 20,000", NO_EXPLORING, "pql_w_w", "exploring after a fifth"),
    chain("PQL_V_M shrinks the best action's particles sooner", "pql_w_w", "pql_v_m", "best action's mean spread"),
    chain("PQL_V_M's particles of the other action stay spread", "pql_v_m", SPREAD, BOTH_SPREADS[1]),
    chain("PQL_W_W's exploration goes to 0", NO_EXPLORING, "pql_w_w", "final exploring"),

    loop("ε-greedy and Boltzmann do well", QL, SOLVED, "final offline share"),
    loop("PQL with VPI is the best, online and offline", VPI, QL + BQL + WEIGHTED, "curve online share", "curve offline share"),
    loop("PQL learns slower with the weighted policy than with VPI", VPI, WEIGHTED, "curve online share"),
    loop("BQL starts above PQL with the weighted policy", "bql_boot", WEIGHTED, "early online share"),
    loop("PQL with the weighted policy overtakes BQL", WEIGHTED, "bql_boot", "final online share"),
    loop("PQL_W_W's particles shrink for both actions", SHRUNK, "pql_w_w", *BOTH_SPREADS),
    loop("PQL_V_M's particles of the other action stay spread", "pql_v_m", SPREAD, BOTH_SPREADS[1]),
    loop("PQL_W_W's exploration goes to 0", NO_EXPLORING, "pql_w_w", "final exploring"),

    taxi("BQL does extremely badly", VERY_BAD, BQL, "final online share", "final offline share"),
    taxi("ε-greedy learns to fetch only one passenger (under 2 points)", 2.0, "ql_egreedy", "final offline score"),
    taxi("Boltzmann does better than ε-greedy", "ql_boltzmann", "ql_egreedy", "curve online share"),
    taxi("The four PQL agents are the best", PQL, QL + BQL, "curve online share"),
    taxi("The four PQL agents learn to fetch all passengers", PQL, SOLVED, "final offline share"),
    taxi("PQL learns slower with the weighted policy than with VPI", VPI, WEIGHTED, "curve online share"),

    river("Both Q-learning agents fail", SOLVED, QL, "final offline share"),
    river("The other agents learn the task", BQL + PQL, SOLVED, "final offline share"),
    river("PQL_V_M learns fastest", "pql_v_m", ALL, "curve online share"),
    river("BQL starts above PQL_W_W", "bql_boot", "pql_w_w", "early online share"),
    river("PQL_W_W overtakes BQL", "pql_w_w", "bql_boot", "final online share"),
    Claim(river.section, "PQL_W_W learns faster than in Loop", [Inequality(
        Quantity("river_swim", "pql_w_w", "curve online share"), Quantity("loop", "pql_w_w", "curve online share"))]),
    river("The particles converge to Q*", NEAR_Q, ["pql_w_w", "pql_v_m"], "final error"),
    river("The particles shrink for both agents and actions", SHRUNK, ["pql_w_w", "pql_v_m"], *BOTH_SPREADS),
    river("PQL_W_W's exploration goes to 0", NO_EXPLORING, "pql_w_w", "final exploring"),

    arms("PQL_V_M learns fastest", "pql_v_m", ALL, "curve online share"),
    arms("Both Q-learning agents fail", SOLVED, QL, "final offline share"),
    arms("PQL_V_W does extremely badly", VERY_BAD, "pql_v_w", "final offline share"),
    arms("PQL_W_W learns slower than PQL_V_M", "pql_v_m", "pql_w_w", "curve online share"),
    arms("PQL_W_W does better than BQL", "pql_w_w", BQL, "curve online share"),
    arms("BQL with the weighted policy ends ahead offline", "bql_weighted", ALL, "final offline share"),

    knight("Q-learning is the best offline", QL, BQL + PQL, "curve offline score"),
    knight("Q-learning reaches the thesis's maximum, 0", QL, 0.0, "final offline score"),
    knight("PQL reaches 0 too", PQL, 0.0, "final offline score"),
    knight("PQL learns slower than Q-learning", QL, PQL, "curve online score"),
    knight("BQL stays below 0 online", 0.0, BQL, "final online score"),
    knight("Every agent is optimal offline", ALL, SOLVED, "final offline share"),
    knight("PQL_W_W is the slowest offline", ALL, "pql_w_w", "curve offline score"),

    In("all", "A")("Double PQL is less stable", "double PQL", 0.5, "cells with more jitter"),
]
# fmt: on


def _score_values(measures: pd.DataFrame) -> pd.DataFrame:
    long = measures.melt([*RUN, "phase", "best_score"], ["curve", "early", "final"], "span")
    name = long["span"] + " " + long["phase"]
    share = long.assign(measure=name + " share", value=long["value"] / long["best_score"])
    return pd.concat([long.assign(measure=name + " score"), share])


def _jitter_values(measures: pd.DataFrame) -> pd.DataFrame:
    """For each seed, the share of the 24 PQL cells in which the double agent jitters more."""
    offline = measures[(measures["phase"] == "offline") & measures["domain"].isin(DOMAINS)]
    single = offline[offline["algorithm"].isin(PQL)]
    twins = single.assign(algorithm="double_" + single["algorithm"])
    pairs = offline.merge(twins, on=RUN, suffixes=("", "_single"))
    pairs["value"] = (np.sign(pairs["jitter"] - pairs["jitter_single"]) + 1) / 2
    seeds = pairs.groupby(["protocol", "seed"])["value"].agg(value="mean", cells="count")
    whole = seeds[seeds["cells"] == len(PQL) * len(DOMAINS)].reset_index()
    return whole.assign(domain="all", algorithm="double PQL", measure="cells with more jitter")


def claim_samples(
    measures: pd.DataFrame, trace_values: pd.DataFrame, judged: bool = True
) -> dict[str, Samples]:
    """What the claims test under each protocol, from `measure_curves` and `measure_traces`.

    The claims speak of the thesis's 100 epochs, so runs of another length test none.
    """
    protocols = measures["protocol"].unique()
    measures = measures[
        (measures["variant"] == "") & (measures["epochs"] == AUTHORS_EPOCHS) & judged
    ]
    values = pd.concat([_score_values(measures), _jitter_values(measures)])
    if len(trace_values):
        values = pd.concat([values, trace_values.merge(measures[RUN].drop_duplicates())])
    values = values[[*RUN, "measure", "value"]].astype({"value": float}).sort_values("seed")
    return {name: samples_of(values[values["protocol"] == name]) for name in protocols}
