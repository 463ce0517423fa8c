"""Checks a user's transition and reward arrays, and turns them into outcome lists."""

from collections.abc import Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from particleq.domains.mdp import MAX_STATES, TERMINAL
from particleq.errors import UserError

_TOOLBOX = "`FiniteMDP.from_mdptoolbox` takes a dense or sparse matrix for each action."


def read_arrays(
    transitions: Any, rewards: Any, start: ArrayLike, terminal: ArrayLike
) -> tuple[int, NDArray, NDArray, NDArray, NDArray, NDArray]:
    """The fields of a `FiniteMDP`, which checks their values."""
    matrix = _transition_matrix(transitions)
    n_states = matrix.shape[1]
    n_actions = matrix.shape[0] // n_states
    ends, starts = _terminal_mask(terminal, n_states), _start_probabilities(start, n_states)
    if starts.any() and not starts[~ends].any():
        raise UserError("Every episode would start in a terminal state. Check `start`.")

    # A terminal state is never left, so its transitions become a plain ending.
    live = ~ends[matrix.row // n_actions]
    dead_pairs = np.flatnonzero(np.repeat(ends, n_actions))
    pair = np.concatenate([matrix.row[live], dead_pairs])
    successor = np.concatenate([matrix.col[live], dead_pairs // n_actions])
    probability = np.concatenate([matrix.data[live], np.ones(len(dead_pairs))])
    table = _reward_matrix(rewards, n_states, n_actions)
    _refuse_unpaid(table, ends, n_actions)
    reward = table[pair, successor if table.shape[1] > 1 else np.zeros_like(pair)]
    reward[ends[pair // n_actions]] = 0

    order = np.argsort(pair, kind="stable")
    offsets = np.searchsorted(pair[order], np.arange(n_states * n_actions + 1))
    next_state = np.where(ends[successor], TERMINAL, successor).astype(np.int64)
    return n_actions, offsets, probability[order], next_state[order], reward[order], starts


def read_toolbox(transitions: Any, rewards: Any) -> tuple[Any, Any]:
    """Pymdptoolbox's `P[a][s, s']` and `R[s]`, `R[s, a]` or `R[a][s, s']`, in our layout."""
    matrix = _interleaved(transitions, "transitions")
    n_states, n_actions = matrix.shape[1], len(transitions)
    if _holds_matrices(rewards, "rewards"):
        return matrix, _interleaved(rewards, "rewards")
    rewards = _numbers(rewards, "rewards")
    if rewards.shape == (n_states,):
        rewards = np.repeat(rewards[:, None], n_actions, axis=1)
    return matrix, rewards


def _is_list(given: Any) -> bool:
    return isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim > 0)


def _holds_matrices(given: Any, name: str) -> bool:
    if isinstance(given, np.matrix) or not _is_list(given):  # a matrix's rows are matrices too
        return False
    return len(given) > 0 and _numbers(given[0], name).ndim == 2


def _interleaved(matrices: Any, name: str) -> sparse.csr_array:
    """One matrix with the row `state * actions + action`, from one for each action."""
    each = (
        [_numbers(matrix, name) for matrix in matrices] if _holds_matrices(matrices, name) else []
    )
    if not each or {matrix.shape for matrix in each} != {(each[0].shape[0],) * 2}:
        raise UserError(f"{name} must hold a matrix of shape (states, states) for each action.")
    stacked = sparse.vstack([sparse.csr_array(matrix) for matrix in each], format="csr")
    return stacked[np.arange(stacked.shape[0]).reshape(len(each), -1).T.ravel()]


def _numbers(given: Any, name: str) -> Any:
    """`given` as a dense or sparse array of floats, unless that would lose something."""
    if _is_list(given) and any(map(sparse.issparse, given)):
        raise UserError(f"{name} is a list of sparse matrices. {_TOOLBOX}")
    for labels in map(list, getattr(given, "axes", ())):  # of a pandas table
        if set(labels) == set(range(len(labels))) and labels != sorted(labels):
            raise UserError(f"The labels of {name} are out of order. Sort them first.")
    try:
        if not np.iscomplexobj(given) and not np.ma.is_masked(given):
            return given.astype(float) if sparse.issparse(given) else np.asarray(given, float)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} is not a rectangular array of numbers{_ragged(given)}.") from error
    raise UserError(f"{name} holds complex or masked numbers.")


def _ragged(given: Any) -> str:
    """Where nested lists stop being rectangular."""
    if isinstance(given, list | tuple) and all(isinstance(row, list | tuple) for row in given):
        for state, row in enumerate(given):
            if len(row) != len(given[0]):
                return f": state {state} has {len(row)} actions and state 0 has {len(given[0])}"
            for action, entry in enumerate(row):
                if np.shape(entry) != np.shape(given[0][0]):
                    return f": state {state}, action {action} differs from state 0, action 0"
    return ""


def _transition_matrix(transitions: Any) -> sparse.coo_array:
    transitions = _numbers(transitions, "transitions")
    shape = transitions.shape
    cube = len(shape) == 3 and shape[0] == shape[2] and 0 not in shape
    stacked = sparse.issparse(transitions) and len(shape) == 2 and 0 not in shape
    if not (cube or (stacked and shape[0] % shape[1] == 0)):
        raise UserError(
            f"transitions has shape {shape}. It must be (states, actions, states), "
            f"or a sparse matrix of shape (states * actions, states). {_TOOLBOX}"
        )
    if shape[-1] > MAX_STATES:
        raise UserError(f"The domain has more than {MAX_STATES:,} states.")
    matrix = sparse.coo_array(transitions.reshape(-1, shape[-1]))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _reward_matrix(rewards: Any, n_states: int, n_actions: int) -> sparse.csr_array:
    """A row for each state and action, with one column or one for each next state."""
    table, pairs = _numbers(rewards, "rewards"), n_states * n_actions
    shapes = [(n_states, n_actions), (n_states, n_actions, n_states)]
    if table.shape not in shapes + [(pairs, n_states)] * sparse.issparse(table):
        raise UserError(
            f"rewards has shape {table.shape}. With {n_states} states and {n_actions} actions it "
            f"must be {shapes[0]} or {shapes[1]}, or a sparse matrix of shape {(pairs, n_states)}."
        )
    matrix = sparse.coo_array(table.reshape(pairs, -1))
    if len(faults := matrix.row[~np.isfinite(matrix.data)]):
        state, action = divmod(faults[0], n_actions)
        raise UserError(f"State {state}, action {action} has a reward that is NaN or infinite.")
    return matrix.tocsr()


def _refuse_unpaid(rewards: sparse.csr_array, ends: NDArray[np.bool_], n_actions: int) -> None:
    """A terminal state pays nothing, so it may only share a reward that all states have."""
    entries = rewards.tocoo()
    state, action = np.divmod(entries.row, n_actions)
    if not (unpaid := ends[state] & (entries.data != 0)).any():
        return
    kinds = np.column_stack([action, entries.col, entries.data])
    _, kind, states_with = np.unique(kinds, axis=0, return_inverse=True, return_counts=True)
    if len(lost := np.flatnonzero(unpaid & (states_with[kind] < len(ends)))):
        raise UserError(
            f"State {state[lost[0]]} is terminal, so its reward of {entries.data[lost[0]]:g} would "
            "never be paid. Give it to the steps that enter the state, or set it to 0."
        )


def _state_numbers(numbers: NDArray, n_states: int, name: str) -> NDArray[np.int64]:
    if not np.isin(numbers, np.arange(n_states)).all():
        raise UserError(f"{name} must hold state numbers from 0 to {n_states - 1}.")
    return numbers.astype(np.int64)


def _terminal_mask(terminal: Any, n_states: int) -> NDArray[np.bool_]:
    terminal = sorted(terminal) if isinstance(terminal, Set) else terminal
    given = np.atleast_1d(_numbers(terminal, "terminal"))
    flags = np.asarray(terminal).dtype == bool
    repeats = len(np.unique(given)) < given.size
    if given.shape == (n_states,) and np.isin(given, (0, 1)).all():
        if flags or repeats:
            return given == 1
        raise UserError(
            f"terminal={terminal} may be a mask or a list of states. Write True and False."
        )
    if flags or repeats or given.ndim > 1:
        raise UserError(
            f"terminal must list each state once, or be a mask of shape ({n_states},). "
            f"It has shape {given.shape}."
        )
    return np.isin(np.arange(n_states), _state_numbers(given, n_states, "terminal"))


def _start_probabilities(start: Any, n_states: int) -> NDArray[np.float64]:
    given = _numbers(start, "start")
    if given.ndim == 0 and np.asarray(start).dtype != bool:
        return 1.0 * (np.arange(n_states) == _state_numbers(given, n_states, "start"))
    if given.shape != (n_states,) or sparse.issparse(given):
        raise UserError(f"start must be one state, or a probability for each of {n_states} states.")
    return given.copy()
