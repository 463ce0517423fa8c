"""The `particleq deep` commands. Torch loads only when one of them needs it."""

from __future__ import annotations  # else `inspect.signature` fails on names imported for typing

import logging
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer

from particleq.console import Assignments, new_app, parse_settings, plain_errors
from particleq.deep import results
from particleq.deep.agent import DeepAgent
from particleq.deep.progress import read_status
from particleq.deep.registry import ALGORITHMS
from particleq.deep.settings import Run, usable
from particleq.errors import UserError, find_name
from particleq.schema import validate

if TYPE_CHECKING:
    from particleq.deep.saved_agent import SavedAgent

app = new_app("Train, watch and replay the deep agents.")

Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Agent = Annotated[Path, typer.Argument(help="A run's folder, or its agent.safetensors.")]
Threads = Annotated[int, typer.Option(min=1, help="Cores to use.")]
Minutes = Annotated[float, typer.Option(min=0, help="Between checkpoints.")]
AgentFile = Annotated[Path | None, typer.Option(help="The Python file of an agent of your own.")]
Module = Annotated[
    str | None, typer.Option("--import", help="The module that registers a task of your own.")
]


def _own_agent(name: str, file: Path | None) -> DeepAgent | None:
    """The agent in `file` or in the config's `agent_files`, unless `name` is built in."""
    if name in ALGORITHMS and not file:
        return None
    from particleq.api import catalog

    agents = catalog({"agent_files": [file]} if file else None).deep_agents
    return agents[find_name(name, agents, "deep algorithm")]


def _code_of(run: Run, file: Path | None, module: str | None) -> DeepAgent | None:
    """Load what the user has named. A stored run is never trusted to name code itself."""
    from particleq.deep.games.tasks import register

    needed, _, task = run.game.rpartition(":")
    if needed and module != needed:
        raise UserError(f"{task} comes from the module {needed}. To run it, add --import {needed}.")
    if module:
        register(f"{module}:{task}")
    return _own_agent(run.algorithm, file)


def _load(path: Path, device: str, file: Path | None, module: str | None) -> SavedAgent:
    from particleq.deep.saved_agent import load_agent, run_of

    return load_agent(path, device, _code_of(run_of(path), file, module))


def _at_scale(
    changes: dict[str, Any], game: str, algorithm: str, settings: dict[str, Any]
) -> tuple[Run, Path]:
    from particleq.pipeline.build import Build

    plan = Build({key: value for key, value in changes.items() if value}).deep
    (curve, planned), *others = plan.at_scale([game], [algorithm], 1, **settings).items()
    if others:
        raise UserError("The scale has a sweep. Choose one point of it with --set.")
    if (
        unused := settings.keys()
        - usable(game, planned.run.agent, dict(planned.run.settings)).keys()
    ):
        logging.warning("%s on %s does not use %s.", algorithm, game, ", ".join(sorted(unused)))
    return planned.run, Path(curve).parent


def _train(run: Run, folder: Path, **options: Any) -> None:
    from particleq.deep.run import train

    scores = train(run, folder, progress=True, **options)["score"]
    score = (
        f", with a score of {scores.iloc[-1]:.1f} (best {scores.max():.1f})" if len(scores) else ""
    )
    typer.echo(f"Finished in {folder}{score}.")


@app.command()
def train(
    game: Annotated[str, typer.Argument(help="An ALE game, or a Gymnasium id.")],
    algorithm: str,
    seed: int = 0,
    protocol: Annotated[
        str | None, typer.Option(help="text or published. By default text, or the scale's.")
    ] = None,
    scale: Annotated[
        str | None,
        typer.Option(help="Take the settings and the folder of this scale of the workflow."),
    ] = None,
    assignments: Assignments = None,
    folder: Annotated[
        Path | None, typer.Option(help="By default results/deep/GAME/ALGORITHM/seedN.")
    ] = None,
    agent_file: AgentFile = None,
    device: Device = "auto",
    threads: Threads = 1,
    checkpoint_minutes: Minutes = 10,
) -> None:
    """Start a run, or continue it. An Atari game without settings is the thesis's 50M frames."""
    with plain_errors():
        settings = parse_settings(assignments)
        if scale:
            changes = {
                "scale": scale,
                "seeds": [seed],
                "protocols": protocol,
                "agent_files": agent_file,
            }
            run, usual = _at_scale(changes, game, algorithm, settings)
        else:
            agent = _own_agent(algorithm, agent_file) or algorithm
            run = Run.of(game, agent, seed, protocol or "text", **settings)
            usual = Path("results", "deep", game, run.algorithm, f"seed{seed}")
        options = {"device": device, "threads": threads, "checkpoint_minutes": checkpoint_minutes}
        _train(run, folder or usual, despite_edits=bool(scale and not folder), **options)


@app.command()
def resume(
    folder: Path,
    steps: Annotated[int | None, typer.Option(min=1, help="A new step budget.")] = None,
    agent_file: AgentFile = None,
    module: Module = None,
    device: Device = "auto",
    threads: Threads = 1,
    checkpoint_minutes: Minutes = 10,
) -> None:
    """Continue a run with the settings that it began with, even if its code has been edited."""
    with plain_errors():
        run = results.read_run(folder, _code_of(results.read_run(folder), agent_file, module))
        run = run.changed(steps=steps or run.settings.steps)
        validate(type(run.settings), dict(run.settings))
        options = {"device": device, "threads": threads, "checkpoint_minutes": checkpoint_minutes}
        _train(run, folder, despite_edits=True, **options)


@app.command()
def evaluate(
    agent: Agent,
    steps: Annotated[int | None, typer.Option(min=1, help="By default as in its run.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    agent_file: AgentFile = None,
    module: Module = None,
    device: Device = "auto",
) -> None:
    """Score a saved agent on whole games."""
    with plain_errors():
        scores = _load(agent, device, agent_file, module).evaluate(steps, seed)
    typer.echo(
        f"Mean score {fmean(scores):.1f} over {len(scores)} games "
        f"(from {min(scores):g} to {max(scores):g})."
    )


@app.command()
def video(
    agent: Agent,
    output: Annotated[Path, typer.Argument(help="The MP4 file to write.")],
    seed: Annotated[int, typer.Option(min=0)] = 0,
    agent_file: AgentFile = None,
    module: Module = None,
    device: Device = "auto",
) -> None:
    """Film one game of a saved agent."""
    from particleq.deep.video import record

    with plain_errors():
        score = record(_load(agent, device, agent_file, module), output, seed=seed)
    typer.echo(f"Wrote {output}: a game with a score of {score:g}.")


@app.command()
def status(
    folder: Annotated[Path, typer.Argument(help="Searched for runs.")] = Path("results"),
) -> None:
    """Show each run's step, speed, time left and latest score."""
    with plain_errors():
        for run in results.find_runs(folder):
            typer.echo(f"{run}: {read_status(run / results.STATUS)}")
