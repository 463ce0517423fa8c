"""The settings and the folder that the config gives a deep run."""

import shutil
from pathlib import Path

import pytest

from particleq.deep import results
from particleq.errors import UserError
from particleq.experiments.atari.plan import plan
from particleq.pipeline import deep_plan
from particleq.pipeline.build import Build
from particleq.sources import PROJECT


def runs(**changes):
    return plan(Build({"games": "pong", "seeds": 1, "algorithms": "boot_dqn"} | changes))


def settings(**changes):
    (run,) = runs(**changes).values()
    return run.settings


def test_the_general_settings_reach_a_deep_agent_and_beat_the_shipped_scale():
    given = settings(settings={"gamma": 0.5, "heads": 3})
    assert (given.gamma, given.heads) == (0.5, 3)
    assert settings(algorithm_settings={"boot_dqn": {"learning_rate": 0.1}}).learning_rate == 0.1


def test_a_tables_learning_rate_is_not_a_networks_and_the_build_says_so():
    changes = {"settings": {"learning_rate": 0.5}}
    assert settings(**changes) == settings()
    assert any("learning_rate" in note for note in Build(changes).notes())


def test_only_the_settings_that_an_agent_uses_choose_its_folder():
    def folder(**given):
        (curve,) = runs(settings=given)
        return Path(curve).parent

    assert folder() == folder(steps=2000) == folder(ucb_weight=5) != folder(gamma=0.9)


def test_a_list_is_a_sweep_unless_the_setting_takes_one():
    assert settings(settings={"filters": [4, 4, 4]}).filters == (4, 4, 4)
    build = Build({"settings": {"heads": [2, 3], "ucb_weight": [1, 2]}, "seeds": 1})
    curves = build.deep.at_scale(["pong"], ["boot_dqn+spaced_prior"], 1)
    assert list(deep_plan.agents_of(curves).values()) == [
        f"boot_dqn start=spaced_prior,heads={heads}" for heads in (2, 3)
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm_settings": {"boot_dqn": {"ucb_weight": 1}}}, "no setting ucb_weight"),
        ({"algorithm_settings": {"boot_dqn": {"final_epsilon": 1}}}, "does not use final_epsilon"),
        ({"settings": {"steps": [500, 1000]}}, "steps cannot be swept"),
        ({"settings": {"heads": [*range(2, 200)], "batch_size": [*range(1, 99)]}}, "limit is"),
    ],
)
def test_a_setting_that_would_do_nothing_or_too_much_is_refused(changes, message):
    with pytest.raises(UserError, match=message):
        runs(**changes)


def test_a_run_stored_by_the_first_release_is_found_by_its_settings(tmp_path):
    stored = PROJECT / "tests/deep/format_1_pong"
    run = results.read_run(stored)
    old = shutil.copytree(stored, tmp_path / run.game / run.algorithm / "0ld" / f"seed{run.seed}")
    assert deep_plan.folder(tmp_path, run, retrain=False) == old
    assert deep_plan.folder(tmp_path, run, retrain=True) != old
    assert deep_plan.folder(tmp_path, run.changed(gamma=0.5), retrain=False) != old


def test_a_users_deep_agent_joins_the_experiment(workflow):
    toy = {"steps": 20, "epoch_steps": 20, "warmup_steps": 10, "eval_steps": 4}
    workflow.build(
        "atari_report",
        agent_files=[str(PROJECT / "examples/random_distillation.py")],
        games="CartPole-v1",
        seeds=1,
        algorithm_settings={"dqn_rnd": {"predictor_batch": 2}},
        atari={"scales": {"quick": {"algorithms": "dqn", "settings": toy}}},
    )
    scores = (workflow.folder / "figures/atari/quick/scores.csv").read_text()
    assert ",dqn," in scores and ",dqn_rnd," in scores
