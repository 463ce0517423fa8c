"""What is typed after `snakemake`, which has a parser of its own, reaches the workflow as typed."""

import json

import pytest

# Shows what the workflow would be given, without the seconds that planning it takes.
SNAKEFILE = """
from particleq.config import load_config
from particleq.overrides import workflow_changes

read = load_config(workflow_changes(config, workflow.config_settings))
open("read.json", "w").write(read.model_dump_json())
"""


def test_values_are_read_anew(workflow, tmp_path):
    workflow.snakefile = tmp_path / "Snakefile"
    workflow.snakefile.write_text(SNAKEFILE)
    (tmp_path / "mine.yaml").write_text(
        "figures_dir: 1.10\nSettings: {epochs: 010}\n"
        "custom_domains: {lake: {gymnasium: FrozenLake-v1, arguments: {success_rate: 8e-1}}}\n"
    )
    typed = ["seeds=1e1", "results_dir=2024_01_05", "settings={gamma: 9e-1}"]
    typed.append("custom_domains={lake: {arguments: {is_slippery: no}}}")
    workflow.build("--list-rules", "--configfile", "mine.yaml", "--config", *typed)
    read = json.loads((tmp_path / "read.json").read_text())
    assert [read["results_dir"], read["figures_dir"]] == ["2024_01_05", "1.10"]
    assert [len(read["seeds"]), read["settings"]["epochs"], read["settings"]["gamma"]] == [
        10,
        10,
        0.9,
    ]
    assert read["custom_domains"]["lake"]["arguments"] == {
        "success_rate": 0.8,
        "is_slippery": False,
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--configfile", "twice.yaml"], "'settings' is given twice"),
        (["--config", "seeds=2", "--config", "domains=chain"], "only the last --config"),
    ],
)
def test_what_snakemake_would_drop_is_refused(workflow, tmp_path, arguments, message):
    (tmp_path / "twice.yaml").write_text("settings: {epochs: 5}\nsettings: {particles: 7}\n")
    assert message in workflow.refuse("--dry-run", *arguments)
