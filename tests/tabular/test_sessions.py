"""Looking into a run, saving it and going on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import particleq
from particleq import UserError
from particleq.domains import solvers
from particleq.sources import PROJECT
from particleq.tabular.saving import load_run

EXAMPLE = PROJECT / "examples/count_bonus.py"


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.scores(), other.scores(), check_exact=True)
    assert (one.q_table() == other.q_table()).all()


def finished(*arguments, **settings):
    run = particleq.start(*arguments, **settings)
    run.finish()
    return run


def test_a_run_shows_its_values_policy_and_particles():
    run = particleq.start("loop", "double_pql_w_w")
    assert (run.policy() == 0.5).all()
    run.finish()
    assert run.particles().shape == (9, 2, 20)
    assert run.q_table() == pytest.approx(run.particles().mean(axis=2))
    assert (run.q_table()[3] == run.values(3)).all()
    assert (run.particles()[3] == run.particles(3)).all()
    assert solvers.expected_score(run.mdp, run.policy(), 1000) == pytest.approx(400)


def test_the_policy_is_the_agents_own_where_offline_play_is():
    run = particleq.start("chain", "bql_boot", offline_policy="own")
    votes = np.eye(2)[run.particles().argmax(axis=1)].sum(axis=1)
    assert ((run.policy() > 0) == (votes >= 10)).all()


def test_an_agent_without_particles_says_so():
    with pytest.raises(UserError, match="rmax has no particles"):
        particleq.start("chain", "rmax").particles()


@pytest.mark.parametrize("algorithm", ["double_pql_w_w", "bql_boot", "rmax", "count_bonus"])
def test_a_saved_run_goes_on_as_if_it_had_never_stopped(algorithm, tmp_path):
    settings = {"seed": 4, "protocol": "published", "config": {"agent_files": [EXAMPLE]}}
    run = particleq.start("six_arms", algorithm, epochs=3, **settings)
    run.advance(1234)
    run.save(tmp_path / "run")
    agent = EXAMPLE if algorithm == "count_bonus" else None
    for epochs in (None, 5):
        loaded = load_run(tmp_path / "run", agent, epochs)
        assert_same(loaded, run)
        loaded.finish()
        assert_same(loaded, finished("six_arms", algorithm, epochs=epochs or 3, **settings))


@pytest.mark.filterwarnings("ignore:.*other code")
def test_a_run_saved_in_format_1_goes_on():
    run = load_run(Path(__file__).with_name("format_1_session.npz"))
    run.finish()
    assert_same(run, finished("chain", "pql_w_w", epochs=2))


def test_what_cannot_go_on_is_named(tmp_path):
    file = tmp_path / "run"
    finished("chain", "count_bonus", epochs=2, config={"agent_files": [EXAMPLE]}).save(file)
    with pytest.raises(UserError, match="is a run of count_bonus"):
        load_run(file)
    with pytest.raises(UserError, match="beyond 1 epochs"):
        load_run(file, EXAMPLE, epochs=1)
    (tmp_path / "new.py").write_text(EXAMPLE.read_text().replace("gamma, bonus)", "gamma, 0.0)"))
    with pytest.raises(UserError, match=r"another memory\.bonus"):
        load_run(file, tmp_path / "new.py")

    whole = file.read_bytes()
    for damaged in (b"", whole[:-100], whole[:200] + bytes(8) + whole[208:]):
        file.write_bytes(damaged)
        with pytest.raises(UserError, match="damaged"):
            load_run(file, EXAMPLE)
    np.savez(tmp_path / "pickled.npz", about=np.array([{}]))
    with pytest.raises(UserError, match="damaged"):
        load_run(tmp_path / "pickled.npz")
