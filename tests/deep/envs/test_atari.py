"""Atari's fast paths, split calls and saved states, against a direct use of ALE."""

import json
import subprocess
import sys

import ale_py
import cv2
import numpy as np
import pytest
from ale_py import roms

from particleq.deep.checkpoints import decode, encode
from particleq.deep.envs.atari_emulator import CONSTANT_START_GAMES
from particleq.deep.games.atari import FIRE, NOOP, Atari
from particleq.deep.hyperparameters import DeepSettings

PROTOCOLS = {
    "text": {},
    "published": {
        "game_start": "fire_then_idle",
        "after_lost_life": "fire_then_idle",
        "screen": "opencv_grey",
    },
}


def make_env(game, protocol, seed=0, **settings):
    env = Atari(game, DeepSettings(**PROTOCOLS[protocol], **settings), training=True)
    env.reset(seed=seed)
    return env


def draw_actions(env, count):
    return np.random.default_rng(0).integers(env.action_space.n, size=count)


def collect_steps(env, actions):
    """Return the results of all steps, and of the resets between them."""
    results = []
    for action in actions:
        results.append(env.step(action))
        if any(results[-1][2:4]):
            results.append(env.reset())
    return results


def get_frame_number(env):
    return env.ale.getEpisodeFrameNumber()


# Air Raid has the PAL palette and odd indices, Asteroids flickers, and Enduro scrolls.
@pytest.mark.parametrize("game", ["air_raid", "asteroids", "enduro", "montezuma_revenge"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_frames_equal_those_computed_from_full_screens(game, protocol):
    env, screens = make_env(game, protocol), []
    get_screen = env.ale.getScreenGrayscale if protocol == "text" else env.ale.getScreenRGB
    env.on_frame = lambda: screens.append(get_screen())
    for action in draw_actions(env, 100):
        frame = env.step(action)[0][-1]
        maximum = np.maximum(*screens[-2:])
        if protocol == "text":
            expected = cv2.resize(maximum, (84, 84), interpolation=cv2.INTER_AREA)
        else:
            gray = cv2.cvtColor(maximum, cv2.COLOR_RGB2GRAY)
            expected = cv2.resize(gray, (84, 84), interpolation=cv2.INTER_LINEAR)
        np.testing.assert_array_equal(frame, expected)


@pytest.mark.parametrize("game", ["breakout", "montezuma_revenge", "pong", "berzerk", "qbert"])
def test_episodes_equal_those_started_by_reset_game(game):
    # Restoring a stored start would change the frames of Berzerk and Q*bert.
    env = make_env(game, "published", max_noops=0)
    ale = ale_py.ALEInterface()
    ale.setInt("random_seed", 0)
    ale.setFloat("repeat_action_probability", 0.0)
    ale.loadROM(roms.get_rom_path(game))
    for actions in draw_actions(env, 150).reshape(5, -1):
        ale.reset_game()
        np.testing.assert_array_equal(env.render(), ale.getScreenRGB())
        gray = cv2.cvtColor(ale.getScreenRGB(), cv2.COLOR_RGB2GRAY)
        np.testing.assert_array_equal(env.observation, [cv2.resize(gray, (84, 84))] * 4)
        frames = [FIRE] * env.needs_fire
        for action in actions:
            info = env.step(action)[-1]
            for frame in frames + [env.actions[action]] * 4:
                ale.act(frame)
            frames = [FIRE] * (env.needs_fire and info["life_lost"])
            np.testing.assert_array_equal(env.ale.getRAM(), ale.getRAM())
            np.testing.assert_array_equal(env.render(), ale.getScreenRGB())
        env.reset()


def test_constant_start_games_name_existing_roms():
    assert set(roms.get_all_rom_ids()) >= CONSTANT_START_GAMES


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("call_limit", [0, 2, 100])
def test_split_calls_give_the_same_steps(protocol, call_limit):
    reference, env = (make_env("breakout", protocol, max_game_steps=70) for _ in range(2))
    env.start_reset(seed=0)
    assert get_frame_number(env) == 0
    assert not env.is_ready
    lost_life_count = 0
    for action in draw_actions(env, 250):
        for _ in range(call_limit):
            if not env.is_ready:
                frame_number = get_frame_number(env)
                env.play_pending_frames()
                assert 0 < get_frame_number(env) - frame_number <= 4
        was_ready, frame_number = env.is_ready, get_frame_number(env)
        if was_ready:
            np.testing.assert_array_equal(env.observation, reference.observation)
        result = env.step(action)
        np.testing.assert_equal(result, reference.step(action))
        lost_life_count += result[-1]["life_lost"]
        if was_ready and not result[-1]["life_lost"]:
            assert get_frame_number(env) - frame_number <= 5
        if any(result[2:4]):
            reference.reset()
            env.start_reset()
    assert lost_life_count > 0


def test_life_lost_in_pending_frames_is_reported_after_a_restore():
    # Without input the first ball is lost within 150 frames.
    env, restored = (make_env("breakout", "published") for _ in range(2))
    env.load_state_dict(env.state_dict() | {"unseen": [FIRE] + [NOOP] * 150})
    while not env.is_ready:
        env.play_pending_frames()
    assert env.ale.lives() == 4
    restored.load_state_dict(env.state_dict())
    for each in (env, restored):
        assert [each.step(0)[-1]["life_lost"] for _ in range(2)] == [True, False]


@pytest.mark.parametrize("game", ["breakout", "qbert"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_state_can_be_saved_between_all_calls_of_a_reset(game, protocol):
    env, restored = make_env(game, protocol), make_env(game, protocol, seed=5)
    env.start_reset(seed=0)
    states = [encode(env.state_dict())]
    while not env.is_ready:
        env.play_pending_frames()
        states.append(encode(env.state_dict()))
    assert len(states) > 3
    actions = draw_actions(env, 10)
    expected = collect_steps(env, actions)
    for state in states:
        restored.load_state_dict(decode(state))
        np.testing.assert_equal(collect_steps(restored, actions), expected)


@pytest.mark.parametrize("game", ["qbert", "montezuma_revenge", "pong"])
def test_restored_game_continues_exactly_across_episodes_and_restores(game):
    reference, env = (make_env(game, "published", max_game_steps=130) for _ in range(2))
    for actions in draw_actions(env, 300).reshape(6, -1):
        np.testing.assert_equal(collect_steps(env, actions), collect_steps(reference, actions))
        state = decode(encode(env.state_dict()))
        env = make_env(game, "published", seed=5, max_game_steps=130)
        env.load_state_dict(state)


@pytest.mark.parametrize("game", ["breakout", "space_invaders"])
@pytest.mark.parametrize(
    ("protocol", "extra_keys"), [("text", []), ("published", ["unseen"])], ids=["1", "2"]
)
def test_states_of_earlier_formats_continue(game, protocol, extra_keys):
    env, restored, restored_again = (make_env(game, protocol, seed) for seed in range(3))
    actions = draw_actions(env, 60)
    collect_steps(env, actions)
    state = env.state_dict()
    keys = ["emulator", "rng", "stack", "steps", *extra_keys]
    restored.load_state_dict({key: state[key] for key in keys})
    np.testing.assert_equal(collect_steps(restored, actions), collect_steps(env, actions))
    restored_again.load_state_dict(restored.state_dict())
    np.testing.assert_equal(collect_steps(restored_again, actions), collect_steps(env, actions))


def test_import_loads_neither_torch_nor_numba():
    code = "import json, sys, particleq.deep.games.atari; print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"torch", "numba"} & set(modules)
