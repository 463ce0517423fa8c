"""The sizes, the shapes, the wording and the pages of the replication report."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import particleq
from particleq.analysis.claims import Claim, Inequality, Quantity, judge, verdict
from particleq.experiments.gallery.page import page_path, shown, write_gallery
from particleq.experiments.replication import shapes, ten_seeds
from particleq.experiments.thesis import pages
from particleq.experiments.thesis.agreement import agreement, authors_figures, score_spans
from particleq.experiments.thesis.claims import CLAIMS
from particleq.experiments.thesis.equivalence import MARGIN, size_verdicts
from particleq.experiments.thesis.report import Findings, replication_report
from particleq.experiments.thesis.wording import verdict_table
from particleq.plots.style import new_figure, save

NAMES = {"protocol": "published", "domain": "chain", "algorithm": "bql_boot"}


def around(mean, sd, runs):
    return mean + sd * stats.zscore(np.arange(runs), ddof=1)


def like_the_authors(shift):
    """Runs with the mean and deviation of each of their curves, but `shift` spans higher."""
    table = authors_figures().assign(protocol="published", variant="", epochs=100, span=1e6)
    runs = [
        around(m + shift * 1e6, sd, 10) for m, sd in table[["authors_mean", "authors_sd"]].values
    ]
    measures = table.assign(authors_curve=runs, seed=[range(10)] * len(table))
    measures = measures.explode(["authors_curve", "seed"]).astype({"authors_curve": float})
    measures = measures.drop(columns="span")
    return agreement(measures, table[["protocol", "domain", "algorithm", "span"]].drop_duplicates())


def test_the_margin_and_its_three_verdicts():
    assert MARGIN == 0.05
    low, high = [-0.04, 0.01, -0.06, 0.04, 0.06, -0.9], [0.04, 0.02, 0.0, 0.2, 0.07, -0.06]
    assert list(size_verdicts(low, high)) == [
        *["equivalent"] * 2,
        *["undecided"] * 2,
        *["different"] * 2,
    ]


def test_a_difference_is_welchs_interval_as_a_share_of_the_span():
    ours = around(340, 6, 25)
    measures = pd.DataFrame({"authors_curve": ours, "seed": range(25)})
    measures = measures.assign(**NAMES, phase="online", variant="", epochs=100)
    row = agreement(measures, pd.DataFrame([NAMES | {"span": 200.0}])).iloc[0]
    theirs = around(row["authors_mean"], row["authors_sd"], 10)
    expected = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert [row["low"], row["high"]] == pytest.approx(np.array(expected) / 200)
    alone = stats.ttest_1samp(theirs, 0).confidence_interval()
    assert row["resolution"] == pytest.approx((alone.high - alone.low) / 2 / 200)


def test_the_span_runs_from_random_play_to_the_best_policy():
    cell = particleq.experiment("chain", "ql_egreedy", "published")
    # Random play goes right or back with equal chance. Back pays 2, and a fifth step right 10.
    random = 100 * 2 / 2 + 96 * 10 / 2**5
    assert score_spans([cell])["span"].item() == pytest.approx(354.573 - random, abs=1e-3)


@pytest.mark.parametrize(("shift", "answer"), [(0, "**Yes.**"), (0.5, "**No.**")])
def test_the_answer_follows_the_curves(shift, answer):
    curves, claims = like_the_authors(shift), verdict_table({"published": {}})
    assert answer in replication_report(Findings(curves, claims, 10, [], []), "")
    trial = replication_report(Findings(curves, claims, 10, ["settings"], []), "")
    assert "**Not tested.**" in trial and answer not in trial


def test_a_failing_claim_is_a_sentence_with_two_numbers_and_its_figure():
    samples = {
        Quantity("chain", "bql_boot", "early offline share"): around(0.63, 0.05, 10),
        Quantity("chain", "bql_weighted", "early offline share"): around(0.99, 0.01, 10),
    }
    drawn = ["published/fig_5_02_chain_scores"]
    found = Findings(like_the_authors(0), verdict_table({"published": samples}), 10, [], drawn)
    assert (
        "- **BQL is good offline from the start** (Chain, "
        "[figure 5.2](published/fig_5_02_chain_scores.png)). In the first 5 epochs, BQL "
        "(bootstrapped) reaches 63% of the best score offline; the claim needs more than 90%."
    ) in replication_report(found, "")


def test_many_sets_of_seeds_are_judged_as_each_alone():
    one, other = Quantity("d", "a", "m"), Quantity("d", "b", "m")
    claim = Claim("", "", [Inequality(one, other), Inequality(one, -0.5)])
    generator = np.random.default_rng(0)
    sets = {
        side: generator.normal(generator.normal(size=(40, 1)), 1, (40, 10)) for side in (one, other)
    }
    each = [judge(claim, {side: runs[i] for side, runs in sets.items()})[0] for i in range(40)]
    assert list(verdict(claim, sets)) == each and len(set(each)) == 3


def test_ten_seeds_reach_a_verdict_as_often_as_the_t_test_has_power():
    claim = CLAIMS[0]
    bound, quantity = claim.tests[0]
    runs = bound - 0.07 + 0.1 * stats.zscore(stats.norm.ppf(np.linspace(0.001, 0.999, 1000)))
    power = stats.nct.sf(stats.t.ppf(0.975, 9), 9, 0.7 * np.sqrt(10))
    assert ten_seeds.of_claims({"p": {quantity: runs}})[0] == pytest.approx(power, abs=0.05)


def test_the_shape_test_sees_a_tilt_that_leaves_the_mean_alone(monkeypatch):
    monkeypatch.setattr(shapes, "RESAMPLES", 500)
    generator, tilt = np.random.default_rng(0), np.linspace(-1.5, 1.5, 13)

    def runs(count, agent):
        scores = generator.normal(size=(count, 1)) + generator.normal(size=(count, 13))
        table = pd.DataFrame(scores).rename_axis("seed").reset_index()
        table = table.melt("seed", var_name="first_epoch", value_name="score")
        return table.assign(domain="d", algorithm=agent, phase="online")

    def p_values(slope):
        ours, theirs = (pd.concat(runs(count, agent) for agent in range(40)) for count in (100, 10))
        theirs["score"] += slope * tilt[theirs["first_epoch"].astype(int)]
        quoted = theirs.groupby(shapes.BLOCK)["score"].agg(authors_mean="mean", authors_sd="std")
        return shapes.shape_tests(ours, quoted.reset_index())["p"]

    assert stats.kstest(p_values(0), "uniform").pvalue > 0.01
    assert (p_values(1) < 0.05).mean() > 0.8


def test_the_quoted_blocks_add_up_to_the_quoted_means():
    blocks = shapes.authors_blocks()
    blocks["part"] = blocks["authors_mean"] * (blocks["last_epoch"] - blocks["first_epoch"] + 1)
    sums = blocks.groupby(["domain", "algorithm", "phase"])["part"].sum().reset_index()
    both = sums.merge(authors_figures())
    assert len(both) == 192
    assert list(both["part"] / 100) == pytest.approx(list(both["authors_mean"]), rel=1e-4)


def test_each_latex_table_is_one_page():
    curves = like_the_authors(0)
    both = pd.concat([curves, curves.assign(protocol="text")])
    scores = both.assign(variant="", measure="normalised", mean=0.5, high=0.62)
    agents = both[["protocol", "algorithm"]].drop_duplicates()
    pairs = agents.merge(agents.rename(columns={"algorithm": "over"})).query("algorithm != over")
    printed = [
        pages.scores_page(scores),
        pages.agreement_page(both),
        pages.improvement_page(pairs.assign(probability=0.5)),
        pages.claims_page(verdict_table({"published": {}, "text": {}})),
    ]
    assert [len(page) for page in printed] == [34, 12, 34, len(CLAIMS)]
    assert printed[0].iloc[1].tolist() == ["BQL, boot.", *["50 ± 12"] * 6]


@pytest.mark.parametrize(("title", "kept"), [("Chain", False), ("Chain (reduced: 3 epochs)", True)])
def test_a_pdf_has_no_title_unless_the_run_is_reduced(title, kept, tmp_path):
    figure = new_figure(3, 4)
    figure.subplots().set_axis_off()
    figure.suptitle(title)
    save(figure, [tmp_path / "a.pdf"])
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert (b"DejaVuSans" in pdf) == (b"/MediaBox [ 0 0 288 216 ]" in pdf) == kept


def test_the_gallery_keeps_the_thesis_order_and_spares_a_readme(tmp_path):
    top = tmp_path.as_posix()
    figure = "fig_5_23_breakout_scores"
    existing = ["studies/particles", "trials/a/b", "deep_explorers/quick/rooms"]
    existing += [f"atari/{scale}/{figure}" for scale in ("early", "quick", "thesis/trained")]
    for stem in existing:
        (tmp_path / stem).parent.mkdir(parents=True)
        (tmp_path / f"{stem}.png").touch()
    order = [
        "domains/fig_5_01_chain_domain",
        "published/fig_5_02_chain_scores",
        f"atari/thesis/{figure}",
        "published/fig_a_01_chain_double_scores",
        "studies/particles",
        f"atari/early/{figure}",
        f"atari/thesis/trained/{figure}",
        "text/fig_5_02_chain_scores",
    ]
    planned = [f"{top}/{stem}.png" for stem in order if stem not in existing]
    write_gallery(shown(top, planned), page_path(top))
    page = (tmp_path / "README.md").read_text()
    assert [line[4:-5] for line in page.splitlines() if line.startswith("![")] == order
    assert "**Figure 5.2.** Online and offline scores in Chain" in page
    assert page_path(top).endswith("README.md")
    (tmp_path / "README.md").write_text("# Mine")
    assert page_path(top).endswith("gallery.md")


def test_the_target_replication_keeps_to_its_own_files(workflow):
    small = {"domains": ["chain"], "algorithms": ["ql_egreedy"], "protocols": ["published"]}
    workflow.build("replication", **small)
    figures = workflow.folder / "figures"
    assert {path.name for path in figures.iterdir()} == {"replication", "build.json"}
    assert not list(workflow.folder.rglob("seed*.parquet"))
    assert (figures / "replication/chain_over_authors.png").exists()
    curves = pd.read_csv(figures / "replication/tables/agreement.csv")
    assert list(curves["runs"]) == [100, 100]
    assert not [file for file in workflow.planned(**small) if "/replication/" in file]
