"""The settings and starting beliefs of the thesis's three families (section 5.1.2)."""

from typing import Any

import numpy as np
from pydantic import Field

from particleq.errors import UserError
from particleq.schema import Probability
from particleq.tabular.agent import Settings, Task
from particleq.tabular.belief import Table
from particleq.tabular.compile.lanes import LANES, padded_size
from particleq.tabular.ensemble import Ensemble, new_ensemble
from particleq.tabular.schedules import Schedule, schedule

MAX_MEMBERS = 240_000_000  # with their padding: 1.9 GB, and thrice that when double


def check_members(n_states: int, n_actions: int, size: int, setting: str) -> None:
    if n_states * n_actions * padded_size(size) > MAX_MEMBERS:
        raise UserError(
            f"states × actions × {setting} must not exceed {MAX_MEMBERS:,}, with {setting} rounded "
            f"up to a multiple of {LANES}. Here they are {n_states:,} × {n_actions:,} × {size:,}."
        )


class LearningSettings(Settings):
    learning_rate: float = Field(gt=0, le=1)
    learning_rate_decay: float = Field(ge=0, le=1)
    """The n-th update of a state and action has the rate learning_rate / n^learning_rate_decay."""

    def rates(self) -> Schedule:
        return schedule(self.learning_rate, self.learning_rate_decay)


class EpsilonSettings(LearningSettings):
    epsilon: Probability
    epsilon_decay: float = Field(ge=0, le=10)

    def exploration(self) -> Schedule:
        return schedule(self.epsilon, self.epsilon_decay)


class BoltzmannSettings(LearningSettings):
    beta_scale: float = Field(ge=0)
    """β starts at this multiple of |q_max|."""
    beta_decay: float = Field(ge=-10, le=10)

    def exploration(self) -> Schedule:
        return schedule(self.beta_scale * abs(self.q_max), self.beta_decay)


class EnsembleSettings(LearningSettings):
    particles: int = Field(ge=1, le=10_000)
    """The number of particles, or of bootstrapped tables."""
    shared_visit_count: bool
    """Raise the count behind the learning rate once for each member, not once a transition."""
    own_rank: bool
    """Include a particle's rank within its own action in the product of eq. 4.31."""

    def check_size(self, n_states: int, n_actions: int) -> None:
        check_members(n_states, n_actions, self.particles, "particles")

    def shape(self, task: Task) -> tuple[int, int, int]:
        return task.n_states, task.n_actions, self.particles

    def ensemble(self, prior: Table, double: bool, **more: Any) -> Ensemble:
        return new_ensemble(
            prior,
            double,
            self.gamma,
            self.rates(),
            shared_visit_count=self.shared_visit_count,
            own_rank=self.own_rank,
            **more,
        )


class BootstrapSettings(EnsembleSettings):
    mask_probability: float = Field(gt=0, le=1)
    """The chance that a table learns from a transition."""


class VpiSettings(EnsembleSettings):
    vpi_over_gainers: bool
    """Divide the gain of eq. 4.29 by the number of particles that gain, not by all."""


def q_table(
    task: Task, settings: EpsilonSettings | BoltzmannSettings, _: np.random.Generator, double: bool
) -> Ensemble:
    """One Q-value, starting at 0."""
    prior = np.zeros((task.n_states, task.n_actions, 1))
    return new_ensemble(prior, double, settings.gamma, settings.rates(), settings.exploration())


def bootstrapped_tables(
    task: Task, settings: BootstrapSettings, generator: np.random.Generator, double: bool
) -> Ensemble:
    """Tables drawn from Normal((q_min + q_max) / 2, σ = q_max − q_min)."""
    middle, width = (settings.q_min + settings.q_max) / 2, settings.q_max - settings.q_min
    prior = generator.normal(middle, width, settings.shape(task))
    return settings.ensemble(prior, double, mask_probability=settings.mask_probability)


def even_particles(task: Task, settings: EnsembleSettings) -> Table:
    """Evenly spaced over [q_min, q_max], ends included. A lone particle starts in the middle."""
    points = np.linspace(settings.q_min, settings.q_max, max(settings.particles, 2))
    return np.broadcast_to(
        points if settings.particles > 1 else points.mean(), settings.shape(task)
    )


def particles(
    task: Task, settings: EnsembleSettings, _: np.random.Generator, double: bool
) -> Ensemble:
    over_gainers = isinstance(settings, VpiSettings) and settings.vpi_over_gainers
    return settings.ensemble(even_particles(task, settings), double, vpi_over_gainers=over_gainers)
