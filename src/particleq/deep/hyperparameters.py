"""The settings of the deep agents, in groups, so that an agent has only those that it uses.

The defaults are the protocol of thesis section 5.2, as its text gives it.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from particleq.errors import UserError
from particleq.schema import Probability, Section

HISTORY = 4
"""Frames in an Atari observation."""

Count = Annotated[int, Field(gt=0, le=1_000)]
Width = Annotated[int, Field(gt=0, le=16_384)]


class DeepSettings(Section):
    """What every deep agent can be told. A step is one action of the agent."""

    ignored: ClassVar[frozenset[str]] = frozenset()
    """Inherited settings that this kind of agent has no use for."""

    steps: PositiveInt = 12_500_000
    """Training steps after the warm-up. The one setting that a resumed run may change."""
    epoch_steps: PositiveInt = 250_000
    """Training steps between evaluations."""
    stop_score: float | None = None
    """Stop once the last `stop_window` training games average this score."""
    stop_window: PositiveInt = 100

    eval_steps: NonNegativeInt = 125_000
    """Steps per evaluation, before its last games are played out. 0 turns it off."""
    eval_environments: Annotated[int, Field(gt=0, le=256)] = 8
    """Emulators that share those steps."""
    eval_epsilon: Probability = 0.005
    eval_drop_unfinished: bool = False
    """End an evaluation at `eval_steps` and drop its unfinished episodes, as the authors did."""

    max_game_steps: PositiveInt = 27_000
    """A game is cut off here: 30 minutes of Atari."""
    terminal_on_truncation: bool = False
    """Do not bootstrap from the last state of a truncated episode, as in the authors' runs."""
    clip_rewards: bool = True
    gamma: Probability = 0.99

    environment_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Arguments for `gymnasium.make`."""
    flatten_images: bool = False
    """Read a Gymnasium task's images as plain vectors, unscaled."""

    max_noops: NonNegativeInt = 30
    life_ends_target: bool = True
    game_start: Literal["idle_then_fire", "fire_then_idle"] = "idle_then_fire"
    after_lost_life: Literal["fire", "fire_then_idle"] = "fire"
    """`fire_then_idle` presses FIRE for one frame, not four, and hides it all from the agent."""
    screen: Literal["ale_grey", "opencv_grey"] = "ale_grey"

    filters: tuple[Width, Width, Width] = (32, 64, 64)
    """Channels of the convolutions. Small images get only the first one or two."""
    dense_units: Width = 64
    """Width of the trunk for observations that are not images."""
    head_units: Width = 512
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    optimizer: Literal["rmsprop", "adam"] = "rmsprop"
    learning_rate: PositiveFloat = 2.5e-4
    late_rate_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    late_rate_updates: PositiveInt = 20_000
    """The learning rate falls to `late_rate_share` of itself over this many updates."""
    rmsprop_decay: Annotated[float, Field(ge=0, lt=1)] = 0.95
    optimizer_epsilon: PositiveFloat = 1e-8

    @model_validator(mode="after")
    def _check_epochs(self) -> Self:
        if self.steps % self.epoch_steps:
            raise UserError(
                f"steps ({self.steps}) must be a multiple of epoch_steps ({self.epoch_steps})"
            )
        return self


class QSettings(DeepSettings):
    """Of an agent that learns action values from a replay."""

    num_envs: Annotated[int, Field(gt=0, le=1_024)] = 1
    """Training environments. Every setting that counts steps counts their total."""
    warmup_steps: NonNegativeInt = 50_000
    """Steps that fill the replay before the first update."""
    warmup_policy: Literal["random", "own"] = "random"
    replay_capacity: Annotated[int, Field(gt=0, le=10**9)] = 1_000_000
    replay_sampling: Literal["with_replacement", "permutation"] = "with_replacement"
    batch_size: Width = 32
    update_every: PositiveInt = 4
    target_every: PositiveInt = 10_000
    return_steps: PositiveInt = 1
    """The n of n-step returns."""
    monte_carlo_mix: Probability = 0.0
    """The share of the episode's own return in the target."""
    huber_threshold: PositiveFloat | None = 1.0
    """Larger errors count as this size. That misjudges rare, large rewards; None does not."""

    @model_validator(mode="after")
    def _check_capacity(self) -> Self:
        if self.replay_capacity <= (least := (self.return_steps + HISTORY) * self.num_envs):
            raise UserError(
                f"replay_capacity must exceed {least} to hold one transition with "
                f"num_envs={self.num_envs}, got {self.replay_capacity}"
            )
        return self


class EpsilonGreedy(QSettings):
    final_epsilon: Probability = 0.1
    epsilon_steps: PositiveInt = 1_000_000
    """ε falls from 1 to `final_epsilon` over these steps."""
    late_epsilon: Probability | None = None
    late_epsilon_steps: PositiveInt = 5_000_000
    """If `late_epsilon` is given, ε then moves on to it by this step."""

    @model_validator(mode="after")
    def _check_schedule(self) -> Self:
        if self.late_epsilon is not None and self.late_epsilon_steps <= self.epsilon_steps:
            raise UserError("late_epsilon_steps must exceed epsilon_steps")
        return self


