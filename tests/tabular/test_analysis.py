import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import particleq
from particleq import UserError
from particleq.analysis import aggregate
from particleq.analysis.claims import Claim, EveryRun, Inequality, Quantity, judge
from particleq.analysis.export import to_latex
from particleq.analysis.intervals import mean_interval
from particleq.analysis.measures import measure_curves
from particleq.analysis.references import reference_table
from particleq.analysis.significance import holm
from particleq.experiments.thesis.agreement import agreement, authors_figures, score_spans
from particleq.pipeline.training import store_run


def store(folder, seed, **settings):
    cell = particleq.experiment("chain", "ql_egreedy", **{"epochs": 3} | settings)
    path = folder / "tabular" / cell.path / f"seed{seed}.parquet"
    store_run(cell, seed, path)
    return path


def test_stored_runs_load_as_they_were_trained(tmp_path):
    store(tmp_path, 0), store(tmp_path, 1)
    results = particleq.load_results(tmp_path)
    trained = particleq.train("chain", "ql_egreedy", 1, epochs=3)
    assert list(results) == ["protocol", "domain", "algorithm", "seed", *trained]
    loaded = results.query("seed == 1")[list(trained)].reset_index(drop=True)
    pd.testing.assert_frame_equal(loaded, trained)


def test_format_1_opens():
    results = particleq.load_results(Path(__file__).with_name("format_1"))
    assert results.iloc[-1].tolist() == ["text", "loop", "pql_v_m", 0, 2, "offline", 400, 400, 1]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-50]),
        lambda path: path.write_bytes(path.read_bytes()[:40] + b"spoilt" + path.read_bytes()[46:]),
        lambda path: path.write_text(""),
        lambda path: pd.DataFrame({"score": [1.0]}).to_parquet(path),
        lambda path: shutil.copy(path.with_name("seed0.parquet"), path),
    ],
)
def test_a_damaged_or_foreign_file_is_named(spoil, tmp_path):
    store(tmp_path, 0)
    spoil(store(tmp_path, 1))
    with pytest.raises(UserError, match=r"seed1\.parquet"):
        particleq.load_results(tmp_path)


def test_mixed_settings_are_named(tmp_path):
    store(tmp_path, 0), store(tmp_path, 1, gamma=0.5)
    with pytest.raises(UserError, match=r"seed0.*seed1.*gamma 0.99 and 0.5"):
        particleq.load_results(tmp_path)


def test_no_results_names_the_command(tmp_path):
    with pytest.raises(UserError, match="snakemake --cores 2 tabular"):
        particleq.load_results(tmp_path / "results")


def test_interval_matches_scipy():
    table = pd.DataFrame({"group": [0, 0, 0, 0, 1], "x": [1.0, 2, 4, 9, 5]})
    several, single = mean_interval(table, ["group"], "x").itertuples()
    expected = stats.ttest_1samp([1, 2, 4, 9], 0).confidence_interval()
    assert (several.low, several.high) == pytest.approx(expected)
    assert single.mean == 5 and np.isnan(single.low)


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_published_agrees_with_the_authors_and_text_does_not():
    assert len(authors_figures()) == 192
    cells = [
        particleq.experiment(domain, algorithm, protocol)
        for protocol in ("published", "text")
        for domain in ("river_swim", "taxi", "knight_quest")
        for algorithm in ("ql_boltzmann", "double_bql_boot", "pql_v_m")
    ]
    results = pd.concat(
        store_run(cell, seed, None).assign(
            protocol=cell.protocol, domain=cell.domain, algorithm=cell.algorithm, seed=seed
        )
        for cell in cells
        for seed in range(10)
    ).reset_index(drop=True)
    measures = measure_curves(results, reference_table(cells))
    agreeing = agreement(measures, score_spans(cells)).groupby("protocol")["agrees"]
    assert agreeing.sum()["published"] == 18
    assert not agreeing.all()["text"]


