"""A user's agent always runs the code that they wrote, and its faults are named."""

import copy
import dataclasses
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest

import particleq
from particleq import Settings, UserError, compiled
from particleq.sources import PROJECT
from particleq.tabular.registry import AGENTS, agents_in_file
from particleq.tabular.session import code_digest

EXAMPLE = (PROJECT / "examples/count_bonus.py").read_text()
FIXED = """
from pathlib import Path
import numpy as np
from particleq import Agent, compiled
{top}

def create(task, settings, generator):
    return ({start},)

@compiled
def act(memory, state, rng):
    return {action}

@compiled
def learn(memory, state, action, reward, next_state, rng):
    {learn}

@compiled
def values(memory, state, out):
    out[0] = out[1] = 0

agent = Agent("fixed", create, act, learn, values)
"""
SCORES = {0: 200, 1: 400}  # of always taking one action in Loop


def write(folder, top="", start="np.zeros(1)", action="0", learn="pass"):
    (folder / "fixed.py").write_text(FIXED.format(top=top, start=start, action=action, learn=learn))
    return {"agent_files": [str(folder / "fixed.py")]}


def score(agent, config=None):
    return particleq.train("loop", agent, epochs=1, config=config)["score"].iloc[0]


def python(script, **options):
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, **options)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_an_edit_to_a_module_or_a_data_file_takes_effect(tmp_path, monkeypatch, cache):
    (tmp_path / "agent/my_rules").mkdir(parents=True)
    (tmp_path / "agent/my_rules/choice.py").write_text("from .number import BESIDE")
    monkeypatch.syspath_prepend(tmp_path)
    top = "from my_rules import choice; from far import FAR; "
    top += "READ = int(Path(__file__).with_name('number.txt').read_text())"
    config = write(tmp_path / "agent", top, action="(choice.BESIDE + FAR + READ) % 2")
    for beside, far, read in [(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, 1), (0, 0, 0)]:
        (tmp_path / "agent/my_rules/number.py").write_text(f"BESIDE = {beside}")
        (tmp_path / "far.py").write_text(f"FAR = {far}")
        (tmp_path / "agent/number.txt").write_text(str(read))
        assert score("fixed", config) == SCORES[(beside + far + read) % 2]


ACTION = 0


@compiled
def chosen():
    return ACTION


@compiled
def always(memory, state, rng):
    return chosen()


def test_a_variant_runs_its_own_code_with_the_constants_of_now(monkeypatch, cache):
    stock = AGENTS["ql_egreedy"]
    variant, before = dataclasses.replace(stock, act=always), score(stock)
    digests = {code_digest(stock)}
    for action in SCORES:
        monkeypatch.setitem(globals(), "ACTION", action)
        digests.add(code_digest(variant))
        for twin in (variant, copy.copy(variant), copy.deepcopy(variant)):
            assert score(twin) == SCORES[action]
    assert len(digests) == 3
    assert score(stock) == before not in SCORES.values()


def test_agents_and_their_variants_reach_another_process(tmp_path):
    mine = agents_in_file(tmp_path / write(tmp_path, action="1")["agent_files"][0])["fixed"]
    agents = [AGENTS["ql_egreedy"], mine, dataclasses.replace(AGENTS["ql_egreedy"], act=mine.act)]
    assert pickle.loads(pickle.dumps(agents)) == agents
    script = (
        "import pickle, sys; from particleq.tabular.session import code_digest;"
        "print(*map(code_digest, pickle.load(sys.stdin.buffer)))"
    )
    said = python(script, stdin=subprocess.PIPE).communicate(pickle.dumps(agents))[0]
    assert said.decode().split() == list(map(code_digest, agents))


def test_a_file_may_define_a_variant_of_a_built_in_agent(tmp_path):
    (tmp_path / "variant.py").write_text(
        "import dataclasses; from particleq.tabular.registry import AGENTS\n"
        "stock = AGENTS['pql_v_m']; mine = dataclasses.replace(stock, name='mine')"
    )
    assert list(agents_in_file(tmp_path / "variant.py")) == ["mine"]


