"""`python -m particleq.deep`: the deep commands alone, for a machine without Snakemake."""

from particleq.deep_cli import app

app()
