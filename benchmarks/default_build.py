"""The default build from nothing, compilation included, side by side with release 0.2.0.

python benchmarks/default_build.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from workflow import measure

TOP = Path(__file__).parents[1]


def build(commit):
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=TOP)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        os.environ["PYTHONPATH"] = f"{folder}/src"
        return {"commit": commit, **measure([sys.executable, "-m", "snakemake", "-c2"], folder)}


if __name__ == "__main__":
    print(pd.DataFrame(map(build, ["e66a2a2", "HEAD"])).to_markdown(index=False, floatfmt=".1f"))
