"""The jobs that draw the tabular figures: files in, files out."""

from collections.abc import Callable, Sequence

from matplotlib.figure import Figure

from particleq.analysis.references import reference
from particleq.analysis.results import read_gathered
from particleq.cell import Cell
from particleq.domains.mdp import TERMINAL
from particleq.domains.registry import DOMAINS
from particleq.experiments.thesis.numbering import AUTHORS_EPOCHS, AUTHORS_RUNS, Particles
from particleq.experiments.thesis.traces import STATE, read_trace
from particleq.plots import particles
from particleq.plots.scores import scores_figure
from particleq.plots.style import save, seeds_note
from particleq.variants import variant_name


def _title(cells: Sequence[Cell], seeds: int) -> str:
    variant = max((variant_name(cell.variant) for cell in cells), key=len)
    epochs = min(cell.settings.epochs for cell in cells)
    sizes = [(epochs, AUTHORS_EPOCHS, "epochs"), (seeds, AUTHORS_RUNS, "seeds")]
    short = ", ".join(f"{ours} of {full} {unit}" for ours, full, unit in sizes if ours < full)
    reduced = f" (reduced: {short})" * bool(short)
    return (
        ", ".join(filter(None, [cells[0].title, f"protocol {cells[0].protocol}", variant]))
        + reduced
    )


def draw_scores(table: str, cells: Sequence[Cell], paths: Sequence[str]) -> None:
    results = read_gathered([table])
    shown = [(cell.algorithm, variant_name(cell.variant)) for cell in cells]
    results = results[results.set_index(["algorithm", "variant"]).index.isin(shown)]
    known = {reference(cell) for cell in cells}
    best = known.pop() if len(known) == 1 else None  # no one line fits agents of different lengths
    lines = {"score": best.best_score if best else None}
    # Where episodes can end, the score hides an agent that finishes a few and then gets stuck.
    if (cells[0].mdp.next_state == TERMINAL).any():
        lines["total_reward"] = best.best_total if best else None
    save(scores_figure(results, _title(cells, results["seed"].nunique()), lines), paths)


def draw_trace(
    shown: Particles, tables: Sequence[str], traces: Sequence[str], paths: Sequence[str]
) -> None:
    """For each of the cells shown, `tables` has its summary and `traces` one seed's file."""
    kind, cells = shown
    q, actions = reference(cells[0]).q[STATE], DOMAINS[cells[0].domain].actions
    summaries = read_gathered(tables)
    seeds = summaries["seed"].nunique()
    title, note = f"{_title(cells, seeds)}, state {STATE}\n", seeds_note(seeds)
    runs = {about["algorithm"]: (steps, x) for steps, x, about in map(read_trace, traces)}
    seed = summaries["seed"].iloc[0]
    draw: dict[str, Callable[[], Figure]] = {
        "particles": lambda: particles.particles_figure(
            runs, q, actions, f"{title}one run, seed {seed}"
        ),
        "spread": lambda: particles.spread_figure(summaries, q, actions, title + note),
        "exploration": lambda: particles.exploration_figure(summaries, title + note),
    }
    save(draw[kind](), paths)
