"""The jobs that draw the figures that need no stored runs."""

from collections.abc import Callable, Sequence

from matplotlib.figure import Figure

from particleq.analysis.references import reference
from particleq.cell import Cell
from particleq.domains.domain import Domain
from particleq.domains.mdp import FiniteMDP
from particleq.experiments.thesis import concepts, schematics
from particleq.experiments.thesis.numbering import CONCEPTS
from particleq.plots.domains import domain_figure
from particleq.plots.style import save
from particleq.tabular.inspection import record


def draw_domain(domain: Domain, mdp: FiniteMDP, paths: Sequence[str]) -> None:
    save(domain_figure(domain, mdp), paths)


def _shrinking_belief(cell: Cell) -> Figure:
    session = cell.start(seed=0)
    steps = [0, session.total_steps // 50, session.total_steps // 10, session.total_steps]
    agent = f"{cell.algorithm.upper()}, protocol {cell.protocol}, seed 0"
    title = f"{cell.title}, state 0, action a: {agent}"
    particles = record(session, 0, steps)[:, 0]
    return concepts.shrinking_belief(steps, particles, reference(cell).q[0, 0], title)


def draw_concept(name: str, chain: Cell, taxi: Cell, paths: Sequence[str]) -> None:
    drawings: tuple[Callable[[], Figure], ...] = (
        schematics.interaction,
        lambda: concepts.policy_iteration(taxi.mdp, taxi.settings.gamma, taxi.title),
        concepts.sampling_and_information,
        schematics.bootstrapped_network,
        concepts.distributional_update,
        lambda: _shrinking_belief(chain),
        concepts.three_actions,
        concepts.weighted_target,
    )
    save(dict(zip(CONCEPTS, drawings, strict=True))[name](), paths)
