"""The Atari rules, run by Snakemake on a tiny budget."""

import pandas as pd

from particleq.deep import results
from particleq.deep.settings import Run
from particleq.experiments.atari.plan import plan
from particleq.pipeline.build import Build

TINY = {"steps": 40, "epoch_steps": 20, "warmup_steps": 20, "eval_steps": 2, "max_game_steps": 20}
OUTPUT = "the user's results"


def tiny(**settings):
    return {
        "games": ["breakout"],
        "algorithms": ["p_dqn_w_m"],
        "seeds": 1,
        "results_dir": OUTPUT,
        "atari": {"scales": {"quick": {"settings": TINY | settings}}},
    }


def test_the_thesis_scale_is_the_protocol_with_many_emulators():
    for run in plan(Build({"scale": "thesis"})).values():
        assert run.settings.num_envs > 1
        assert run.changed(num_envs=1) == Run.of(run.game, run.algorithm, run.seed, "published")
    assert Run.of("pong", "boot_dqn").settings.steps * 4 == 50_000_000


def test_the_early_scale_is_the_thesis_cut_short():
    schedule = {"steps": 500_000, "epoch_steps": 62_500, "eval_steps": 10_000}
    assert list(plan(Build({"scale": "early"})).values()) == [
        Run.of("breakout", name, 0, "published", **schedule)
        for name in ("boot_dqn", "p_dqn_w_w", "p_dqn_w_m")
    ]
    runs = plan(Build({"scale": "early", "seeds": 2, "protocols": "text,published"})).values()
    assert {(run.seed, run.settings.screen) for run in runs} == {(0, "ale_grey"), (1, "ale_grey")}


def test_a_task_is_swept(workflow, tmp_path):
    settings = {"steps": 100, "warmup_steps": 50, "eval_steps": 8, "gamma": [0.5, 0.9]}
    settings["replay_capacity"] = 200
    config = {"scale": "gymnasium", "games": ["particleq/Chain-v0"], "algorithms": ["dqn"]}
    config |= {"seeds": 1, "atari": {"scales": {"gymnasium": {"settings": settings}}}}
    table = "figures/atari/gymnasium/scores.csv"
    workflow.build(table, **config)
    scores = pd.read_csv(tmp_path / table)
    assert scores[["variant", "step"]].to_numpy().tolist() == [
        [variant, step] for variant in ("gamma=0.5", "gamma=0.9") for step in (0, 100)
    ]


MADE_UP_GPUS = """
import threading
from pathlib import Path
from particleq.pipeline import deep_jobs
from particleq.pipeline.resources import Capacity

together, running = threading.Barrier(6, timeout=60), []

def pretend(target, planned, place, file=None, *, stopping, device=None, threads=None, **_):
    if file:
        room = Capacity(runs=6, seats={"cuda:0": 2, "cuda:1": 1, "cuda:2": 3}, text="")
        return file.write_text(room.model_dump_json())
    running.append(device)
    together.wait()
    (place / "scores-12500000.parquet").write_text(f"{threads} {sorted(running)}")
    together.wait()
    running.remove(device)
    together.wait()
    return True

deep_jobs.call_apart = pretend
"""


def test_a_workstation_fills_the_seats_of_all_its_gpus(workflow, tmp_path):
    real, workflow.snakefile = workflow.snakefile, tmp_path / "Snakefile"
    (tmp_path / "made_up.py").write_text(MADE_UP_GPUS)
    workflow.snakefile.write_text(f"import made_up\ninclude: {str(real)!r}\n")
    workflow.build("atari", "--until", "train_deep", "--cores=32", scale="thesis")
    seen = [file.read_text() for file in tmp_path.glob("results/**/scores-*.parquet")]
    assert seen == [f"5 {['cuda:0'] * 2 + ['cuda:1'] + ['cuda:2'] * 3}"] * 24
    left = workflow.planned("atari", scale="thesis")
    assert left and not any(file.startswith("results") for file in left), "no second check or run"


def test_an_unknown_game_stops_the_workflow_before_any_job(workflow, tmp_path):
    assert "Did you mean 'pong'" in workflow.refuse("atari", "--config", "games=pnog", **tiny())
    assert not (tmp_path / OUTPUT).exists()


def test_figures_follow_the_config_and_no_change_loses_a_run(workflow, tmp_path):
    def build(*arguments, **settings):
        workflow.build("atari", *arguments, **tiny(**settings))
        return (tmp_path / "figures/atari/quick/scores.csv").read_text().splitlines()

    first = build()
    assert len(first) == 1 + 3
    assert len(list(tmp_path.glob("figures/atari/**/fig_*.pdf"))) == 4
    assert "not tested" in (tmp_path / "figures/atari/quick/report.md").read_text()
    (agent,) = tmp_path.rglob(results.AGENT)
    saved = agent.stat().st_mtime_ns

    assert len(build(epoch_steps=40)) == 1 + 2
    assert len(list(tmp_path.rglob(results.AGENT))) == 2
    assert build("--forcerun", "train_deep") == first
    assert agent.stat().st_mtime_ns == saved
