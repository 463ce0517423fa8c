import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from particleq import FiniteMDP, UserError
from particleq.domains.solvers import value_iteration


def corridor(n=4):
    """Both actions lead on, and the step into the last state pays 1."""
    moves, pay = np.zeros((n, 2, n)), np.zeros((n, 2))
    moves[range(n), :, np.minimum(np.arange(n) + 1, n - 1)] = 1
    pay[n - 2] = 1
    return moves, pay


@pytest.mark.parametrize(
    "terminal",
    [3, [3], {3}, [3.0], [0, 0, 0, 1], np.eye(4)[3], [False] * 3 + [True], pd.Series([0, 0, 0, 1])],
)
def test_a_terminal_state_in_any_form(terminal):
    mdp = FiniteMDP.from_arrays(*corridor(), terminal=terminal)
    assert value_iteration(mdp, 0.9)[:, 0] == pytest.approx([0.81, 0.9, 1, 0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"terminal": [0, 0, 1]}, "each state once"),
        ({"terminal": [[0, 0], [0, 1]]}, "mask of shape"),
        ({"terminal": [True]}, "mask of shape"),
        ({"terminal": [2.5]}, "state numbers"),
        ({"terminal": [-1]}, "state numbers"),
        ({"terminal": [0]}, "start in a terminal state"),
        ({"terminal": [2]}, "State 2 is terminal, so its reward of 1 would never be paid"),
        ({"start": True}, "start must be"),
        ({"start": [0, 1]}, "start must be"),
        ({"start": pd.Series([1, 0, 0, 0], [2, 0, 1, 3])}, "out of order"),
        ({"rewards": np.ones((4, 2)) * 1j}, "complex"),
        ({"rewards": np.ma.masked_equal(np.eye(4, 2), 1)}, "masked"),
        ({"transitions": corridor()[0].swapaxes(0, 1)}, "from_mdptoolbox"),
        ({"transitions": [sparse.eye_array(4)] * 2}, "sparse.*from_mdptoolbox"),
    ],
)
def test_what_would_be_misread_is_refused(changes, message):
    moves, pay = corridor()
    with pytest.raises(UserError, match=message):
        FiniteMDP.from_arrays(**{"transitions": moves, "rewards": pay} | changes)


def test_two_states_need_a_boolean_mask():
    with pytest.raises(UserError, match="mask or a list"):
        FiniteMDP.from_arrays(*corridor(2), terminal=[0, 1])


def test_a_terminal_state_may_share_the_reward_of_all():
    moves, _ = corridor()
    arriving = np.zeros(moves.shape)
    arriving[:, :, 3] = 5
    for rewards, value in ((arriving, 5 * 0.81), (-np.ones((4, 2)), -2.71)):
        mdp = FiniteMDP.from_arrays(moves, rewards, terminal=3)
        assert value_iteration(mdp, 0.9)[0, 0] == pytest.approx(value)


def objects(matrices):
    array = np.empty(len(matrices), object)
    array[:] = [sparse.csr_matrix(matrix) for matrix in matrices]
    return array


@pytest.mark.parametrize(("n_states", "n_actions"), [(4, 2), (3, 3), (1, 2), (3, 1)])
def test_every_layout_gives_the_same_model(n_states, n_actions):
    generator = np.random.default_rng(0)
    moves = generator.dirichlet(np.ones(n_states), (n_states, n_actions))
    pay = generator.normal(size=moves.shape)
    expected = FiniteMDP.from_arrays(moves, pay)
    assert [*zip(*expected.outcomes(0, n_actions - 1), strict=True)][2] == tuple(pay[0, -1])

    stacked = (sparse.csr_array(array.reshape(-1, n_states)) for array in (moves, pay))
    assert FiniteMDP.from_arrays(*stacked).digest == expected.digest
    for form in (np.array, np.ndarray.tolist, objects, lambda m: tuple(map(sparse.coo_array, m))):
        by_action = form(moves.swapaxes(0, 1))
        made = FiniteMDP.from_mdptoolbox(by_action, form(pay.swapaxes(0, 1)))
        assert made.digest == expected.digest
        by_state = pay[:, :1, 0].repeat(n_actions, axis=1)
        digests = {
            FiniteMDP.from_mdptoolbox(by_action, rewards).digest
            for rewards in (by_state, by_state[:, 0], sparse.csr_array(by_state))
        }
        assert digests == {FiniteMDP.from_arrays(moves, by_state).digest}