def test_measures_by_hand():
    names = {"protocol": "p", "domain": "d", "algorithm": "a", "variant": ""}
    curve = {"epoch": range(1, 21), "score": np.arange(20.0), "finished_episodes": [1] * 19 + [0]}
    results = pd.DataFrame(curve).assign(**names, seed=0, phase="online", total_reward=4.0)
    references = pd.DataFrame([names | {"best_total": 10.0, "random_total": 2.0}])
    row = measure_curves(results, references).iloc[0]
    measured = row[["curve", "early", "final", "authors_curve", "jitter", "normalised"]]
    assert list(measured) == pytest.approx([9.5, 2, 14.5, 171 / 20, 1, 0.25])


def test_verdicts():
    high, low, noisy, absent = (Quantity("d", name, "m") for name in "abcd")
    samples = {
        high: np.array([9.0, 10, 11]),
        low: np.array([0.0, 1, 2]),
        noisy: np.array([-9.0, 5, 30]),
    }

    def verdict(*pairs):
        return judge(Claim("", "", [Inequality(*pair) for pair in pairs]), samples)[0]

    assert verdict((high, low), (high, 5.0)) == "holds"
    assert verdict((high, low), (high, noisy)) == "undecided"
    assert verdict((high, noisy), (low, high)) == "fails"
    assert verdict((high, absent)) == "not tested"
    bounds = samples[high].min(), samples[high].mean()
    each = [judge(Claim("", "", [EveryRun(high, "≥", bound)]), samples)[0] for bound in bounds]
    assert each == ["holds", "fails"]


@pytest.fixture
def runs():
    generator = np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame({"normalised": generator.integers(0, 9, 12) + offset + lead}).assign(
            algorithm=name, domain=offset
        )
        for name, lead in (("a", 2), ("b", 0))
        for offset in (0, 100)
    )


def test_interquartile_mean_matches_scipy(runs):
    strata = [
        group.to_numpy()
        for _, group in runs.query("algorithm == 'a'").groupby("domain")["normalised"]
    ]

    def iqm(*samples):
        return stats.trim_mean(np.concatenate(samples), 0.25)

    expected = stats.bootstrap(strata, iqm, method="percentile", n_resamples=2000, rng=1)
    row = aggregate.interquartile_mean(runs).iloc[0]
    assert row["iqm"] == pytest.approx(iqm(*strata))
    assert (row["low"], row["high"]) == pytest.approx(expected.confidence_interval, abs=0.3)


def test_probability_of_improvement_is_mann_and_whitneys(runs):
    by = runs.groupby(["algorithm", "domain"])["normalised"]
    u = [
        stats.mannwhitneyu(by.get_group(("a", d)), by.get_group(("b", d))).statistic
        for d in (0, 100)
    ]
    forward, backward = aggregate.probability_of_improvement(runs).itertuples()
    assert forward.probability == pytest.approx(np.mean(u) / 144) == 1 - backward.probability
    assert forward.low < forward.probability < forward.high


def test_latex_keeps_text_as_text():
    latex = to_latex(pd.DataFrame({"my_name": ["50% & $x_1"], "x": [1 / 3]}))
    assert r"my\_name" in latex and r"50\% \& \$x\_1 & 0.3333" in latex


def test_points_of_a_sweep_differ_only_in_what_is_swept(tmp_path):
    store(tmp_path, 0, epsilon=[0.1]), store(tmp_path, 0, epsilon=[0.2])
    assert set(particleq.load_results(tmp_path)["epsilon"]) == {0.1, 0.2}
    store(tmp_path, 0, epsilon=[0.3], gamma=0.5)
    with pytest.raises(UserError, match="differ in gamma"):
        particleq.load_results(tmp_path)


def test_runs_behind_a_link_are_loaded(tmp_path):
    cell = store(tmp_path / "disk", 0).parent
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "linked").symlink_to(cell)
    assert len(particleq.load_results(tmp_path / "mine")) == 6
