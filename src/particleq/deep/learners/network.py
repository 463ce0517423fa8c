"""The network: one shared trunk, and all the heads as two batched layers.

An agent's `network` is called as `network(shape, actions, settings)`, and gives a module that
maps observations (batch, *shape) to float32 outputs (batch, actions, n). `shape` starts with the
history: (1, size) for vectors, (4, 84, 84) for Atari, (1, channels, height, width) for images.
"""

import math

import torch
from torch import Tensor, nn

from particleq.deep.hyperparameters import Categorical, DeepSettings, Ensemble, Quantiles
from particleq.deep.machine import free_memory, gigabytes
from particleq.errors import UserError

Shape = tuple[int, ...]

# The kernel and stride of each convolution, by the least side of the images that they suit.
_CONVOLUTIONS = {64: [(8, 4), (4, 2), (3, 1)], 20: [(4, 2), (3, 2)], 3: [(3, 1)], 1: [(1, 1)]}
# A float32 weight, its gradient, two averages and the target's, and a checkpoint of them.
_BYTES_PER_WEIGHT = 40


def require_room(weights: int) -> None:
    free, under = free_memory()
    if (needed := weights * _BYTES_PER_WEIGHT) > free:
        raise UserError(
            f"A network of {weights:,} weights needs {gigabytes(needed)} of memory, and {under} "
            f"has {gigabytes(free)} free. Lower heads, head_units or dense_units."
        )


class DenseTrunk(nn.Module):
    """One layer, for vectors."""

    def __init__(self, shape: Shape, settings: DeepSettings) -> None:
        super().__init__()
        self.features = settings.dense_units
        require_room(math.prod(shape) * self.features)
        dense = nn.Linear(math.prod(shape), self.features)
        nn.init.xavier_uniform_(dense.weight)
        nn.init.zeros_(dense.bias)
        self.layers = nn.Sequential(nn.Flatten(), dense, nn.ReLU(True))
        self.gain = 1.0

    def amplify(self, gain: float) -> None:
        """Keep the function, but let each step of the weights change it `gain` times as much."""
        self.gain *= gain
        self.get_parameter("layers.1.weight").data /= gain

    def inputs(self, observations: Tensor) -> Tensor:
        return observations.flatten(1) if self.gain == 1 else self.gain * observations.flatten(1)

    def forward(self, observations: Tensor) -> Tensor:
        return self.layers(self.inputs(observations).to(next(self.parameters()).dtype))


class ImageTrunk(nn.Module):
    """Convolutions that fit the size of the images, which go from 0 to 255. Atari's are DQN's."""

    def __init__(self, shape: Shape, settings: DeepSettings) -> None:
        super().__init__()
        plan = next(plan for side, plan in _CONVOLUTIONS.items() if min(shape[-2:]) >= side)
        channels = (math.prod(shape[:-2]), *settings.filters)
        convolutions = [
            nn.Conv2d(channels[i], channels[i + 1], size, stride)
            for i, (size, stride) in enumerate(plan)
        ]
        self.layers = nn.Sequential()
        for convolution in convolutions:
            nn.init.xavier_uniform_(convolution.weight)
            nn.init.zeros_(convolution.bias)  # type: ignore[arg-type]
            self.layers.extend([convolution, nn.ReLU(True)])
        self.layers.to(memory_format=torch.channels_last)
        self.features = self(torch.zeros(1, *shape)).numel()

    def forward(self, observations: Tensor) -> Tensor:
        # Channels last, by way of a stack: a third of the time of `to(memory_format=...)`.
        pixels = torch.stack(observations.flatten(1, -3).unbind(1), dim=-1)
        pixels = pixels.to(next(self.parameters()).dtype).div_(255)
        return self.layers(pixels.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)


