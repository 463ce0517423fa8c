from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from particleq import UserError
from particleq.fields import Seeds, UserPath, UserPaths
from particleq.overrides import read_assignments
from particleq.schema import Section, validate
from particleq.yaml_reader import parse_yaml, read_yaml


class Example(Section):
    seeds: Seeds = 1
    results_dir: UserPath = "results"
    agent_files: UserPaths = ()
    length: int | None = None
    widths: tuple[int, ...] = ()
    policy: Literal["own", "none"] | None = None


def typed(*assignments):
    return validate(Example, read_assignments(assignments, "--config"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("010", 10),
        ("08", 8),
        ("1_000", 1000),
        ("8e-1", 0.8),
        ("-1E-2", -0.01),
        (".5", 0.5),
        ("1:30", "1:30"),
        ("2024-01-05", "2024-01-05"),
        ("[1,500, 2]", [1, 500, 2]),
        ("{2024: 1, on: 2}", {"2024": 1, "on": 2}),
        ("{<<: {a: 1, b: 2}, a: 3}", {"a": 3, "b": 2}),
    ],
)
def test_values_are_those_of_yaml_1_2(text, value):
    assert parse_yaml(text, "here") == value


def test_arguments_of_environments_get_their_types():
    text = "arguments: {a: no, b: 'no', c: [1e3, 8e-1], d: None, e: '007', f: 8x8, F: False}"
    expected = {"a": False, "b": "no", "c": [1000, 0.8], "d": None, "e": "007", "f": "8x8"}
    assert repr(parse_yaml(text, "here")["arguments"]) == repr(expected | {"F": False})


@pytest.mark.parametrize("name", ["2024_01_05", "007", "1.10", "1e3", "2024-01-05", "true", "0x1F"])
def test_folders_and_names_stay_as_typed(name):
    assert typed(f"results_dir={name}").results_dir == Path(name)
    read = parse_yaml(f"Results_Dir: {name}\ndomains: [{name}]", "here")
    assert read == {"Results_Dir": name, "domains": [name]}


@pytest.mark.parametrize("name", ["run #1", "a: b", "[old]", "a,b", "*", "null"])
def test_a_folder_on_the_command_line_is_not_yaml(name):
    assert typed(f"results_dir={name}").results_dir == Path(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("settings: {a: 1}\nseeds: 2\nsettings: {b: 2}", "'settings' is given twice.* 1 and 3"),
        ("a:\n  epochs: 1\n  Epochs: 2", "'Epochs' is given twice"),
        ("a: {<<: {x: 1}, b: 1, b: 2}", "'b' is given twice"),
        ("seeds: [1,000]", "1,000 .* two values"),
        ("settings: {epochs: 10,000}", "Write 10000"),
        ("a: &a [*a]", "contains itself"),
        ("a: 1\n---\na: 2", "not valid YAML"),
        ("a: !!python/name:os.system ''", "not valid YAML"),
        ("- 1", "keys and values"),
        (
            "a0: &a0 [1]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9)),
            "more than 100,000 values",
        ),
    ],
)
def test_unclear_files_are_refused(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_yaml(tmp_path / "mine.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["a:\r\n\r\n  b: 1e-4\r\n", '{\n\t"a": {"b":1e-4}\n}'])
def test_a_file_is_read_however_it_was_saved(tmp_path, monkeypatch, encoding, text):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    assert read_yaml("~/mine.yaml") == {"a": {"b": 0.0001}}


@pytest.mark.parametrize(
    ("text", "seeds"),
    [
        ("1e1", range(10)),
        ("010", range(10)),
        ("1_000", range(1000)),
        ("3,1,3", [3, 1]),
        ("100,200", [100, 200]),
        ("[1, 1e3]", [1, 1000]),
        ("[7]", [7]),
    ],
)
def test_seeds(text, seeds):
    assert typed(f"seeds={text}").seeds == list(seeds)


@pytest.mark.parametrize(
    "text", ["1,000", "2,500", "10,000", "0", "2.5", "true", "[true]", "[-1]", "[]", "1e9", ".nan"]
)
def test_unclear_seeds_are_refused(text):
    with pytest.raises(UserError, match="seeds"):
        typed(f"seeds={text}")


def test_seeds_from_python():
    assert Example(seeds=np.arange(2, 4)).seeds == [2, 3]
    with pytest.raises(UserError, match="10,000"):
        validate(Example, {"seeds": range(10**12)})


def test_every_path_may_start_at_home():
    example = typed("results_dir=~/runs", "agent_files=~/a.py,~draft.py")
    assert example.results_dir == Path.home() / "runs"
    assert example.agent_files == [Path.home() / "a.py", Path("~draft.py")]


@pytest.mark.parametrize("assignment", ["length=true", "widths=[3, true]", "length=1,000"])
def test_only_a_number_is_a_number(assignment):
    with pytest.raises(UserError, match=assignment.partition("=")[0]):
        typed(assignment)


def test_choices_and_null_are_read_from_text():
    assert (typed("policy=Own").policy, typed("policy=none").policy) == ("own", "none")
    assert (typed("length=None").length, typed("length='1e3'").length) == (None, 1000)


def test_blocks_given_in_parts_are_joined():
    parts = ["settings={epochs: 5}", "Settings={particles: 7}"]
    assert read_assignments(parts, "--config") == {"settings": {"epochs": 5, "particles": 7}}
    with pytest.raises(UserError, match="'length' is given again as 'Length'"):
        validate(Example, {"length": 1, "Length": 2})
