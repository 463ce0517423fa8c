name: particleq
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - immutables # Snakemake needs it, and pip would have to compile it
  - pip
  - pip: # pyproject.toml lists the dependencies, and constraints.txt pins them
      - --constraint constraints.txt
      - --editable .[dev]