class SpacedPrior(nn.Module):
    """Fixed offsets, evenly spaced at every state and action.

    Which head gets which offset is a fixed random function of the state and action.
    One constant per head would be the same as a bias, which training removes from all
    states at once; these it must cancel state by state.
    """

    projection: Tensor
    offsets: Tensor

    def __init__(self, inputs: int, actions: int, offsets: Tensor) -> None:
        """Draw the random projection whose ranks deal out the `offsets`."""
        super().__init__()
        self.register_buffer("projection", torch.randn(inputs, actions * len(offsets)))
        self.register_buffer("offsets", offsets)

    def forward(self, observations: Tensor) -> Tensor:
        """Return offsets of shape (batch, actions, heads)."""
        keys = observations.flatten(1).float() @ self.projection
        return self.offsets[keys.unflatten(1, (-1, len(self.offsets))).argsort()]


def _glorot(heads: int, outputs: int, inputs: int) -> nn.Parameter:
    limit = math.sqrt(6 / (inputs + outputs))
    return nn.Parameter(torch.empty(heads, outputs, inputs).uniform_(-limit, limit))


class QNetwork(nn.Module):
    """Maps observations to outputs of shape (batch, actions, heads * atoms).

    The output layer is always float32: the gaps between action values are finer than
    bfloat16 resolves.
    """

    def __init__(
        self, shape: Shape, actions: int, settings: DeepSettings, heads: int = 1, atoms: int = 1
    ) -> None:
        """Draw float32 weights from torch's global generator."""
        super().__init__()
        self.actions, self.heads, units = actions, heads, settings.head_units
        self.trunk = ImageTrunk(shape, settings) if len(shape) > 2 else DenseTrunk(shape, settings)
        require_room(heads * units * (self.trunk.features + actions * atoms))
        self.hidden_weight = _glorot(heads, units, self.trunk.features)
        self.hidden_bias = nn.Parameter(torch.zeros(heads, units, 1))
        self.output_weight = _glorot(heads, actions * atoms, units)
        self.output_bias = nn.Parameter(torch.zeros(heads, actions * atoms, 1))
        self.prior: nn.Module | None = None
        """Never trained, and added to the outputs."""

    def forward(self, observations: Tensor) -> Tensor:
        features = self.trunk(observations)
        if features.requires_grad:  # the trunk's gradient is the mean of the heads'
            features.register_hook(lambda gradient: gradient / self.heads)
        hidden = (self.hidden_weight.flatten(0, 1) @ features.T).unflatten(0, (self.heads, -1))
        hidden = (hidden + self.hidden_bias).relu_()
        outputs = torch.baddbmm(self.output_bias, self.output_weight, hidden)
        outputs = outputs.unflatten(1, (self.actions, -1)).permute(3, 1, 0, 2).flatten(2)
        return outputs if self.prior is None else outputs + self.prior(observations)


def single_head(shape: Shape, actions: int, settings: DeepSettings) -> QNetwork:
    return QNetwork(shape, actions, settings)


def distribution(shape: Shape, actions: int, settings: Categorical | Quantiles) -> QNetwork:
    return QNetwork(shape, actions, settings, atoms=settings.atoms)


def policy_and_value(shape: Shape, actions: int, settings: DeepSettings) -> QNetwork:
    """A logit for each action, and then the state's value."""
    return QNetwork(shape, actions + 1, settings)


def ensemble(shape: Shape, actions: int, settings: Ensemble) -> QNetwork:
    network = QNetwork(shape, actions, settings, heads=settings.heads)
    if settings.output_bias_init == "glorot":  # TensorFlow takes a vector's length as both fans
        limit = math.sqrt(3 / actions)
        network.output_bias.data.uniform_(-limit, limit)
    spaced = torch.linspace(settings.q_min, settings.q_max, settings.heads)
    if settings.start == "spaced_bias":
        network.output_bias.data += spaced[:, None, None]
    if settings.start == "spaced_prior":
        network.prior = SpacedPrior(math.prod(shape), actions, spaced)
    return network
