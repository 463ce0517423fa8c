"""Particle Q-learning and the exploration methods around it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from particleq.analysis.results import load_results
    from particleq.api import experiment, start, train
    from particleq.comparison.plan import compare
    from particleq.comparison.result import Comparison
    from particleq.domains.mdp import TERMINAL, FiniteMDP
    from particleq.errors import UserError
    from particleq.tabular.agent import Agent, Settings
    from particleq.tabular.compile.decorators import compiled
    from particleq.tabular.saving import load_run

__all__ = [
    "TERMINAL",
    "Agent",
    "Comparison",
    "FiniteMDP",
    "Settings",
    "UserError",
    "compare",
    "compiled",
    "experiment",
    "load_results",
    "load_run",
    "start",
    "train",
]

_HOMES = {
    "analysis.results": ["load_results"],
    "api": ["experiment", "start", "train"],
    "comparison.plan": ["compare"],
    "comparison.result": ["Comparison"],
    "domains.mdp": ["TERMINAL", "FiniteMDP"],
    "errors": ["UserError"],
    "tabular.agent": ["Agent", "Settings"],
    "tabular.compile.decorators": ["compiled"],
    "tabular.saving": ["load_run"],
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a job loads only the libraries that it needs."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"particleq.{module}"), name)
    raise AttributeError(f"module 'particleq' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
