"""Synthetic run directories, with the five files that a finished or partial run leaves."""

import itertools

import numpy as np
import pandas as pd
import pytest

from particleq import storage
from particleq.deep import results
from particleq.deep.settings import Run


@pytest.fixture
def write_run(tmp_path):
    """Write a run with one evaluation for each of `scores`, and return its directory."""
    directories = (tmp_path / "runs" / f"run{index}" for index in itertools.count())

    def write(game, algorithm, scores, seed=0, protocol="published", code="then", **settings):
        directory, run = next(directories), Run.of(game, algorithm, seed, protocol, **settings)
        steps = run.settings.epoch_steps * np.arange(len(scores))
        last_step, scores = int(steps.max(initial=0)), np.array(scores, float)
        metadata = {
            "run": run.model_dump(mode="json"),
            "step": last_step,
            "finished": last_step == run.settings.steps,
            "precision": "float32",
            "random_scores": [2.0] * (run.settings.warmup_policy == "random"),
            "seconds": {"training": 60.0},
            "made_with": [{"hardware": "test CPU", "code": code, "commit": "abc123"}],
        }
        evaluations = pd.DataFrame({"step": steps, "score": scores, "best": scores, "games": 1})
        storage.write_table(directory / results.SCORES, evaluations, results.SCORES_KIND, metadata)

        rng = np.random.default_rng(seed)
        lengths = rng.integers(100, 900, last_step // 500)
        episodes = pd.DataFrame({"step": lengths.cumsum(), "length": lengths})
        episodes["score"] = rng.integers(0, 450, len(lengths)).astype(float)
        episodes["rooms"] = [[1]] * len(lengths)
        storage.write_table(directory / results.EPISODES, episodes, results.EPISODES_KIND, metadata)

        metrics = pd.DataFrame({"step": np.arange(1000, last_step + 1, 1000)})
        for name in ("loss", "mean_q", "largest_q", "spread", "score", "steps_per_second"):
            metrics[name] = rng.uniform(1, 2, len(metrics))
        storage.write_table(directory / results.METRICS, metrics, results.METRICS_KIND, metadata)

        results.write_json(directory / results.RUN, {"run": metadata["run"], "precision": None})
        results.write_json(directory / results.STATUS, {"step": last_step})
        return directory

    return write
