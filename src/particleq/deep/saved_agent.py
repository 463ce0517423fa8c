"""A trained agent in one file: save it, load it, let it act, and score it again."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from torch import nn

from particleq.deep import format_1, results
from particleq.deep.agent import DeepAgent
from particleq.deep.checkpoints import FORMAT_VERSION, decode, require_readable
from particleq.deep.devices import pick_device
from particleq.deep.evaluation import evaluate_policy
from particleq.deep.games.tasks import Task
from particleq.deep.learners.learner import Learner, build_learner
from particleq.deep.settings import Run
from particleq.errors import UserError
from particleq.fields import user_path
from particleq.storage import StrPath, atomic


@dataclass
class SavedAgent:
    """An agent for playing only. Observations are the task's own, or Atari's (4, 84, 84) bytes."""

    run: Run
    step: int
    learner: Learner = field(repr=False)
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0), repr=False)
    """Breaks ties."""

    def act(self, observation: Any) -> int:
        """The action of the agent's evaluation policy, without ε."""
        game = self.learner.local_envs[0].env
        index = int(self.learner.select_eval_actions(self._batch(observation), self.rng)[0])
        return index + (game.first_action if isinstance(game, Task) else 0)

    def particles(self, observation: Any) -> NDArray[np.float32]:
        """The network's outputs, of shape (actions, particles or heads or atoms)."""
        return self.learner.outputs(self._batch(observation))[0].numpy()

    def _batch(self, observation: Any) -> NDArray[Any]:
        game, example = self.learner.local_envs[0].env, self.learner.example_observation
        try:
            frames = game.frame(observation) if isinstance(game, Task) else np.array(observation)
        except (ValueError, IndexError, KeyError, TypeError) as error:
            raise UserError(f"This is no observation of {self.run.game}: {error}") from None
        if (frames.shape, frames.dtype) != (example.shape, example.dtype):
            raise UserError(
                f"This observation makes {frames.dtype} frames of shape {frames.shape}, and those "
                f"of {self.run.game} are {example.dtype} of shape {example.shape}."
            )
        return frames[None]

    def evaluate(self, steps: int | None = None, seed: int = 0) -> list[float]:
        """The scores of whole games; by default for as many steps as in its run."""
        steps = steps or self.run.settings.eval_steps or 1  # at the least, one game per emulator
        run = self.run.changed(eval_steps=steps)
        return evaluate_policy(run, self.learner.select_eval_actions, [seed])


def save_agent(file: Path, run: Run, network: nn.Module, step: int, precision: str) -> None:
    """Write the weights that `run` had at `step` to `file`."""
    about = {
        "format_version": FORMAT_VERSION,
        "run": run.model_dump(mode="json"),
        "step": step,
        "precision": precision,
    }
    weights = {
        name: weight.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, weight in network.state_dict().items()
    }
    with atomic(file) as scratch:
        scratch.write_bytes(safetensors.torch.save(weights, {"particleq": json.dumps(about)}))


def _read(path: StrPath) -> dict[str, Any]:
    file = user_path(path)
    file = file / results.AGENT if file.is_dir() else file
    try:
        with safe_open(file, "pt") as opened:
            header = (opened.metadata() or {}).get("particleq")
        if header is None:
            state = decode(file.read_bytes()) | {"precision": format_1.precision(file)}
        else:
            state = json.loads(header) | {"network": safetensors.torch.load_file(file)}
            require_readable(state["format_version"])
        return {key: state[key] for key in ("run", "step", "precision", "network")}
    except (OSError, SafetensorError, KeyError, json.JSONDecodeError) as error:
        raise UserError(f"{file} is not a saved agent: {error}") from None


def run_of(path: StrPath) -> Run:
    """The run that a saved agent is from."""
    return Run.stored(_read(path)["run"])


def load_agent(path: StrPath, device: str = "auto", agent: DeepAgent | None = None) -> SavedAgent:
    """Load the agent file at `path`, or the last one in the run's folder `path`.

    The file holds no code, so a user's own `agent` must be passed, and their task registered.
    """
    state = _read(path)
    run = Run.stored(state["run"], agent)
    # Gymnasium would import the module that the file names.
    run = run.model_copy(update={"game": run.game.rpartition(":")[2]})
    playing = run.changed(replay_capacity=1, num_envs=1, precision=state["precision"])
    learner = build_learner(playing, pick_device(device))
    learner.network.load_state_dict(state["network"])
    return SavedAgent(run, state["step"], learner)
