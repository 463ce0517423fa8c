import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import particleq
from particleq import FiniteMDP, UserError
from particleq.analysis.references import reference
from particleq.domains.maze import read_maze
from particleq.tabular.inspection import particles_of


def two_states():
    transitions = np.zeros((2, 2, 2))
    transitions[:, 0, 0] = transitions[:, 1, 1] = 1
    return transitions, np.array([[0.0, 0], [0, 1]])


def test_scores_have_a_row_for_each_epoch_and_phase():
    scores = particleq.train("chain", "pql_w_w", protocol="published", epochs=2)
    assert list(scores) == ["epoch", "phase", "score", "total_reward", "finished_episodes"]
    assert list(scores["epoch"]) == [1, 1, 2, 2]
    assert list(scores["phase"]) == ["online", "offline"] * 2
    assert set(scores["finished_episodes"]) == {10}
    assert np.allclose(scores["score"] * 10, scores["total_reward"])


def test_an_epoch_scores_its_finished_episodes_or_else_its_unfinished_one():
    costly = FiniteMDP.from_arrays([[[1]]], [[-1]])
    for length, row in ((4, [-4, -10, 2]), (50, [-10, -10, 0])):
        scores = particleq.train(
            costly, "ql_egreedy", epochs=1, steps_per_epoch=10, episode_length=length
        )
        assert scores.iloc[:, 2:].to_numpy().tolist() == [row, row]


def test_a_cut_is_no_terminal_state():
    session = particleq.start(
        FiniteMDP.from_arrays([[[1]]], [[1]]), "ql_egreedy", episode_length=1, gamma=0.5
    )
    session.finish()
    assert session.values(0) == pytest.approx([2])


def test_a_run_is_the_same_in_any_strides():
    settings = {"seed": 3, "protocol": "published", "epochs": 5}
    session = particleq.start("six_arms", "double_pql_v_w", **settings)
    for stride in (1, 999, 7, 2500, 10**6):
        session.advance(stride)
    pd.testing.assert_frame_equal(
        session.scores(), particleq.train("six_arms", "double_pql_v_w", **settings)
    )


def test_the_priors():
    assert (
        particles_of(particleq.start("chain", "pql_w_w", particles=5), 0).tolist()
        == [[0, 100, 200, 300, 400]] * 2
    )
    tables = particleq.start("taxi", "bql_boot").memory.belief.members.values
    assert (tables.mean(), tables.std()) == pytest.approx((7.5, 15), abs=0.3)


def test_particles_reach_the_exact_values_of_a_deterministic_domain():
    session = particleq.start("loop", "pql_w_w")
    session.finish()
    exact = reference(particleq.experiment("loop", "pql_w_w")).q[0, 1]
    assert particles_of(session, 0)[1] == pytest.approx(exact, rel=1e-3)


