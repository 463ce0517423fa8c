"""The files in a run's folder that are meant to be read, at any time and without torch."""

from __future__ import annotations  # else `inspect.signature` fails on names imported for typing

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from particleq import storage
from particleq.deep import code, format_1
from particleq.deep.agent import DeepAgent
from particleq.deep.settings import Run
from particleq.errors import UserError
from particleq.fields import user_path
from particleq.storage import StrPath

if TYPE_CHECKING:
    import pandas as pd

RUN = "run.json"
STATUS = "status.json"
SCORES = "scores.parquet"
EPISODES = "episodes.parquet"
METRICS = "metrics.parquet"
AGENT = "agent.safetensors"
BEST_AGENT = "best_agent.safetensors"
TENSORBOARD = "tensorboard"
SCORES_KIND, EPISODES_KIND, METRICS_KIND = "deep_scores", "deep_episodes", "deep_metrics"


def final_scores_name(steps: int) -> str:
    """The name of the finished curve: a copy, which a workflow is free to delete."""
    return f"scores-{steps}.parquet"


def write_json(path: Path, content: dict[str, Any]) -> None:
    header = {"format_version": storage.FORMAT_VERSION}
    storage.write_text(path, json.dumps(header | content, indent=2))


def find_runs(folder: StrPath) -> list[Path]:
    """The folders of the runs that have started under `folder`."""
    if runs := sorted(file.parent for file in user_path(folder).rglob(STATUS)):
        return runs
    raise UserError(f"No deep run has started under {folder}. Run `snakemake --cores 2 atari`.")


def _read_claim(folder: StrPath) -> dict[str, Any]:
    file = user_path(folder) / RUN
    try:
        saved = json.loads(file.read_text(encoding="utf-8"))
        if saved["format_version"] > storage.FORMAT_VERSION:
            raise UserError(f"{file} was written by a newer particleq. Upgrade to read it.")
        if format_1.is_format_1(saved["run"]):
            saved.setdefault("precision", format_1.precision(file.with_name(AGENT)))
    except (OSError, json.JSONDecodeError, KeyError) as error:
        raise UserError(f"{folder} holds no readable run: {error}") from None
    return saved


def read_run(folder: StrPath, agent: DeepAgent | None = None) -> Run:
    """The run that owns `folder`. A user's own `agent` is needed only to train it on."""
    return _run_in(_read_claim(folder), agent)


def _run_in(saved: dict[str, Any], agent: DeepAgent | None = None) -> Run:
    return Run.stored(saved["run"], agent).model_copy(
        update={"task_code": saved.get("task_code") or ""}
    )


def as_stored(folder: Path, run: Run, *, despite_edits: bool) -> tuple[Run, str | None]:
    """`run` as `folder` began it, and its precision if it has one yet. Another run is refused."""
    if not (folder / RUN).exists():
        return run, None
    saved = _read_claim(folder)
    stored = _run_in(saved)
    if format_1.is_format_1(saved["run"]) and stored.algorithm == run.algorithm:
        run = format_1.as_begun(run, stored)
    changes = stored.differences(run)
    if run.own_agent and not despite_edits and saved.get("agent_code") != code.of_agent(run.agent):
        changes.append(f"the code of {run.algorithm} has changed")
    if changes:
        raise UserError(
            f"{folder} holds a run with other settings ({'; '.join(changes)}). "
            "Continue that with `particleq deep resume`, or choose another folder."
        )
    return run, saved["precision"]


def claim(folder: Path, run: Run, precision: str | None) -> None:
    """Mark `folder` as this run's. Of one that has begun, only the step budget changes."""
    if (folder / RUN).exists():
        saved = _read_claim(folder)
    else:
        saved = {"run": run.model_dump(mode="json"), "task_code": code.of_task(run.game)}
        saved["agent_code"] = code.of_agent(run.agent)
    saved["run"]["settings"]["steps"] = run.settings.steps
    write_json(folder / RUN, saved | {"precision": precision})


def load_scores(path: StrPath) -> pd.DataFrame:
    """A run's evaluations so far: `step`, the mean `score`, its `best` game, and `games`.

    `path` is the run's folder or a curve in it. `attrs` says how the run was made.
    """
    file = user_path(path)
    file = file / SCORES if file.is_dir() else file
    scores = _load(file, SCORES_KIND)
    if "precision" not in scores.attrs:
        scores.attrs["precision"] = format_1.precision(file.with_name(AGENT))
    return scores


def load_episodes(folder: StrPath) -> pd.DataFrame:
    """A run's training games so far: the `step` at which each ended, `score`, `length`, `rooms`.

    Games with a `step` of 0 or less were played in the warm-up.
    """
    return _load(user_path(folder) / EPISODES, EPISODES_KIND)


def load_metrics(folder: StrPath) -> pd.DataFrame:
    """What was logged in training: a row for the window that ends at each `step`."""
    return _load(user_path(folder) / METRICS, METRICS_KIND)


def _load(file: Path, kind: str) -> pd.DataFrame:
    if not file.exists():
        raise UserError(f"{file} does not exist. Has the run started?")
    table, about = storage.read_table(file, kind)
    table = table.assign(**{key: about["run"][key] for key in ("game", "algorithm", "seed")})
    table.attrs = about
    return table
