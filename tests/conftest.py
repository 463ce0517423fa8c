"""The one way in which the tests start Snakemake."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from particleq.sources import PROJECT


class Workflow:
    """Runs the workflow of `project` in `folder`. Keywords are written to the file `mine.json`."""

    def __init__(self, folder, project=PROJECT):
        self.folder, self.project = folder, project
        self.snakefile = project / "Snakefile"

    def start(self, *arguments, **config):
        command = [sys.executable, "-m", "snakemake", "--snakefile", self.snakefile, "--cores=1"]
        if config:
            (self.folder / "mine.json").write_text(json.dumps(config))
        return subprocess.Popen(
            [*command, *arguments, *["--configfile=mine.json"] * bool(config)],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.project / "src")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # A shell makes a command in the background deaf to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def _finish(self, succeeds, arguments, config):
        with self.start(*arguments, **config) as process:
            said = process.stdout.read()
        assert (process.returncode == 0) == succeeds, said
        return said

    def build(self, *arguments, **config):
        """What a build that must succeed says."""
        return self._finish(True, arguments, config)

    def refuse(self, *arguments, **config):
        """What a build that must fail says."""
        said = self._finish(False, arguments, config)
        assert "Traceback" not in said and ".smk" not in said.partition("Error in rule")[0], said
        return said

    def planned(self, *arguments, **config):
        """The files that a build would make."""
        lines = map(str.strip, self.build("--dry-run", *arguments, **config).splitlines())
        outputs = (line.removeprefix("output: ") for line in lines if line.startswith("output: "))
        return {file for listed in outputs for file in listed.split(", ")}


@pytest.fixture
def workflow(tmp_path):
    return Workflow(tmp_path)


@pytest.fixture
def clone(tmp_path):
    """The workflow in a copy of the project, which a test may edit."""
    top = tmp_path / "my project"
    for folder in ("src", "config", "workflow", "profiles", "examples"):
        shutil.copytree(PROJECT / folder, top / folder)
    shutil.copy(PROJECT / "Snakefile", top)
    return Workflow(top, top)
