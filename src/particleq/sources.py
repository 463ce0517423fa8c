"""Where the project is, and its source files as this process found them."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries config/, workflow/ and profiles/ inside the package; a clone has them at its top.
PROJECT = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]


# Read when the package loads: an edit after that is not in the code that this process runs.
LOADED = {file: file.read_bytes() for file in PACKAGE.rglob("*.py")}
