"""The MDP of a Gymnasium environment that lists its dynamics in a table `P`."""

import json
from collections.abc import Mapping
from functools import lru_cache
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from particleq.domains.domain import Domain, fixed_domain
from particleq.domains.mdp import FiniteMDP, Outcome
from particleq.domains.trial import RESETS, Mismatch, hold_against_play
from particleq.errors import UserError

_HARMLESS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_FAITHFUL = ("gymnasium.envs.toy_text.", "particleq.environments")
"""Modules whose environments do nothing but draw from their table."""


def registered_domain(name: str, env_id: str, arguments: Mapping[str, Any]) -> Domain:
    if env_id.startswith("particleq/"):
        import_module("particleq.environments")
    spec = gymnasium.registry.get(env_id)  # a notebook may register an id again
    registered: Any = (spec.entry_point, repr(spec)) if spec else None
    return _registered_domain(name, env_id, json.dumps(arguments), registered)


@lru_cache(maxsize=16)
def _registered_domain(name: str, env_id: str, arguments: str, _registered: object) -> Domain:
    try:
        env, again = (gymnasium.make(env_id, **json.loads(arguments)) for _ in range(2))
    except Exception as error:  # an environment's constructor may raise anything
        raise UserError(f"{name}: Gymnasium cannot make {env_id!r}: {error}") from None
    domain = environment_domain(name, env)
    if domain.build(None).digest != _model(name, again).digest:
        raise UserError(
            f"{name}: {env_id} is another MDP each time it is made, so no run could be repeated. "
            "Fix its layout in `arguments`, as FrozenLake's `desc` does."
        )
    return domain


def environment_domain(name: str, env: Any) -> Domain:
    """The domain of an environment whose `P[s][a]` lists (probability, s', reward, terminated).

    Any code that could depart from the table is played, and must agree with the model.
    """
    mdp, layers = _model(name, env), _layers(env)
    limits = [each._max_episode_steps for each in layers if isinstance(each, wrappers.TimeLimit)]
    if suspects := [type(layer).__name__ for layer in layers if not _is_faithful(layer)]:
        try:
            limits += hold_against_play(env, mdp, hasattr(env.unwrapped, "initial_state_distrib"))
        except Mismatch as error:
            raise UserError(
                f"{name} does not play as its table `P` says: {error}. Look at `step` and `reset` "
                f"in {', '.join(suspects)}. Put the change into `P`, or into a RewardWrapper or "
                "ActionWrapper that depends on its argument alone; or train a deep agent."
            ) from None
    if type(env.unwrapped).__module__ == "particleq.environments":
        limits.append(env.unwrapped.episode_length)
    return fixed_domain(name, mdp, time_limit=min(limits, default=None))


def _layers(env: Any) -> list[Any]:
    """The wrappers from the outside in, and the environment itself."""
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _is_faithful(layer: Any) -> bool:
    known = type(layer) in _HARMLESS or type(layer).__module__.startswith(_FAITHFUL)
    homes = (str(getattr(method, "__module__", "")) for method in (layer.step, layer.reset))
    return known and all(home.startswith(("gymnasium.", *_FAITHFUL)) for home in homes)


def _model(name: str, env: Any) -> FiniteMDP:
    inner, layers = env.unwrapped, _layers(env)
    if not hasattr(inner, "P") or not isinstance(env.action_space, gymnasium.spaces.Discrete):
        raise UserError(
            f"{name} has no transition table `P` with discrete actions, which tabular training "
            "needs."
        )
    if getattr(inner, "fickle_passenger", False):
        raise UserError(f"{name}: a fickle passenger is not part of the transition table `P`.")
    states = range(len(inner.P))
    payers = [layer for layer in layers[::-1] if isinstance(layer, gymnasium.RewardWrapper)]
    movers = [layer for layer in layers if isinstance(layer, gymnasium.ActionWrapper)]

    def outcomes(state: int, action: int) -> list[Outcome]:
        move = _through(movers, "action", int(env.action_space.start) + action)
        try:
            listed = [
                (float(p), int(to), float(r), end) for p, to, r, end in inner.P[state][int(move)]
            ]
        except LookupError, TypeError, ValueError:
            raise UserError(
                f"State {state}, action {action}: `P` must list "
                "(probability, next state, reward, terminated)."
            ) from None
        if any(to not in states and not end for _, to, _, end in listed):
            raise UserError(f"State {state}, action {action} leads to a state that does not exist.")
        return [
            (p, None if end else to, float(_through(payers, "reward", r)))
            for p, to, r, end in listed
        ]

    return FiniteMDP.from_rules(_start(name, env), int(env.action_space.n), outcomes, states)


def _through(layers: list[Any], method: str, value: Any) -> Any:
    for layer in layers:
        try:
            value = getattr(layer, method)(value)
        except Exception as error:
            raise UserError(
                f"The wrapper {type(layer).__name__} cannot be applied to the table `P`, as its "
                f"`{method}` fails outside an episode: {error!r}"
            ) from None
    return value


def _start(name: str, env: Any) -> dict[int, float]:
    if (listed := getattr(env.unwrapped, "initial_state_distrib", None)) is not None:
        return dict(listed if isinstance(listed, Mapping) else enumerate(listed))
    resets, again = (np.array([env.reset(seed=i)[0] for i in range(RESETS)]) for _ in range(2))
    if resets.ndim > 1 or resets.dtype.kind not in "iu" or resets.min() < 0:
        raise UserError(f"{name}: an observation must be a state's number in `P`, not {resets[0]}.")
    if (resets != again).any():
        raise UserError(
            f"{name}: `reset` ignores its seed, so no run could be repeated. Draw the start from "
            "`self.np_random`, or list its chances in `initial_state_distrib`."
        )
    return dict(enumerate(np.bincount(resets) / RESETS))