def test_boltzmann_samples_offline_only_under_its_own_policy():
    for policy, visits in (("best_mean", 2000), ("own", 4000)):
        session = particleq.start("chain", "ql_boltzmann", epochs=2, offline_policy=policy)
        session.finish()
        assert session.memory.visits.sum() == visits


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"domain": "chian"}, "Did you mean 'chain'"),
        ({"algorithm": "pql_ww"}, "Did you mean 'pql_w_w'"),
        ({"protocol": "publishd"}, "Did you mean 'published'"),
        ({"partciles": 3}, "Did you mean 'particles'"),
        ({"q_min": 400}, "must be below q_max"),
        ({"particles": -1}, "particles"),
        ({"particles": True}, "must be a number"),
        ({"particles": [2, 3]}, "not a list"),
        ({"gamma": 1}, "gamma"),
        ({"q_max": float("nan")}, "q_max"),
        ({"seed": -1}, "seed"),
        ({"domain": "CartPole-v1"}, "no transition table"),
        ({"domain": "deep_sea", "size": 300, "particles": 10_000}, "must not exceed"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(UserError, match=message):
        particleq.train(**{"domain": "chain", "algorithm": "pql_w_w"} | arguments)


def test_settings_as_people_type_them():
    typed = particleq.experiment(
        "Chain", "PQL_W_W", Particles="1e1", own_rank="false", gamma="9e-1"
    )
    assert typed.about == particleq.experiment("chain", "pql_w_w", particles=10, gamma=0.9).about


def test_a_users_general_setting_beats_a_shipped_special_case():
    config = {"settings": {"gamma": 0.5}, "domain_settings": {"taxi": {"gamma": 0.6}}}
    cells = [particleq.experiment(name, "pql_w_w", config=config) for name in ("six_arms", "taxi")]
    assert [cell.settings.gamma for cell in cells] == [0.5, 0.6]


def test_arrays_and_their_derived_settings():
    mdp = FiniteMDP.from_arrays(*two_states())
    settings = particleq.experiment(mdp, "pql_v_m", gamma=0.9).settings
    assert (settings.q_min, settings.q_max) == (0, 10)
    assert particleq.experiment(mdp, "pql_v_m", q_max=3).settings.q_max == 3
    assert particleq.train(mdp, "pql_v_m", gamma=0.9, epochs=3)["score"].iloc[-1] == 999
    ending = FiniteMDP.from_arrays(two_states()[0], np.zeros((2, 2)), terminal=[1])
    assert ending.outcomes(0, 1) == [(1, particleq.TERMINAL, 0)]


@pytest.mark.parametrize(
    ("array", "index", "value", "message"),
    [
        (0, (1, 0, 0), 0.9, "State 1, action 0 has probabilities that sum to 0.9"),
        (0, (0, 1), (-1, 2), "State 0, action 1 has a negative"),
        (0, (0, 1, 1), np.nan, "State 0, action 1 has a negative or NaN"),
        (1, (1, 1), np.nan, "State 1, action 1 has a reward that is NaN"),
    ],
)
def test_a_bad_entry_is_named(array, index, value, message):
    arrays = two_states()
    arrays[array][index] = value
    with pytest.raises(UserError, match=message):
        FiniteMDP.from_arrays(*arrays)


def test_a_wrong_shape_is_named():
    transitions, rewards = two_states()
    with pytest.raises(UserError, match=r"rewards has shape \(2,\). With 2 states and 2 actions"):
        FiniteMDP.from_arrays(transitions, rewards[0])
    with pytest.raises(UserError, match="state 1, action 0"):
        FiniteMDP.from_arrays([[[1, 0]], [[1]]], rewards)


def test_a_hundred_thousand_states():
    n, pairs = 100_000, np.arange(200_000)
    moves = sparse.coo_array((np.ones(2 * n), (pairs, (pairs // 2 + 1) % n)))
    mdp = FiniteMDP.from_arrays(moves, np.tile([0, 1], (n, 1)))
    scores = particleq.train(mdp, "pql_v_m", epochs=1)
    assert scores["total_reward"].iloc[-1] > 0.9 * 400_000


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
def test_gymnasium_tables(env_id):
    env = gymnasium.make(env_id)
    cell = particleq.experiment(env, "pql_v_m")
    assert cell.settings.episode_length == env.spec.max_episode_steps
    known = reference(cell)
    assert cell.settings.q_min <= known.q.max(axis=1).min() < known.q.max() <= cell.settings.q_max
    final = particleq.train(env, "pql_v_m").query("phase == 'offline'").tail(10)
    assert final["score"].mean() > known.best_score - 0.5 * abs(known.best_score)


def test_a_maze_as_windows_saves_it(tmp_path):
    (tmp_path / "clean").write_text("S.#\n.FG\n")
    (tmp_path / "saved").write_bytes(b"\xef\xbb\xbf\r\ns.#  \r\n\r\n.fg")
    assert read_maze(tmp_path / "saved") == read_maze(tmp_path / "clean")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S.x\n..G", "line 1: 'X'"),
        ("S..\n.G", "line 2: 2 cells"),
        ("S..", "no goal"),
        ("SG" + "F" * 30, "more than"),
    ],
)
def test_a_bad_maze_is_named(text, message, tmp_path):
    (tmp_path / "maze").write_text(text)
    with pytest.raises(UserError, match=message):
        read_maze(tmp_path / "maze")


def test_a_users_protocol_beats_shipped_values_and_leaves_other_protocols_alone():
    mine = {"steps_per_epoch": 50, "episode_length": 5}
    config = {"protocol_settings": {"text": mine, "short": mine}}
    lengths = [
        (settings.steps_per_epoch, settings.episode_length, settings.q_max)
        for protocol in ("text", "short", "published")
        for settings in [particleq.experiment("taxi", "pql_v_m", protocol, config=config).settings]
    ]
    assert lengths == [(50, 5, 15), (50, 5, 15), (5000, None, 15)]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"settings": 5}, "settings"),
        ({"algorithm_settings": {"pql_v_m": {"epsilon": 0.1}}}, "has no setting epsilon"),
        (
            {
                "custom_domains": {
                    "x": {"gymnasium": "FrozenLake-v1", "arguments": {"map_name": None}}
                }
            },
            "another MDP each time",
        ),
    ],
)
def test_a_bad_config_is_named(config, message):
    with pytest.raises(UserError, match=message):
        particleq.train("chain", "pql_v_m", config=config)