class OptionalEpsilon(EpsilonGreedy):
    """For agents that explore by themselves, but have also been run with ε."""

    epsilon_greedy: bool = False


class ValueRange(QSettings):
    q_min: float = -10.0
    q_max: float = 10.0
    """With `q_min`, the range of an evenly spaced start, or of C51's atoms."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.q_min >= self.q_max:
            raise UserError(f"q_min ({self.q_min}) must be below q_max ({self.q_max})")
        return self


class Ensemble(ValueRange):
    heads: Count = 20
    """Particles, or members of the ensemble."""
    start: Literal["random", "spaced_bias", "spaced_prior"] = "random"
    """How the heads start: at random, or evenly spaced by their biases or by fixed offsets."""
    mask_probability: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The chance that a head learns from a transition."""
    output_bias_init: Literal["zeros", "glorot"] = "zeros"
    """`glorot` draws the output biases uniformly, as the authors' last particle network did."""


class Ranks(Ensemble):
    rank_own_action: bool = True
    """Eq. 4.31 as the authors ran it; false for the thesis's text."""


class Mixture(Ranks):
    sort_before_mixing: bool = True
    """Algorithm 7 as written; false mixes head by head and sorts the mixture."""


class Information(Ensemble):
    vpi_per_gaining_particle: bool = True
    """Eq. 4.29 as the authors ran it; false for the thesis's text."""


class InformationMixture(Information, Mixture):
    pass


class Bootstrapped(Ensemble, OptionalEpsilon):
    double_targets: bool = True
    """Eq. 3.14, as the thesis says; false takes each target head's own maximum."""


class PriorNetworks(Ensemble):
    ignored = frozenset({"q_min", "q_max", "start", "output_bias_init"})

    mask_probability: Annotated[float, Field(gt=0, le=1)] = 0.5
    prior_weight: NonNegativeFloat = 5.0
    """Multiplies each member's fixed prior network."""


class Waves(QSettings):
    q_max: float = 10.0
    """What an action that was never tried is taken to be worth."""
    q_max_is_bound: bool = False
    """No value exceeds `q_max`, so none that the network overrates outbids an untried action."""
    waves: Count = 2
    """Of the prior. Each makes four particles."""
    wave_frequency: PositiveFloat = 0.3
    """Observations closer than about its inverse have alike priors. One-hot states need 3."""
    input_gain: Annotated[float, Field(gt=0, le=1_000)] = 1.0
    """The first layer of a network for vectors learns this many times as fast as the others."""
    segment_steps: Count = 8
    """A minibatch is made of stretches of this many consecutive steps."""
    sweep_weight: Probability = 0.6
    """λ: how far a step's target trusts the next step's target rather than the network."""
    recent_share: Probability = 0.5
    recent_steps: PositiveInt = 125
    """`recent_share` of the stretches come from this many of each environment's latest steps."""
    ignored = frozenset({"replay_sampling", "return_steps"})


class UpperConfidence(Ensemble, OptionalEpsilon):
    ucb_weight: NonNegativeFloat = 0.1


class Voting(Ensemble, EpsilonGreedy):
    pass


class Categorical(ValueRange, EpsilonGreedy):
    ignored = frozenset({"huber_threshold"})

    atoms: Annotated[int, Field(ge=2, le=1_000)] = 51


class Quantiles(EpsilonGreedy):
    ignored = frozenset({"huber_threshold"})

    atoms: Annotated[int, Field(ge=2, le=1_000)] = 200
    quantile_threshold: NonNegativeFloat = 1.0
    """κ of the quantile Huber loss; 0 is plain quantile regression."""


class ActorCriticSettings(DeepSettings):
    actors: Annotated[int, Field(gt=0, le=256)] = 16
    """Games that are played at once, for `rollout_steps` each between updates."""
    rollout_steps: Count = 5
    value_weight: PositiveFloat = 0.5
    entropy_weight: NonNegativeFloat = 0.01
    max_gradient_norm: PositiveFloat = 40.0
    """The gradient is scaled down to this length."""


class PseudoCounts(DeepSettings):
    bonus: Literal["inverse_sqrt", "inverse", "prediction_gain"] = "inverse_sqrt"
    """What is made of a frame's pseudo-count."""
    bonus_scale: NonNegativeFloat = 0.05


class CountingQ(PseudoCounts, EpsilonGreedy):
    monte_carlo_mix: Probability = 0.1


class CountingActorCritic(PseudoCounts, ActorCriticSettings):
    bonus_scale: NonNegativeFloat = 0.01


PROTOCOLS: dict[str, dict[str, Any]] = {
    "text": {},
    "published": {
        "sort_before_mixing": False,
        "warmup_policy": "own",
        "replay_sampling": "permutation",
        "game_start": "fire_then_idle",
        "after_lost_life": "fire_then_idle",
        "screen": "opencv_grey",
    },
}
"""Each protocol's departures from the defaults. `published` is the authors' code."""
