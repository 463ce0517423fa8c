"""Gymnasium tasks: how their observations are read, and which are refused."""

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import pytest
from gymnasium import spaces

from particleq.deep import results
from particleq.deep.checkpoints import decode, encode
from particleq.deep.envs.training_env import NO_ACTION, TrainingEnv
from particleq.deep.games.observations import reader_of
from particleq.deep.run import train
from particleq.deep.saved_agent import load_agent
from particleq.deep.settings import Run
from particleq.deep.video import record
from particleq.errors import UserError


@pytest.mark.parametrize(
    ("space", "shape", "dtype", "top"),
    [
        (spaces.Box(0, 255, (30, 40, 3), np.uint8), (1, 3, 30, 40), np.uint8, 255),
        (spaces.Box(0, 255, (3, 30, 40), np.uint8), (1, 3, 30, 40), np.uint8, 255),
        (spaces.Box(0, 255, (30, 40), np.uint8), (1, 1, 30, 40), np.uint8, 255),
        (spaces.Box(0, 255, (2, 9, 9, 3), np.uint8), (1, 6, 9, 9), np.uint8, 255),
        (spaces.Box(0, 1, (10, 10, 10), bool), (1, 10, 10, 10), np.uint8, 255),
        (spaces.Box(0, 10, (7, 7, 3), np.int64), (1, 3, 7, 7), np.uint8, 250),
        (spaces.Box(0, 1, (8, 8, 3)), (1, 3, 8, 8), np.float32, 255),
        (spaces.Box(0, 255, (128,), np.uint8), (1, 128), np.float32, 1),
        (spaces.Box(-5, 5, (2, 3)), (1, 6), np.float32, 5),
    ],
)
def test_observations_become_scaled_frames(space, shape, dtype, top):
    frame = reader_of(space, flatten_images=False).read(space.high)
    assert (frame.shape, frame.dtype, frame.max()) == (shape, dtype, top)


def test_an_image_keeps_its_pixels_in_place_and_is_scaled_inside_a_dict():
    space = spaces.Box(0, 255, (4, 5, 3), np.uint8, seed=0)
    image = space.sample()
    assert reader_of(space, flatten_images=False).read(image)[0, 2, 1, 3] == image[1, 3, 2]
    both = reader_of(spaces.Dict(a=spaces.Discrete(2), b=space), flatten_images=False)
    assert both.read({"a": 1, "b": image})[0] == pytest.approx([0, 1, *image.ravel() / 255])


@pytest.mark.parametrize("part", [spaces.Text(5), gym.Space(), spaces.Sequence(spaces.Discrete(2))])
def test_an_unreadable_part_is_named(part):
    with pytest.raises(UserError, match=r"cannot read observation\['note'\]\[0\]"):
        reader_of(spaces.Dict(note=spaces.Tuple([part])), flatten_images=False)


class Lever(gym.Env):
    """The lit lever pays 10 most of the time, and the other a sure 1."""

    action_space = spaces.Discrete(2, start=5)
    PRIZE = 10

    def __init__(self, side=6, source=lambda env: env.np_random):
        self.observation_space, self.source = spaces.Box(0, 255, (side, side, 3), np.uint8), source
        self.own_rng = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lit = int(self.source(self).random() < 0.5)
        self.picture = np.full(self.observation_space.shape, 100, np.uint8)
        self.picture[:, :, self.lit] = 255
        return self.picture, {}

    def step(self, action):
        reward = self.PRIZE * (self.np_random.random() < 0.9) if action == 5 + self.lit else 1
        return self.picture, reward, True, False, {}


gym.register("Lever-v0", Lever, disable_env_checker=True)
gym.register("GlobalLever-v0", Lever, kwargs={"source": lambda env: np.random})
gym.register("OwnLever-v0", Lever, kwargs={"source": lambda env: env.own_rng})
SHORT = {"steps": 200, "warmup_steps": 200, "eval_steps": 400, "batch_size": 16}


@pytest.mark.parametrize("side", [2, 24])
def test_the_defaults_learn_from_images_and_unequal_rewards(tmp_path, side):
    run = Run.of("Lever-v0", "dqn", environment_kwargs={"side": side}, **SHORT)
    assert train(run, tmp_path, device="cpu")["score"].iloc[-1] > 8
    lever = Lever(side)
    assert load_agent(tmp_path, "cpu").act(lever.reset(seed=0)[0]) == 5 + lever.lit


@pytest.mark.parametrize("game", ["GlobalLever-v0", "OwnLever-v0"])
def test_a_task_that_ignores_its_seed_is_named_before_training(tmp_path, game):
    with pytest.raises(UserError, match="ignores its seed"):
        train(Run.of(game, "dqn"), tmp_path, device="cpu")
    assert not (tmp_path / results.RUN).exists()


def test_an_edited_task_does_not_get_the_old_score(small_run, tmp_path, monkeypatch):
    train(small_run("Lever-v0"), tmp_path, device="cpu")
    assert not results.read_run(tmp_path).differences(small_run("Lever-v0"))
    monkeypatch.setattr(Lever, "PRIZE", 20)
    with pytest.raises(UserError, match="the code of Lever-v0 has changed"):
        train(small_run("Lever-v0"), tmp_path, device="cpu")


@pytest.mark.parametrize(
    ("game", "package"),
    [
        ("CartPole-v1", "pygame"),
        ("MinAtar/Breakout-v1", "minatar"),
        ("MiniGrid-Empty-Random-5x5-v0", "minigrid"),
    ],
)
def test_known_tasks_train_restore_and_are_filmed(small_run, tmp_path, game, package):
    pytest.importorskip(package)
    run = small_run(game, steps=100, max_game_steps=15)
    original, rng = TrainingEnv(game, run.settings), np.random.default_rng(0)
    original.reset(seed=1)
    for _ in range(40):
        restored = TrainingEnv(game, run.settings)
        restored.reset(seed=2)
        restored.load_state_dict(decode(encode(original.state_dict())))
        for action in rng.integers(original.action_count, size=5):
            action = action if original.is_ready else NO_ACTION
            np.testing.assert_equal(restored.step(action), original.step(action))
    train(run, tmp_path, device="cpu")
    record(load_agent(tmp_path, "cpu"), tmp_path / "game.mp4")
    with imageio.get_reader(tmp_path / "game.mp4") as video:
        assert video.get_data(0).std() > 10
