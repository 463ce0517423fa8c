"""Which figures the gallery shows, and the job that writes it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from particleq.experiments.gallery.captions import caption
from particleq.experiments.thesis.numbering import AUTHORS_PROTOCOL, figure_number
from particleq.storage import write_text

_HEADING = "# The figures of particleq"
_FOLDERS = ("replication", "studies", "sweeps", "explorers", "deep_explorers", "atari")
_PREFERRED = (f"{AUTHORS_PROTOCOL}/", "atari/thesis/fig_", "atari/thesis/", "atari/early/")
"""Of several figures with one number, that closest to the thesis's own comes first."""
_SMOKE_TEST_DIRECTORIES = ("atari/quick/", "deep_explorers/quick/")
"""The scale `quick` only shows that the code runs."""


def page_path(top: str) -> str:
    """The figures may go to a folder that has a README of the user's."""
    readme = Path(top, "README.md")
    foreign = readme.exists() and not readme.read_bytes().startswith(_HEADING.encode())
    return f"{top}/{'gallery.md' if foreign else readme.name}"


def shown(top: str, planned: Iterable[str]) -> list[str]:
    """The `planned` figures, and those that other targets have left in `top`, but no `quick`."""
    found = (file for folder in _FOLDERS for file in Path(top, folder).rglob("*.png"))
    files = {*found, *(Path(file) for file in planned if file.endswith(".png"))}
    stems = (file.relative_to(top).with_suffix("").as_posix() for file in files)
    return sorted(stem for stem in stems if not stem.startswith(_SMOKE_TEST_DIRECTORIES))


def _preference(stem: str) -> list[bool]:
    return [not stem.startswith(start) for start in _PREFERRED]


def _place(stem: str) -> tuple[int, str]:
    folder = stem.partition("/")[0]
    return _FOLDERS.index(folder) if folder in _FOLDERS else len(
        _FOLDERS
    ) if "/" in stem else -1, stem


def _entry(stem: str, lead: str = "") -> str:
    return f"{lead}{caption(stem)}.\n\n![]({quote(stem)}.png)"


def write_gallery(stems: Sequence[str], page: str) -> None:
    thesis: dict[str, str] = {}
    for stem in sorted(stems, key=lambda stem: (stem.rpartition("/")[2], _preference(stem))):
        if number := figure_number(stem):
            thesis.setdefault(number, stem)
    blocks = [
        _HEADING,
        "The default build writes this page, and [the report](report.md) gives the verdict. Beside "
        "each picture it leaves a PDF without the title, for a paper.",
        "## The thesis's figures",
        *(_entry(stem, f"**Figure {number}.** ") for number, stem in thesis.items()),
        "## Other figures",
        *map(_entry, sorted(set(stems) - set(thesis.values()), key=_place)),
    ]
    write_text(page, "\n\n".join(blocks) + "\n")
