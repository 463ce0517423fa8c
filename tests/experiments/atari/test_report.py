"""The Atari claims, report and figure, on made-up runs whose verdicts are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from particleq.analysis.atari import load_experiment, select_longest_variants, summarise
from particleq.analysis.atari_published import (
    compute_final_score_interval,
    prediction_intervals,
    published_breakout,
)
from particleq.analysis.claims import FAILS, HOLDS, NOT_TESTED, UNDECIDED
from particleq.cli import app
from particleq.errors import UserError
from particleq.experiments.atari import claims
from particleq.experiments.atari.differences import build_differences_table, list_differences
from particleq.experiments.atari.report import against_authors, final_scores, render
from particleq.plots.atari import scores_figure

FLAT, ZIGZAG, SPIKE = np.ones(51), np.arange(51) % 2, 1.0 * (np.arange(51) == 20)
AS_CLAIMED = {
    ("breakout", "boot_dqn"): 300 + 80 * ZIGZAG,
    ("breakout", "p_dqn_w_w"): 400 * FLAT,
    ("breakout", "p_dqn_w_m"): 420 * FLAT,
    ("montezuma_revenge", "boot_dqn"): 0 * FLAT,
    ("montezuma_revenge", "p_dqn_w_w"): 0 * FLAT,
    ("montezuma_revenge", "p_dqn_w_m"): 400 * SPIKE,
}
CONTRARY = {
    ("breakout", "boot_dqn"): 500 * FLAT,
    ("breakout", "p_dqn_w_w"): 300 + 80 * ZIGZAG,
    ("breakout", "p_dqn_w_m"): 300 + 80 * ZIGZAG,
    ("montezuma_revenge", "boot_dqn"): 100 * SPIKE,
    ("montezuma_revenge", "p_dqn_w_w"): 100 * SPIKE,
    ("montezuma_revenge", "p_dqn_w_m"): 100 * FLAT,
}
EARLY = {"steps": 500_000, "epoch_steps": 62_500, "eval_steps": 10_000}


@pytest.fixture
def make_experiment(write_run):
    """Load 4 seeds of each curve in `curves`, cut to `evaluations`."""

    def make(curves, evaluations=51, **settings):
        directories = []
        for (game, algorithm), curve in curves.items():
            for seed in range(4):
                noise = np.random.default_rng(seed).normal(size=51) if game == "breakout" else 0
                scores = (curve + noise)[:evaluations]
                directories.append(write_run(game, algorithm, scores, seed, **settings))
        return load_experiment(directories)

    return make


def get_verdicts(runs):
    return claims.judge(runs, claims.BREAKOUT + claims.MONTEZUMA)["verdict"].tolist()


@pytest.mark.parametrize("num_envs", [1, 128])
@pytest.mark.parametrize(("curves", "verdict"), [(AS_CLAIMED, HOLDS), (CONTRARY, FAILS)])
def test_full_runs_decide_every_claim(make_experiment, curves, verdict, num_envs):
    assert get_verdicts(make_experiment(curves, num_envs=num_envs)) == [verdict] * 8


def test_equal_agents_are_undecided_and_absent_ones_untested(make_experiment):
    equal = {("breakout", name): 300 * FLAT for name in ("boot_dqn", "p_dqn_w_w")}
    assert get_verdicts(make_experiment(equal)) == [UNDECIDED] * 2 + [NOT_TESTED] * 6


@pytest.mark.parametrize(
    "reduced", [{"heads": 10}, {"evaluations": 50}, {"eval_steps": 9}, {"screen": "ale_grey"}]
)
def test_reduced_or_unfinished_runs_test_nothing_and_say_so(make_experiment, reduced):
    runs = make_experiment(dict(list(AS_CLAIMED.items())[:2]), **reduced)
    assert set(get_verdicts(runs)) == {NOT_TESTED}
    assert "not the thesis's result" in render(runs, [], {})
    ours, *_, theirs = scores_figure(runs).axes
    assert "not the thesis's result" in ours.get_title()
    assert "authors'" in theirs.get_title()


def test_report_compares_with_the_warm_up_and_tells_of_edited_code(make_experiment):
    runs = make_experiment({("breakout", "p_dqn_w_w"): 400 * FLAT}, protocol="text")
    assert final_scores(runs)["random"].item() == 2
    assert "edited since 4" in render(runs, [], dict.fromkeys(runs.runs["label"], "now"))
    report = render(runs, [], dict.fromkeys(runs.runs["label"], "then"))
    assert "edited" not in report and "not the thesis's" not in report
    assert "overflow" in report.partition("### Montezuma")[2]


def test_the_authors_claims_are_welchs_test_on_their_figures():
    judged = claims.authors_claims()
    assert judged["verdict"].tolist() == [UNDECIDED, HOLDS, HOLDS, UNDECIDED]
    p = stats.ttest_ind_from_stats(424.42, 32.9, 4, 368.27, 25.45, 4, equal_var=False).pvalue
    assert f"{p:.2g}" in judged["evidence"][2]


def test_the_authors_intervals_come_from_their_deviations():
    row = published_breakout().query("algorithm == 'boot_dqn' and million_frames == 1").iloc[0]
    assert row["high"] == pytest.approx(3.8 + 3.182 * 0.6 / 2, abs=1e-3)
    # Three samples of four with the authors' means and deviations at 2M frames.
    standard = np.array([-1, -1, 1, 1]) * 0.75**0.5
    runs = np.r_[29.3 + 5.2 * standard, 25.5 + 8.5 * standard, 27.0 + 7.0 * standard]
    margin = 2.201 * runs.std(ddof=1) * (13 / 12) ** 0.5
    pooled = prediction_intervals().set_index("frames").loc[2_000_000, ["low", "high"]]
    assert pooled.tolist() == pytest.approx([runs.mean() - margin, runs.mean() + margin], abs=0.01)


def test_unfinished_runs_are_drawn_over_the_authors_and_placed_in_their_interval(
    tmp_path, write_run
):
    curves = {"boot_dqn": [1, 1, 1, 2, 4, 8, 12, 20, 50], "p_dqn_w_m": [1, 1, 1, 2, 3], "dqn": []}
    runs = load_experiment(write_run("breakout", *curve, **EARLY) for curve in curves.items())
    placed = against_authors(runs)[["algorithm", "frames", "inside"]].to_numpy().tolist()
    assert placed == [
        ["boot_dqn", 1_000_000, True],
        ["p_dqn_w_m", 1_000_000, True],
        ["boot_dqn", 2_000_000, False],
    ]
    ours = scores_figure(runs).axes[0]
    assert "protocol published, float32" in ours.get_title() and "unfinished" in ours.get_title()
    assert [1.2, 3.8, 29.3] in [list(line.get_ydata()) for line in ours.lines]

    done = CliRunner().invoke(app, ["draw", str(tmp_path), "--into", str(tmp_path / "out")])
    assert done.exit_code == 0, done.output
    report = (tmp_path / "out/report.md").read_text()
    assert "**2 of 3.**" in report and "ABOVE 12.2 to 42.3" in report
    assert (tmp_path / "out/fig_5_23_breakout_scores.pdf").exists()
    assert pd.read_csv(tmp_path / "out/scores.csv")["commit"].tolist() == ["abc123"] * 14


def test_a_run_without_an_evaluation_is_still_reported(write_run):
    runs = load_experiment([write_run("breakout", "dqn", [])])
    assert "None yet" in render(runs, [], {})
    assert scores_figure(runs).axes[0].texts[0].get_text() == "No evaluation"


def test_runs_with_other_settings_are_variants_and_a_task_counts_in_steps(write_run):
    directories = [
        write_run("CartPole-v1", "dqn", [9, score], seed, protocol="text", gamma=gamma)
        for seed, (gamma, score) in enumerate([(0.9, 10), (0.9, 20), (0.5, 90)])
    ]
    runs = load_experiment([*directories, directories[0]])
    last = summarise(runs.curves).query("step > 0")[["variant", "runs", "mean"]]
    assert last.to_numpy().tolist() == [["gamma=0.9", 2, 15], ["gamma=0.5", 1, 90]]
    (ax,) = scores_figure(runs).axes
    words = render(runs, [], {}) + ax.get_title() + ax.get_xlabel()
    assert "Training steps" in words and "gamma=0.5" in words
    assert "thesis" not in words and "frames" not in words.lower()


def test_one_seed_never_counts_twice(write_run):
    directories = [write_run("pong", "dqn", [1], code=code) for code in ("old", "new", "new")]
    assert load_experiment(directories[:2]).runs["variant"].tolist() == ["code=old", "code=new"]
    with pytest.raises(UserError, match=r"run1 and .*run2 are the same run"):
        load_experiment(directories[1:])


def get_legend_labels(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"num_envs": 128, "eval_environments": 64}, True),
        ({"max_game_steps": 100_000, "terminal_on_truncation": True}, True),
        ({"eval_environments": 1, "eval_drop_unfinished": True}, True),
        ({"huber_threshold": None, "output_bias_init": "glorot", "double_targets": False}, True),
        ({"max_game_steps": 300}, False),
        ({"huber_threshold": 5.0}, False),
    ],
)
def test_stated_differences_are_no_reduction(write_run, settings, expected):
    runs = load_experiment([write_run("breakout", "boot_dqn", FLAT, **settings)]).runs
    assert runs[["thesis_settings", "full_protocol"]].to_numpy().tolist() == [[expected] * 2]


PARTIAL_ZERO, PARTIAL_400 = [0, 0, 0], [0, 400, 0]


@pytest.mark.parametrize(
    ("claim_index", "curves", "verdict", "seeds"),
    [
        (0, [PARTIAL_ZERO], UNDECIDED, "0, and 1 open"),
        (0, [[0, 100], 0 * FLAT], FAILS, "2"),
        (0, [PARTIAL_ZERO, 0 * FLAT], HOLDS, "1, and 1 open"),
        (2, [PARTIAL_400], HOLDS, "1"),
        (2, [[0, 100]], UNDECIDED, "0, and 1 open"),
        (2, [PARTIAL_400, PARTIAL_ZERO], UNDECIDED, "1, and 1 open"),
        (2, [PARTIAL_400, 100 * SPIKE], FAILS, "2"),
        (3, [PARTIAL_400], NOT_TESTED, "0"),
        (3, [400 * SPIKE, [0, 400, 400]], HOLDS, "1"),
    ],
)
def test_a_partial_run_decides_only_what_more_training_cannot_change(
    write_run, claim_index, curves, verdict, seeds
):
    claim = claims.MONTEZUMA[claim_index]
    ((game, algorithm, _),) = claims.get_quantities(claim)
    runs = load_experiment(
        write_run(game, algorithm, scores, seed) for seed, scores in enumerate(curves)
    )
    judged = claims.judge(runs, [claim])
    assert judged[["verdict", "seeds"]].to_numpy().tolist() == [[verdict, seeds]]


def test_a_reduced_run_refutes_nothing(write_run):
    runs = load_experiment([write_run("montezuma_revenge", "boot_dqn", [0, 100], heads=5)])
    assert set(get_verdicts(runs)) == {NOT_TESTED}


def test_a_comparison_needs_two_full_runs_on_each_side_with_equal_num_envs(write_run):
    def write_seeds(algorithm, level, seeds, **settings):
        return [write_run("breakout", algorithm, (level + s) * FLAT, s, **settings) for s in seeds]

    def judge(directories):
        return claims.judge(load_experiment(directories), claims.BREAKOUT[:1])

    directories = write_seeds("p_dqn_w_w", 400, [0, 1], num_envs=128)
    directories += write_seeds("boot_dqn", 300, [0, 1], num_envs=1)
    directories += write_seeds("boot_dqn", 200, [0], num_envs=128)
    judged = judge(directories)
    assert judged["verdict"].tolist() == [NOT_TESTED] * 2
    assert judged["seeds"][0] == "2 of p_dqn_w_w, 1 of boot_dqn"
    assert "200 for boot_dqn" in judged["evidence"][0]

    directories += write_seeds("boot_dqn", 200, [1], num_envs=128)
    directories += write_seeds("p_dqn_w_w", 100, [0, 1], num_envs=128, huber_threshold=None)
    assert judge(directories).set_index("settings")["verdict"].to_dict() == {
        "published, num_envs=128": HOLDS,
        "published, num_envs=128, huber_threshold=none in p_dqn_w_w": FAILS,
        "published, num_envs=1": NOT_TESTED,
    }


def test_differences_are_listed_for_the_claims_that_they_bear_on(write_run):
    steadier, boot_scores_nothing, reaches_door = map(
        list_differences, [claims.BREAKOUT[1], claims.MONTEZUMA[0], claims.MONTEZUMA[2]]
    )
    assert {"loss", "double targets", "evaluation"} < set(steadier)
    assert "output biases" in reaches_door and "output biases" not in steadier
    assert "loss" not in boot_scores_nothing and "double targets" not in reaches_door

    particles = write_run("breakout", "p_dqn_w_w", FLAT, huber_threshold=None)
    experiment = load_experiment([particles, write_run("breakout", "boot_dqn", FLAT)])
    values = build_differences_table(experiment.runs).set_index("difference")["ours"]
    assert values["loss"] == "`huber_threshold=null`"
    assert ", ".join(steadier) in render(experiment, [], {})


def test_a_full_run_is_compared_at_every_million_frames(write_run):
    scores = prediction_intervals()["mean"].to_numpy().copy()
    scores[[3, 4]], scores[45] = 0, 2000
    experiment = load_experiment([write_run("breakout", "p_dqn_w_w", scores, num_envs=128)])
    table = against_authors(experiment).set_index("frames")
    assert list(table.index[~table["inside"]] // 10**6) == [3, 4, 45]
    assert list(table.index[table["milestone"]] // 10**6) == [1, 2, 5, 10, 20, 30, 40, 50]
    report = " ".join(render(experiment, [], {}).split())
    assert f"| 128 | 47 of 50 | 2 | 1 | {scores[41:].mean():.1f}, ABOVE" in report


def test_the_final_score_interval_pools_the_authors_twelve_runs():
    standard = np.array([-1, -1, 1, 1]) * 0.75**0.5
    runs = np.r_[368.27 + 25.45 * standard, 424.42 + 32.9 * standard, 408.18 + 20.28 * standard]
    margin = 2.201 * runs.std(ddof=1) * (13 / 12) ** 0.5
    expected = (runs.mean() - margin, runs.mean() + margin)
    assert compute_final_score_interval() == pytest.approx(expected, abs=0.01)


def test_only_seeds_of_equal_length_and_settings_are_averaged(write_run):
    curves = [[0, 10, 10], [0, 30, 30], [0, 900]]
    directories = [
        write_run("pong", "dqn", scores, seed, num_envs=128) for seed, scores in enumerate(curves)
    ]
    directories.append(write_run("pong", "dqn", [0, 500], seed=3))
    figure = scores_figure(load_experiment(directories))
    labels = [
        "DQN: 2M frames (partial), 2 seeds and 1 shorter, num_envs=128",
        "DQN: 1M frames (partial), 1 seed, num_envs=1",
    ]
    assert get_legend_labels(figure) == labels
    lines = {line.get_label(): list(line.get_ydata()) for line in figure.axes[0].lines}
    assert [lines[label] for label in labels] == [[0, 20, 20], [0, 500]]
    assert [0, 900] in lines.values()


def test_each_algorithm_is_drawn_from_its_longest_variant(write_run):
    selected = [
        write_run("breakout", "p_dqn_w_w", 400 * FLAT, num_envs=128),
        write_run("breakout", "p_dqn_w_w", [1, 2], seed=1, num_envs=128),
        write_run("breakout", "boot_dqn", range(9), **EARLY),
    ]
    runs = load_experiment([write_run("breakout", "p_dqn_w_w", range(9), **EARLY), *selected]).runs
    assert select_longest_variants(runs)["path"].tolist() == list(map(str, selected))

    figure = scores_figure(load_experiment(selected))
    assert get_legend_labels(figure)[:2] == [
        "P_DQN_W_W: 50M frames, 1 seed and 1 shorter, num_envs=128",
        "Boot_DQN: 2M frames (partial), 1 seed, num_envs=1",
    ]
    _, zoom, authors = figure.axes
    assert zoom.get_xlim()[1] < 2.1 and list(range(9)) in [list(x.get_ydata()) for x in zoom.lines]
    assert "authors'" in authors.get_title()
