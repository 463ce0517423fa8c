"""An edit changes the fingerprint if, and only if, it can change a result."""

import importlib
import subprocess
import sys

import pytest

from particleq import sources
from particleq.fingerprint import Source, fingerprint, written

FILES = {
    "rate.txt": "0.5",
    "far/far_away.py": "LIMIT = 3\nUNUSED = 4\nclass Table:\n    ROWS = [7]\n",
    "far/late.py": "def shift():\n    return 11\n",
    "mine.py": '''
"""About the module."""
import dataclasses, enum, functools, logging, os, threading
from pathlib import Path
from typing import NamedTuple

import gymnasium, numba, numpy as np, pydantic
from numba.extending import overload

import far_away
from far_away import Table
from particleq.fingerprint import inert

RATE = float(Path(__file__).with_name("rate.txt").read_text())
WEIGHTS = np.array([1.0, 2.0])
NAMES = {"left", "right", "up"}
LOCK, log = threading.Lock(), logging.getLogger("mine")
COLOUR = "red"
first, second = (lambda: 21), (lambda: 22)

class Mode(enum.Enum):
    FAST = 31

class Memory(NamedTuple):
    """About the memory."""
    q: float = 41.0

@dataclasses.dataclass
class Options:
    sizes: list = dataclasses.field(default_factory=lambda: [51])

class Model(pydantic.BaseModel):
    depth: int = 61

@numba.experimental.jitclass([])
class Counter:
    def __init__(self):
        pass
    def step(self):
        return 65

@numba.njit(fastmath=False)
def compiled(x: float):
    """About the function."""
    # a comment
    return x * RATE + WEIGHTS[0] + far_away.LIMIT + stub(x)

@numba.vectorize
def doubled(x):
    return x * 67

def stub(x): ...

@overload(stub)
def _stub(x):
    return lambda x: 71

def scaled(by):
    return lambda x: x * by

@functools.cache
def recursive(n, start=81):
    return start if n == 0 else recursive(n - 1)

@inert
def export():
    return "csv"

class Env(gymnasium.Env):
    def step(self, action):
        return 91
    def render(self):
        return COLOUR

SPEC = gymnasium.envs.registration.EnvSpec("Mine-v0", "mine:Env", max_episode_steps=95)
triple, partial = scaled(103), functools.partial(max, 105)

def root(x):
    from late import shift
    print("starting", x)
    print(partial(x))
    log.info("going on")
    assert x, "no x"
    if x < 0:
        raise ValueError(f"negative: {x}")
    export()
    return (
        compiled(x), doubled, triple, second, recursive, shift, Mode.FAST, Memory(), Options(),
        Model(), Counter, Table, NAMES, LOCK, SPEC, os.environ,
    )
''',
}
CHANGES = [
    ("0.5", "0.25"),
    ("LIMIT = 3", "LIMIT = 3.0"),
    ("[7]", "[8]"),
    ("[1.0, 2.0]", "[1.0, 2.5]"),
    ('"up"', '"down"'),
    ("fastmath=False", "fastmath=True"),
    ("x * RATE", "x / RATE"),
    ("x < 0", "x < 1"),
    *((f"{n}", f"{n}0") for n in (11, 22, 31, 41, 51, 61, 65, 67, 71, 81, 91, 95, 103, 105)),
]
NO_CHANGES = [
    ("About", "More\nabout"),
    ("# a comment", "# another\n\n    # comment"),
    ("x: float", "x: int"),
    ('"starting", x', 'f"now {x}"'),
    ("going on", "on"),
    ("no x", "none"),
    ("negative: {x}", "{x} is below {0}"),
    ("UNUSED = 4", "UNUSED = 5"),
    ("lambda: 21", "lambda: 20"),
    ('"red"', '"blue"'),
    ('"csv"', '"tex"'),
    ("    export()", "    print('exporting')\n    export()"),
]


@pytest.fixture
def load(tmp_path_factory, monkeypatch):
    def load(old="", new=""):
        folder = tmp_path_factory.mktemp("agent")
        (folder / "far").mkdir()
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (folder / name).write_text(text.replace(old, new) if old else text)
        for name in ("mine", "far_away", "late"):
            sys.modules.pop(name, None)
        for path in (folder, folder / "far"):
            monkeypatch.syspath_prepend(path)
        return importlib.import_module("mine")

    return load


@pytest.mark.parametrize("edit", CHANGES + NO_CHANGES, ids=str)
def test_an_edit_counts_only_if_it_can_change_a_result(load, edit):
    before = fingerprint(load().root)
    assert (fingerprint(load(*edit).root) != before) == (edit in CHANGES)


def test_it_is_of_the_code_that_runs_and_not_of_the_file(load):
    edited = fingerprint(load("x * RATE", "x / RATE").compiled)
    module = load("About", "Unread, about")
    with open(module.__file__, "w") as file:  # noqa: PTH123
        file.write(FILES["mine.py"].replace("x * RATE", "x / RATE"))
    assert fingerprint(module.compiled) != edited


def test_it_is_the_same_in_another_process_and_after_a_run(load):
    module = load()
    code = f"import sys; sys.path = {sys.path}; import mine, particleq.fingerprint as f;"
    code += "print(f.fingerprint(mine.root, f.Source('particleq.deep.run:train')), *sys.modules)"
    theirs, *loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    module.root(1.0)
    assert fingerprint(module.root, Source("particleq.deep.run:train")) == theirs
    assert "torch" not in loaded


DRAW, TRAIN = "experiments.thesis.drawings:draw_concept", "deep.run:train"


@pytest.mark.parametrize(
    ("target", "file", "old", "new", "counts"),
    [
        (DRAW, "wasserstein.py", '"""', '"""Edited ', False),
        (DRAW, "wasserstein.py", "\nimport", "\n# edited\nUNUSED = 1\nimport", False),
        (DRAW, "plots/style.py", "#0072B2", "#0072B3", True),
        (TRAIN, "plots/style.py", "#0072B2", "#0072B3", False),
        (TRAIN, "errors.py", "unknown", "strange", False),
        (TRAIN, "deep/hyperparameters.py", "Int = 30\n", "Int = 31\n", False),
        (
            "experiments.freeway.counts:store",
            "deep/hyperparameters.py",
            "Int = 30\n",
            "Int = 31\n",
            True,
        ),
    ],
)
def test_a_source_counts_what_it_reaches(monkeypatch, target, file, old, new, counts):
    def afresh():
        for remembered in (written._statements, written._definition, written._reached):
            remembered.cache_clear()
        return fingerprint(Source(f"particleq.{target}"))

    before, path = afresh(), sources.PACKAGE / file
    assert old in path.read_text()
    with monkeypatch.context() as patch:
        patch.setitem(sources.LOADED, path, path.read_text().replace(old, new, 1).encode())
        after = afresh()
    assert afresh() == before
    assert (after != before) == counts


def test_generated_code_counts_when_a_library_is_the_main_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", pytest)  # as under `python -m snakemake`
    assert fingerprint(eval("lambda: 1", {})) != fingerprint(eval("lambda: 2", {}))
