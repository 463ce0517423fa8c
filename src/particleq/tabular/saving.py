"""A run in a file, from which it goes on exactly as if it had never stopped.

The file is NumPy's .npz, with a checksum for each array. `about` holds JSON. Loading makes the run
anew from its settings and seed, and then fills in its arrays, so no code comes from the file.
"""

import json
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from particleq.domains.mdp import FiniteMDP
from particleq.errors import UserError
from particleq.schema import validate
from particleq.storage import FORMAT_VERSION, StrPath, atomic
from particleq.tabular.agent import Agent
from particleq.tabular.registry import AGENTS, agents_in_file
from particleq.tabular.session import Session, code_digest

_KIND = "session"
_MODEL = ("offsets", "probability", "next_state", "reward", "start")


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple):
        for field, item in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
            yield from _leaves(f"{name}.{field}", item)
    else:
        yield name, value


def _state(session: Session) -> tuple[dict[str, Any], dict[str, str]]:
    """The arrays that training writes to, and the numbers that it only reads."""
    arrays, constants = dict[str, Any](), dict[str, str]()
    for name, leaf in (*_leaves("memory", session.memory), *_leaves("progress", session.progress)):
        if isinstance(leaf, np.ndarray):
            arrays |= {name: leaf} if leaf.flags.writeable else {}
        elif isinstance(leaf, np.number | np.bool_ | int | float | str | None):
            constants[name] = str(leaf)
        else:
            raise UserError(
                f"Only arrays and numbers can be saved, and {name} of {session.agent.name} is a "
                f"{type(leaf).__name__}."
            )
    return arrays, constants


def save_run(session: Session, path: StrPath) -> None:
    session.check_whole()
    arrays, constants = _state(session)
    about = {
        "format_version": FORMAT_VERSION,
        "kind": _KIND,
        "algorithm": session.agent.name,
        "domain": session.domain,
        "seed": int(session.seed),
        "n_actions": int(session.mdp.n_actions),
        "settings": session.settings.model_dump(mode="json"),
        "code": code_digest(session.agent),
        "constants": constants,
    }
    arrays |= {f"model.{name}": getattr(session.mdp, name) for name in _MODEL}
    try:
        with atomic(Path(path).expanduser()) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, about=json.dumps(about), **arrays)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def _read(path: StrPath) -> tuple[dict[str, Any], FiniteMDP, dict[str, Any]]:
    try:
        with Path(path).expanduser().open("rb") as file:
            arrays = dict[str, Any](np.lib.npyio.NpzFile(file, allow_pickle=False))
        about = json.loads(str(arrays.pop("about")))
        if about["kind"] != _KIND:
            raise UserError(f"{path} is not a saved run.")
        if about["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path} was written by a newer particleq. Upgrade to read it.")
        model = {name: arrays.pop(f"model.{name}") for name in _MODEL}
        return about, FiniteMDP(about["n_actions"], **model), arrays
    except UserError:
        raise
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is damaged or not a saved run: {error}") from None


def _find_agent(name: str, given: Agent | StrPath | None, path: StrPath) -> Agent:
    if isinstance(given, Agent):
        agents = {given.name: given}
    else:
        agents = AGENTS if given is None else agents_in_file(Path(given).expanduser())
    if name not in agents:
        raise UserError(f"{path} is a run of {name}. Pass that Agent, or its file, as `agent`.")
    return agents[name]


def load_run(
    path: StrPath, agent: Agent | StrPath | None = None, epochs: int | None = None
) -> Session:
    """The run that `save` stored at `path`.

    A run of your own agent needs `agent`: the `Agent` or its file. `epochs` sets a new length.
    """
    about, mdp, stored = _read(path)
    agent = _find_agent(about["algorithm"], agent, path)
    changes = {} if epochs is None else {"epochs": epochs}
    settings = validate(agent.settings, about["settings"] | changes, str(path))
    settings.check_size(mdp.n_states, mdp.n_actions)
    session = Session(mdp, agent, settings, about["seed"], about["domain"])

    halves = -(-int(stored["progress.position"]["clock"][0]) // settings.steps_per_epoch)
    if halves > 2 * settings.epochs:
        raise UserError(f"{path} has already gone beyond {settings.epochs} epochs.")
    arrays, constants = _state(session)
    arrays.pop("progress.log")[:halves] = stored.pop("progress.log")[:halves]
    now, then = (
        {name: (array.dtype, array.shape) for name, array in each.items()} | numbers
        for each, numbers in ((arrays, constants), (stored, about["constants"]))
    )
    if different := sorted(name for name in now | then if now.get(name) != then.get(name)):
        cause = "a change to its code" if epochs is None else "its code or to `epochs`"
        raise UserError(
            f"{path} cannot go on: {agent.name} now starts with another {different[0]}, owing to "
            f"{cause}."
        )
    for name, array in arrays.items():
        array[...] = stored[name]
    if about["code"] != code_digest(agent):
        warnings.warn(f"{path} was trained by other code than {agent.name} has now.", stacklevel=2)
    return session