def test_processes_share_a_new_cache_and_mend_a_torn_one(tmp_path, cache):
    script = (
        f"import particleq, sys; config = {write(tmp_path, action='1')};"
        "print(particleq.train('loop', 'fixed', epochs=1, config=config)['score'][0]);"
        "assert 'torch' not in sys.modules"
    )
    started = [python(script) for _ in range(2)]
    assert [(float(each.communicate()[0]), each.returncode) for each in started] == [(400, 0)] * 2
    (stored,) = (file for file in cache.glob("kernels/*") if not file.suffix)
    whole = stored.read_bytes()
    stored.write_bytes(torn := whole[:2000] + bytes(2000) + whole[4000:])
    assert float(python(script).communicate()[0]) == 400
    assert stored.read_bytes() != torn


def test_it_trains_without_a_place_for_the_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    assert score("fixed", write(tmp_path, action="3 - 2")) == 400


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"action": "2"}, "must return 0 to 1"),
        ({"start": "{}"}, "must return a NamedTuple"),
        ({"start": "1 / 0"}, r"fixed\.py, line 8: ZeroDivisionError"),
        ({"learn": "memory[0][5] += 1"}, r"fixed\.py: IndexError.*out of bounds"),
        ({"learn": "raise KeyError('mine')"}, "KeyError: 'mine'"),
        ({"learn": "memory.nothing"}, "cannot compile"),
        ({"action": "np.random.randint(2)"}, "ignore the run's seed"),
        ({"top": "import random", "action": "random.randrange(2)"}, "ignore the run's seed"),
        ({"top": "OWN = np.random.default_rng(0)", "start": "OWN.random(1)"}, "from outside"),
    ],
)
def test_a_fault_is_named_with_its_run(parts, message, tmp_path):
    with pytest.raises(UserError, match=f"^fixed in loop, seed 7: .*{message}"):
        particleq.train("loop", "fixed", seed=7, config=write(tmp_path, **parts))


def test_a_part_must_be_compiled(tmp_path):
    (tmp_path / "mine.py").write_text(EXAMPLE.replace("@compiled\ndef act", "def act"))
    with pytest.raises(UserError, match="mark the function `act` with @compiled"):
        score("count_bonus", {"agent_files": [tmp_path / "mine.py"]})


def test_a_run_that_broke_off_does_not_go_on(tmp_path):
    session = particleq.start("loop", "fixed", config=write(tmp_path, action="2"))
    for message in ("no valid action", "broke off"):
        with pytest.raises(UserError, match=message):
            session.finish()


def test_all_draws_in_create_follow_the_seed(tmp_path):
    draws = "np.array([np.random.rand(), random.random(), np.random.default_rng().random()])"
    config, before = write(tmp_path, "import random", draws), np.random.get_state()[1]  # noqa: NPY002
    one, same, other = (
        particleq.start("loop", "fixed", s, config=config).memory for s in (1, 1, 2)
    )
    assert (one[0] == same[0]).all()
    assert (one[0] != other[0]).all()
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_ctrl_c_stops_an_agent_that_loops(tmp_path):
    config = write(
        tmp_path, learn="print('looping')\n    while memory[0][0] < 1: memory[0][0] -= 1"
    )
    script = (
        "import particleq, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "sys.stdout.reconfigure(line_buffering=True);"
        f"particleq.train('loop', 'fixed', config={config})"
    )
    process = python(script, stderr=subprocess.PIPE)
    try:
        assert process.stdout.readline() == b"looping\n"
        process.send_signal(signal.SIGINT)
        assert b"seems to loop" in process.communicate(timeout=120)[1]
    finally:
        process.kill()


def test_a_setting_called_horizon_is_the_users_own():
    class Mine(Settings):
        horizon: int = 3

    seen = []

    def create(task, settings, generator):
        seen.append(settings.horizon)
        stock = particleq.experiment("loop", "ql_egreedy")
        return stock.agent.create(task, stock.settings, generator)

    agent = dataclasses.replace(AGENTS["ql_egreedy"], name="mine", create=create, settings=Mine)
    assert score(agent) == score("ql_egreedy")
    assert seen == [3]


@pytest.mark.parametrize("name", ["seed", "protocol", "prior_scale", "check_size", "rates"])
def test_a_setting_may_not_take_a_name_of_ours(name):
    with pytest.raises(UserError, match=f"uses the name `{name}`"):
        type("Mine", (AGENTS["pql_v_m"].settings,), {"__annotations__": {name: int}, name: 1})
