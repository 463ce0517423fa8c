import numpy as np
import pandas as pd
import pytest
from scipy import stats

import particleq
from particleq import UserError
from particleq.analysis import regret
from particleq.analysis.aggregate import (
    in_every_domain,
    interquartile_mean,
    probability_of_improvement,
)
from particleq.analysis.intervals import mean_interval
from particleq.analysis.measures import measure_curves
from particleq.analysis.references import reference_table
from particleq.analysis.significance import Summary, against_baseline, holm, welch

STATISTICS = [
    lambda runs: mean_interval(runs, ["algorithm", "domain"], "score"),
    lambda runs: interquartile_mean(runs, "score"),
    lambda runs: probability_of_improvement(runs, "score"),
    lambda runs: against_baseline(runs, "a", "score"),
]


def grid(**levels):
    table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    return table.assign(score=np.random.default_rng(0).normal(size=len(table)))


@pytest.fixture
def runs():
    return grid(algorithm=list("abc"), domain=["x", "y"], seed=range(6))


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.merge(grid(epoch=[1, 2])["epoch"], "cross"), "2 rows, which differ in epoch"),
        (lambda t: pd.concat([t, t.tail(1)]), "c, .*seed 5 has 2 rows"),
        (lambda t: t.rename(columns={"seed": "epoch"}), "differ in epoch"),
        (lambda t: t.assign(protocol=t["seed"] // 3), "differ in protocol"),
        (lambda t: t.assign(score=t["score"].mask(t.index == 7)), "seed 1 has the score nan"),
        (lambda t: t.assign(score=t["score"].mask(t.index == 7, np.inf)), "the score inf"),
        (lambda t: t.drop(columns="score"), "unknown column 'score'"),
    ],
)
def test_rows_that_are_not_runs_are_refused(runs, statistic, spoil, message):
    with pytest.raises(UserError, match=message):
        statistic(spoil(runs))


@pytest.mark.parametrize("statistic", [interquartile_mean, probability_of_improvement])
def test_no_agent_shifts_the_result_of_another(runs, statistic):
    whole = statistic(runs, "score")
    without = statistic(runs.query("algorithm != 'a'").sample(frac=1, random_state=0), "score")
    assert len(whole.merge(without)) == len(without) == 2
    lost = (runs["algorithm"] == "c") & (runs["domain"] == "y")
    for spoilt in (runs[~lost], runs[:-1], runs.assign(score=runs["score"].mask(lost))):
        with pytest.raises(UserError, match=r"algorithm c.* y"):
            statistic(spoilt, "score")
    assert len(whole.merge(statistic(in_every_domain(runs[~lost]), "score"))) == 2


def test_a_domain_without_a_scale_is_left_out_for_all(runs):
    unscaled = runs.assign(score=runs["score"].mask(runs["domain"] == "y"))
    expected = interquartile_mean(runs.query("domain == 'x'"), "score")
    pd.testing.assert_frame_equal(interquartile_mean(unscaled, "score"), expected)
    assert interquartile_mean(runs[:0], "score").empty


def test_a_group_without_a_value_of_its_key_is_kept(runs):
    runs["particles"] = runs["algorithm"].map({"a": 5, "b": 10})
    summary = mean_interval(runs, ["algorithm", "domain", "particles"], "score")
    assert list(summary["runs"]) == [6] * 6


def test_against_a_baseline_matches_scipy(runs):
    runs = runs[:-2]
    table = against_baseline(runs, "A", "score")
    ours, theirs = (runs.query(f"algorithm == '{a}' and domain == 'y'")["score"] for a in "ca")
    expected, row = stats.ttest_ind(ours, theirs, equal_var=False), table.iloc[-1]
    assert [row.p, row.low, row.high] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )
    assert row.probability_of_improvement == np.greater.outer([*ours], [*theirs]).mean()
    assert table["p_holm"].min() == pytest.approx(min(1, 4 * table["p"].min()))


def test_welch_by_hand_and_at_its_edges():
    assert welch(Summary.of([2, 3, 4]), Summary.of([0, 1, 2]))["effect_size"] == 2 * 0.8
    same, apart, single = (welch(Summary.of(x), Summary.of([1, 1])) for x in ([1, 1], [2, 2], [2]))
    assert (same["p"], same["effect_size"], apart["p"], apart["low"]) == (1, 0, 0, 1)
    assert np.isnan(single["p"])
    assert holm([0.04, np.nan, 0.01]) == pytest.approx([0.04, np.nan, 0.02], nan_ok=True)


@pytest.fixture
def curves():
    names = {"protocol": ["text"], "domain": ["chain", "loop"], "algorithm": ["ql_egreedy"]}
    table = grid(**names, seed=[0, 1], phase=["online"], epoch=range(1, 7))
    return table.assign(total_reward=table["score"], finished_episodes=1)


CELLS = [particleq.experiment(domain, "ql_egreedy") for domain in ("chain", "loop")]
REDUCTIONS = [
    lambda curves: measure_curves(curves, reference_table(CELLS)),
    lambda curves: regret.run_regrets(regret.epoch_regrets(curves, CELLS)),
]


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t[:-1], "seed 1.* has 5 of 6 epochs"),
        (lambda t: pd.concat([t, t]), "has 2 rows"),
        (lambda t: t.assign(total_reward=t["score"].mask(t.index == 2)), "epoch 3 has the total"),
        (lambda t: t.replace("loop", "taxi"), "no row for .*taxi"),
    ],
)
def test_broken_curves_are_refused(curves, reduce, spoil, message):
    with pytest.raises(UserError, match=message):
        reduce(spoil(curves))


def test_measures_do_not_depend_on_the_order_of_rows(curves):
    measure = REDUCTIONS[0]
    assert len(measure(curves).merge(measure(curves.sample(frac=1, random_state=0)))) == 4


def test_a_mean_regret_needs_the_seed_in_every_domain(curves):
    with pytest.raises(UserError, match="seed 1 has 0 runs in loop"):
        REDUCTIONS[1](curves[:-6])
