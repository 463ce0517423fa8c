"""What the training loop asks of an agent."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from particleq.errors import UserError
from particleq.fingerprint import inert
from particleq.schema import Section
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.compile.users_code import python_function, users_values
from particleq.tabular.rng import Rng, Vector

MAX_EPOCHS = 10_000_000
_ARGUMENTS = ("domain", "algorithm", "seed", "protocol", "config", "domains", "algorithms", "seeds")
_COLUMNS = ("variant", "epoch", "phase", "score", "total_reward", "finished_episodes")
_TAKEN = {*_ARGUMENTS, *_COLUMNS, "prior_scale"}


class Settings(Section):
    """The settings of every run. An agent with more declares them in a subclass."""

    epochs: int = Field(ge=1, le=MAX_EPOCHS)
    steps_per_epoch: int = Field(ge=1, le=10**12)
    """Training steps in an epoch. As many steps without learning follow them."""
    episode_length: int | None = Field(ge=1, le=10**12)
    """Where an episode is cut; null for `steps_per_epoch`."""
    gamma: float = Field(ge=0, lt=1)
    q_min: float
    q_max: float
    """With `q_min`, the range in which the agent believes the Q-values to lie."""
    offline_policy: Literal["best_mean", "own"]
    """Evaluate greedily, or by the agent's own rule where it has one."""

    @inert
    def __init_subclass__(cls, **options: Any) -> None:
        """Refuse a setting that something of ours would hide, or be taken for."""
        super().__init_subclass__(**options)
        ours = [base for base in cls.__mro__[1:] if base.__module__.startswith("particleq.")]
        for name in inspect.get_annotations(cls):
            hidden = (vars(base).get(name) for base in ours)
            if name in _TAKEN or any(callable(it) or isinstance(it, property) for it in hidden):
                raise UserError(
                    f"{cls.__name__}: particleq uses the name `{name}`. Give your setting another."
                )

    if not TYPE_CHECKING:

        @inert
        def __getattr__(self, name: str) -> Any:
            """`horizon`, for those settings that have no field of that name."""
            return horizon(self) if name == "horizon" else super().__getattr__(name)

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.q_min >= self.q_max:
            raise ValueError(f"q_min ({self.q_min:g}) must be below q_max ({self.q_max:g})")
        return self

    def check_size(self, n_states: int, n_actions: int) -> None:
        """Raise a `UserError` if the agent's memory for such a domain would be too large."""


def horizon(settings: Settings) -> int:
    """The step at which an episode is cut."""
    return settings.episode_length or settings.steps_per_epoch


class Task(NamedTuple):
    """What an agent may know of its domain before it acts."""

    n_states: int
    n_actions: int
    reward_min: float
    reward_max: float
    n_outcomes: int
    """Of all states and actions together: the room that a sparse model can need."""


@inlined
def _nothing(memory: Any, rng: Rng) -> None:
    pass


@dataclass(frozen=True)
class Agent:
    """An algorithm: a plain function that creates its memory, and compiled functions of that.

    The memory is a NamedTuple of arrays and numbers.
    """

    name: str
    create: Callable[[Task, Any, np.random.Generator], Any]
    """(task, settings, generator) → memory."""
    act: Callable[[Any, int, Rng], int]
    """(memory, state, rng) → the action to take while learning."""
    learn: Callable[[Any, int, int, float, int, Rng], None]
    """(memory, state, action, reward, next state or TERMINAL, rng)."""
    values: Callable[[Any, int, Vector], None]
    """(memory, state, out): write the estimate of each Q(state, ·), which offline play follows."""
    settings: type[Settings] = Settings
    begin_episode: Callable[[Any, Rng], None] = _nothing
    """Called before each episode in which `act` chooses the actions."""
    own_values: Callable[[Any, int, Vector], None] | None = None
    """Replaces `values` when `offline_policy` is `own`."""
    own_policy_explores: bool = False
    """`act` also plays offline when `offline_policy` is `own`."""
    particles: Callable[[Any], NDArray[np.float64]] | None = None
    """Plain Python: memory → the particles, indexed by state, action and particle."""

    def parts(self) -> dict[str, Any]:
        """The compiled functions, by the names under which the loop calls them."""
        names = ("act", "learn", "values", "own_values", "begin_episode")
        return {name: getattr(self, name) or self.values for name in names}

    @property
    @inert
    def file(self) -> str | None:
        """The user's file in which its functions are written, if they are a user's."""
        roots = (self.create, *self.parts().values())
        users = {id(value) for value in users_values(*roots)}
        functions = (python_function(root) for root in roots if id(root) in users)
        return next((function.__code__.co_filename for function in functions if function), None)

    @inert
    def __reduce__(self) -> tuple[Any, ...]:
        from particleq.tabular.registry import pickled

        return pickled(self)

    @inert
    def __deepcopy__(self, _: Any = None) -> Self:
        return self  # it cannot change

    __copy__ = __deepcopy__
