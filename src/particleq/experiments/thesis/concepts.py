"""The thesis's explanatory figures that show a computation, made with the library's own rules."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from particleq import wasserstein
from particleq.domains import solvers
from particleq.domains.mdp import FiniteMDP
from particleq.plots.style import (
    BLACK,
    BLUE,
    COLOURS,
    DASHED,
    DOTTED,
    RED,
    SOLID,
    legend_below,
    new_figure,
)
from particleq.tabular.explorers.distributional import project
from particleq.tabular.inspection import chance_of_being_best, value_of_information

Array = NDArray[np.float64]


def policy_iteration(mdp: FiniteMDP, gamma: float, name: str) -> Figure:
    """Figure 2.2."""
    figure = new_figure(2.9)
    sketch, ax = figure.subplots(1, 2)
    for start, end, y, words in (
        (0.2, 0.8, 0.83, "evaluate"),
        (0.8, 0.2, 0.17, "improve: act greedily"),
    ):
        style = {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=-0.7", "color": BLACK}
        sketch.annotate(
            "", (end, 0.5), (start, 0.5), arrowprops=style | {"shrinkA": 14, "shrinkB": 14}
        )
        sketch.text(0.5, y, words, ha="center", va="center")
    for x, symbol in ((0.2, "π"), (0.8, "V")):
        sketch.text(x, 0.5, symbol, fontsize=16, ha="center", va="center")
    sketch.set(aspect="equal", title="Policy iteration")
    sketch.set_axis_off()

    values = [value @ mdp.start for value, _ in solvers.policy_iteration_steps(mdp, gamma)]
    best = solvers.value_iteration(mdp, gamma).max(axis=1) @ mdp.start
    ax.plot(values, "o-", color=BLUE, label="V of the policy, from uniform random play on")
    ax.axhline(best, color=BLACK, linestyle=DASHED, linewidth=0.9, label="V* by value iteration")
    ax.set(
        xlabel="Improvements", ylabel="Value of the start", xticks=range(len(values)), title=name
    )
    legend_below(figure)
    return figure


def _plot_beliefs(ax: Axes, beliefs: list[tuple[float, float]], grid: Array) -> None:
    """Normal beliefs, each labelled with what the two policies of section 4.2 make of it."""
    normals = [stats.norm(*belief) for belief in beliefs]
    particles = [normal.ppf((np.arange(1000) + 0.5) / 1000) for normal in normals]
    chances, worth = chance_of_being_best(particles), value_of_information(particles)
    for i, normal in enumerate(normals):
        label = f"Action {i + 1}: best with {chances[i]:.2f}, VPI {worth[i]:.2f}"
        line = (SOLID, DASHED, DOTTED)[i]
        ax.plot(grid, normal.pdf(grid), color=COLOURS[i], linestyle=line, label=label)
    ax.set(xlabel="Q-value", ylabel="Density")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22))


def sampling_and_information() -> Figure:
    """Figure 3.1: the second pair is the first stretched, which sampling cannot tell apart."""
    figure = new_figure(3.2)
    for ax, stretch, letter in zip(figure.subplots(1, 2, sharey=True), (1, 3), "ab", strict=True):
        beliefs = [(10.0, 0.4 * stretch), (10 - 0.6 * stretch, 1.0 * stretch)]
        _plot_beliefs(ax, beliefs, np.linspace(0, 18, 400))
        ax.set_title(f"({letter})")
    figure.suptitle("The same chance of being sampled, but more to gain from exploring in (b)")
    return figure


def distributional_update() -> Figure:
    """Figure 3.3."""
    gamma, reward, atoms = 0.6, 3, np.arange(11.0)
    mass = stats.binom(10, 0.3).pmf(atoms) * 0.6 + stats.binom(10, 0.8).pmf(atoms) * 0.4
    projected = np.zeros(len(atoms))
    project(atoms, mass, reward, gamma, projected)
    panels = {
        "(a) Z′": (atoms, mass),
        f"(b) γZ′, γ = {gamma}": (gamma * atoms, mass),
        f"(c) r + γZ′, r = {reward}": (reward + gamma * atoms, mass),
        "(d) Projected": (atoms, projected),
    }
    figure = new_figure(2.2)
    axes = figure.subplots(1, 4, sharex=True, sharey=True)
    for ax, (title, bars), colour in zip(
        axes, panels.items(), (BLUE, BLUE, BLUE, RED), strict=True
    ):
        ax.bar(*bars, width=0.45, color=colour, linewidth=0)
        ax.set(title=title, xlabel="Return", ylabel="Probability")
        ax.label_outer()
    return figure


def shrinking_belief(steps: list[int], particles: Array, q: float, title: str) -> Figure:
    """Figure 4.1, from `particles[step, particle]` of a real run."""
    figure = new_figure(2.5)
    axes = figure.subplots(1, len(steps), sharex=True, sharey=True)
    bins = np.linspace(particles.min(), particles.max(), 21)
    for ax, step, points in zip(axes, steps, particles, strict=True):
        shares = np.full(len(points), 1 / len(points))
        ax.hist(points, bins, weights=shares, color=BLUE, linewidth=0.3, label="Particles")
        ax.axvline(q, color=BLACK, linestyle=DASHED, linewidth=0.9, label="Q*")
        ax.set(title=f"Step {step:,}", xlabel="Q-value", ylabel="Share of the particles")
        ax.label_outer()
    figure.suptitle(title, fontsize="medium")
    legend_below(figure)
    return figure


def three_actions() -> Figure:
    """Figure 4.2."""
    figure = new_figure(3.6, 5)
    ax = figure.subplots()
    _plot_beliefs(ax, [(2, 0.5), (6.4, 2), (7, 0.5)], np.linspace(0, 13, 400))
    figure.suptitle("Action 3 has the best mean; action 2 is worth exploring")
    return figure


def weighted_target() -> Figure:
    """Figure 4.3."""
    beliefs = (3.5, 1.5), (6, 2.5), (6.5, 0.8)
    particles = np.array([wasserstein.optimal_particles(stats.norm(*b).ppf, 4) for b in beliefs])
    weights = chance_of_being_best(particles)
    target = wasserstein.barycenter(particles, weights)
    figure = new_figure(2.6, 5.6)
    ax = figure.subplots()
    rows = np.vstack([particles, target])
    ax.plot(rows, range(4), color="#cccccc", linewidth=0.7)
    for y, (row, colour) in enumerate(zip(rows, (*COLOURS[:3], BLACK), strict=True)):
        ax.plot(row, [y] * 4, "D" if y == 3 else "o", color=colour)
    names = [f"Action {i + 1}, weight {weight:.2f}" for i, weight in enumerate(weights)]
    ax.set(
        yticks=range(4), yticklabels=[*names, "Target"], ylim=(3.5, -0.5), xlabel="Q-value in s′"
    )
    figure.suptitle("The weighted target (eq. 4.33)")
    return figure
