"""Migrations of the runs that release 0.1.0 stored."""

from __future__ import annotations  # else `inspect.signature` fails on names imported for typing

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from particleq.deep.settings import Run

if TYPE_CHECKING:
    from particleq.deep.learners.learner import Learner


def is_format_1(saved: Mapping[str, Any]) -> bool:
    """Whether a stored `Run` is."""
    return "flatten_images" not in saved["settings"]


def as_begun(run: Run, stored: Run) -> Run:
    """`run` with the defaults that `stored` began with: then every game had those of Atari."""
    then = run.agent.settings.model_construct(**run.agent.atari_defaults, flatten_images=True)
    kept = {k: v for k, v in stored.settings if k not in run.given and v == vars(then)[k]}
    return run.changed(**kept)


def precision(agent_file: Path) -> str | None:
    """The precision that a run was trained in, which only its weights tell."""
    try:
        with safe_open(agent_file, "numpy") as file:
            kinds = {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
    except OSError, SafetensorError:
        return None
    return "bfloat16" if "BF16" in kinds else "float32"


def learner_state(state: dict[str, Any], learner: Learner) -> dict[str, Any]:
    """A checkpoint's state in today's form. Its optimizer held flat lists, in memory order."""
    weights = learner.model.optimizer.masters

    def named(flats: list[Any]) -> dict[str, Any]:
        return {
            name: flat.as_strided(own.shape, own.stride())
            if own.ndim == 4
            else flat.view(own.shape)
            for (name, own), flat in zip(weights.items(), flats, strict=True)
            if len(flat)
        }

    stored, frozen = state["optimizer"], state.get("target_network", {})
    optimizer = {key: named(stored[key]) for key in ("masters", "means", "squares")}
    return state | {
        "games": state.get("actors") or [state["experience"]],
        "optimizer": optimizer | {"updates": stored["updates"], "idle": {}},
        "untrained": {name: value for name, value in frozen.items() if name not in weights},
    }
