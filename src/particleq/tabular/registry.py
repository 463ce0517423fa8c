"""The built-in agents and those in users' files, by name."""

import importlib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from particleq.errors import UserError
from particleq.tabular.agent import Agent, Settings
from particleq.tabular.compile.loading import run_file

_MODULES = (
    "particleq.tabular.thesis_agents",
    "particleq.tabular.explorers.rmax",
    "particleq.tabular.explorers.e3",
    "particleq.tabular.explorers.ucrl",
    "particleq.tabular.explorers.psrl",
    "particleq.tabular.explorers.baselines",
    "particleq.tabular.explorers.delayed",
    "particleq.tabular.explorers.bayes",
    "particleq.tabular.explorers.distributional",
    "particleq.tabular.explorers.ucb",
    "particleq.tabular.explorers.gaussian",
    "particleq.tabular.explorers.randql",
    "particleq.tabular.explorers.plus",
    "particleq.tabular.explorers.tuned",
)

Address = tuple[Path | None, str, str]
"""A user's file or None, the name of an agent there, and a field of that."""

_ADDRESSES: dict[int, tuple[Address, Any]] = {}
"""Where each function and class of a registered agent can be found again, by its id."""


def _register(agents: list[Any], file: Path | None) -> dict[str, Any]:
    by_name: dict[str, Any] = {}
    for agent in agents:
        if by_name.setdefault(agent.name, agent) is not agent:
            raise UserError(f"{file} defines two agents called {agent.name!r}.")
        for field in fields(agent) if isinstance(agent, Agent) else ():
            part = getattr(agent, field.name)
            is_built_in = id(part) in _ADDRESSES and _ADDRESSES[id(part)][0][0] is None
            if callable(part) and part is not Settings and not is_built_in:
                _ADDRESSES[id(part)] = (file, agent.name, field.name), part
    return by_name


AGENTS: dict[str, Agent] = _register(
    [a for name in _MODULES for a in importlib.import_module(name).AGENTS], None
)


def agents_in_file(path: Path, built_in: Mapping[str, Any] = AGENTS) -> dict[str, Any]:
    """The agents of a user's Python file as it is now, of the kinds that `built_in` has.

    They are those in its list `AGENTS`, or else all at its top level that are not built in.
    """
    names, kinds = vars(run_file(path)), tuple({type(agent) for agent in built_in.values()})
    listed = names["AGENTS"] if isinstance(names.get("AGENTS"), list | tuple) else names.values()
    agents = [a for a in listed if isinstance(a, kinds) and a is not built_in.get(a.name)]
    if not agents:
        raise UserError(f"{path} defines no Agent.")
    return _register(agents, path.resolve())


def pickled(agent: Agent) -> tuple[Any, ...]:
    """Registered parts travel by their address, and all others by value."""
    values = {field.name: getattr(agent, field.name) for field in fields(agent)}
    addresses = {name: _ADDRESSES[id(v)][0] for name, v in values.items() if id(v) in _ADDRESSES}
    return _unpickle, (addresses, {name: values[name] for name in values.keys() - addresses})


def _unpickle(addresses: dict[str, Address], values: dict[str, Any]) -> Agent:
    files = {file for file, _, _ in addresses.values()}
    homes = {file: agents_in_file(file) if file else AGENTS for file in files}
    for name, (file, agent, field) in addresses.items():
        if agent not in homes[file]:
            raise UserError(f"{file} no longer defines the agent {agent!r}.")
        values[name] = getattr(homes[file][agent], field)
    return Agent(**values)
