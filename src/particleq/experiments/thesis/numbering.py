"""Which figures a set of experiments gives, and their numbers in the thesis."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from particleq.cell import Cell
from particleq.variants import variant_name

AUTHORS_PROTOCOL, AUTHORS_EPOCHS, AUTHORS_RUNS = "published", 100, 10
TRACED_ALGORITHMS = ("pql_w_w", "pql_v_m")

_KINDS = "domain", "scores", "double_scores", "particles", "spread", "exploration"
_NUMBERS = {
    domain: dict(zip(_KINDS, numbers.split(), strict=False))
    for domain, numbers in {
        "chain": "5_01 5_02 a_01 5_03 5_04 5_05",
        "loop": "5_06 5_07 a_02 5_08 5_09 5_10",
        "taxi": "5_11 5_12 a_03",
        "river_swim": "5_13 5_14 a_04 5_15 5_16 5_17",
        "six_arms": "5_18 5_19 a_05",
        "knight_quest": "5_20 5_21 a_06",
    }.items()
}

CONCEPTS = (
    "fig_2_01_agent_and_environment",
    "fig_2_02_policy_iteration",
    "fig_3_01_sampling_and_information",
    "fig_3_02_bootstrapped_network",
    "fig_3_03_distributional_update",
    "fig_4_01_shrinking_belief",
    "fig_4_02_three_actions",
    "fig_4_03_weighted_target",
)


class Particles(NamedTuple):
    """What a figure of particles shows."""

    kind: str
    cells: list[Cell]


def in_thesis(domain: str, kind: str) -> bool:
    return kind in _NUMBERS.get(domain, {})


def figure_name(domain: str, kind: str) -> str:
    prefix = f"fig_{_NUMBERS[domain][kind]}_" if in_thesis(domain, kind) else ""
    return f"{prefix}{domain}_{kind}"


def figure_number(name: str) -> str | None:
    """`5.2` for the file or path `…/fig_5_02_chain_scores`."""
    found = re.search(r"(?:^|/)fig_(\w)_(\d\d)_", name)
    return found and f"{found[1].upper()}.{int(found[2])}"


def score_figures(cells: list[Cell]) -> Iterator[tuple[str, list[Cell]]]:
    """The path and curves of each score figure of one protocol and domain.

    Each point of a sweep has a folder, where the agents that it does not concern appear too.
    """
    for kind, double in (("scores", False), ("double_scores", True)):
        family = [cell for cell in cells if cell.algorithm.startswith("double_") == double]
        points = list({variant_name(cell.variant): cell.variant.items() for cell in family}.items())
        for name, point in points:
            if not any(point < other for _, other in points):
                shown = [cell for cell in family if cell.variant.items() <= point]
                parts = [cells[0].protocol, name, figure_name(cells[0].domain, kind)]
                yield "/".join(filter(None, parts)), shown


def is_traced(cell: Cell) -> bool:
    traced = cell.algorithm in TRACED_ALGORITHMS and in_thesis(cell.domain, "particles")
    return traced and not cell.variant


def trace_figures(cells: list[Cell]) -> Iterator[tuple[str, Particles]]:
    """The path, kind and agents of each particle figure of one protocol and domain."""
    for kind in ("particles", "spread", "exploration"):
        wanted = TRACED_ALGORITHMS[:1] if kind == "exploration" else TRACED_ALGORITHMS
        if shown := [cell for cell in cells if is_traced(cell) and cell.algorithm in wanted]:
            yield (
                f"{cells[0].protocol}/{figure_name(cells[0].domain, kind)}",
                Particles(kind, shown),
            )
