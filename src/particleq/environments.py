"""The built-in domains as Gymnasium environments. Importing this module registers them."""

from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from pydantic import PositiveInt

from particleq.domains.custom import usual_epoch
from particleq.domains.domain import Domain, model
from particleq.domains.mdp import TERMINAL, FiniteMDP
from particleq.domains.registry import DOMAINS
from particleq.errors import UserError, spelled
from particleq.schema import Section, validate


class _Lengths(Section):
    episode_length: PositiveInt | None = None
    steps_per_epoch: PositiveInt | None = None


def configured(domain: Domain, values: Mapping[str, Any]) -> tuple[FiniteMDP, int]:
    """The model and the episode length. What `values` says of agents plays no part."""

    def read[Kind: Section](kind: type[Kind]) -> Kind:
        own = {key: values[key] for key in kind.model_fields if key in values}
        for key in (key for key, value in own.items() if isinstance(value, list)):
            raise UserError(f"{domain.name}: {key} is swept. An environment needs one value.")
        return validate(kind, own, domain.name)

    mdp = model(domain, read(domain.options))
    if values.get("episode_length"):
        values = {**values, "steps_per_epoch": None}
    lengths = read(_Lengths)
    return mdp, lengths.episode_length or lengths.steps_per_epoch or usual_epoch(mdp)


class MdpEnv(gymnasium.Env):
    """Observations are state numbers, and one more that stands for "the episode has ended"."""

    def __init__(self, mdp: FiniteMDP, episode_length: int) -> None:
        self.mdp, self.episode_length = mdp, episode_length
        self.ended = self.mdp.n_states
        self.observation_space = spaces.Discrete(self.mdp.n_states + 1)
        self.action_space = spaces.Discrete(self.mdp.n_actions)
        self.initial_state_distrib = self.mdp.start
        self.P = {
            state: {action: self._listed(state, action) for action in range(self.mdp.n_actions)}
            for state in range(self.mdp.n_states)
        }
        """The transition table, in the form of Gymnasium's toy-text environments."""
        self.state, self._last_state, self._steps = self.ended, 0, 0

    def _listed(self, state: int, action: int) -> list[tuple[float, int, float, bool]]:
        return [
            (chance, self.ended if to == TERMINAL else to, reward, to == TERMINAL)
            for chance, to, reward in self.mdp.outcomes(state, action)
        ]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self._last_state = int(self.np_random.choice(self.ended, p=self.mdp.start))
        self._steps = 0
        return self.state, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self.state == self.ended:
            raise gymnasium.error.ResetNeeded("Call reset() to start an episode.")
        if int(action) not in self.P[self.state]:
            raise gymnasium.error.InvalidAction(f"{action!r} is not in {self.action_space}.")
        left = self.np_random.random()
        for outcome in self.P[self.state][int(action)]:
            if (left := left - outcome[0]) < 0:
                break
        _, self.state, reward, terminated = outcome
        self._last_state = self._last_state if terminated else self.state
        self._steps += 1
        truncated = not terminated and self._steps >= self.episode_length
        return self.state, reward, terminated, truncated, {}


class DomainEnv(MdpEnv):
    """`settings` are the domain's own, such as `size`, or `episode_length`, where it truncates."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # type: ignore[misc]

    def __init__(
        self,
        domain: str,
        protocol: str = "text",
        render_mode: str | None = None,
        config: Any = None,
        **settings: Any,
    ) -> None:
        from particleq.api import catalog

        self.domain, self.render_mode = DOMAINS[domain], render_mode
        names = [*self.domain.options.model_fields, *_Lengths.model_fields]
        values = catalog(config).values(protocol, domain) | spelled(settings, names, "setting")
        super().__init__(*configured(self.domain, values))

    def render(self) -> Any:
        """The present state, or the last one once the episode has ended."""
        label = self.mdp.labels[self._last_state]
        if self.render_mode == "rgb_array":
            from particleq.plots.domains import state_image

            return np.asarray(state_image(self.domain, self.mdp, self._last_state))
        if self.render_mode != "ansi":
            return None
        if self.domain.picture:
            return "\n".join(self.domain.picture(label))
        return " ".join(f"[{each}]" if each == label else str(each) for each in self.mdp.labels)


def environment_id(domain: str) -> str:
    """`river_swim` is `particleq/RiverSwim-v0`."""
    return f"particleq/{domain.title().replace('_', '')}-v0"


for _name in DOMAINS:
    gymnasium.register(environment_id(_name), f"{__name__}:DomainEnv", kwargs={"domain": _name})
