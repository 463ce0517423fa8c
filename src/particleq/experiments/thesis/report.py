"""The replication report, in Markdown."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from particleq.analysis.claims import FAILS, HOLDS, NOT_TESTED, UNDECIDED, VERDICTS, number
from particleq.experiments.atari.claims import authors_claims
from particleq.experiments.thesis import claims as meanings
from particleq.experiments.thesis import equivalence
from particleq.experiments.thesis.agreement import authors_figures
from particleq.experiments.thesis.equivalence import DIFFERENT, EQUIVALENT, MARGIN, SIZE_VERDICTS
from particleq.experiments.thesis.numbering import AUTHORS_PROTOCOL, AUTHORS_RUNS, figure_number
from particleq.experiments.thesis.wording import name, title

TEN_SEEDS = "ten_seeds"
"""The column, if any, that says how often ten of the seeds reach a row's verdict."""

_NAMES = """\
| Name | Agent |
| --- | --- |
| Q-learning | One table of values. It explores by ε-greedy or by Boltzmann's rule |
| BQL | Bootstrapped Q-learning: 20 tables. It follows one for an episode (*bootstrapped*), or \
draws from them at each step (*weighted*) |
| PQL_W_W, PQL_W_M, PQL_V_W, PQL_V_M | Particle Q-learning, the thesis's method: \
20 particles for each value. \
The first letter is the policy: weighted, or by the value of perfect information (VPI). The \
second is the update: weighted, or by the maximum mean |
| Double … | The same with two copies, each of which values the other's choice |
| Boot_DQN, P_DQN_… | BQL and PQL with a network, for Atari |

*Online* is the score while learning, and *offline* that of the evaluation after each epoch. The \
protocol `published` is what the authors ran, and `text` is what the thesis says."""


@dataclass
class Findings:
    curves: pd.DataFrame
    """From `agreement`."""
    claims: pd.DataFrame
    """From `verdict_table`."""
    seeds: int
    reduced: Sequence[str]
    """The config's keys by which a trial departs from the full experiment."""
    figures: Collection[str]
    """The figures that the target `tabular` draws."""
    top: str = ""
    """The way from the report to the top folder of figures."""

    @property
    def published(self) -> pd.DataFrame:
        return self.curves[self.curves["protocol"] == AUTHORS_PROTOCOL]


def markdown(table: pd.DataFrame) -> str:
    return table.to_markdown(index=False, disable_numparse=True)


def curve_name(row: pd.Series) -> str:
    return f"{name(row['algorithm'])} {row['phase']} in {title(row['domain'])}"


def _often(row: pd.Series) -> str:
    return f" Ten seeds say so {row[TEN_SEEDS]:.0%} of the time." if TEN_SEEDS in row else ""


def _answer(found: Findings) -> str:
    curves = found.published
    if found.reduced:
        return (
            f"**Not tested.** This is a trial with other {', '.join(found.reduced)}, which judges "
            "neither the replication nor any claim."
        )
    if curves.empty:
        return (
            f"**Not tested.** That takes the `{AUTHORS_PROTOCOL}` protocol, one of the thesis's "
            "domains and agents, 100 epochs and at least 2 seeds."
        )
    equal, open_, different = ((curves["verdict"] == each).sum() for each in SIZE_VERDICTS)
    if different or not curves["agrees"].all():
        word = "Not in every curve." if equal > len(curves) / 2 else "No."
    elif len(curves) < len(authors_figures()) or found.seeds < AUTHORS_RUNS:
        word = "So far, in a reduced run."
    else:
        word = "Yes, as far as the runs can tell." if open_ else "Yes."
    return (
        f"**{word}** Of {len(curves)} learning curves, **{equal} are equivalent** to the authors', "
        f"**{different} different** and {open_} undecided, on {found.seeds} seeds. Equivalent "
        f"means within {MARGIN:.0%} of the way from random play to the best policy. The median "
        f"curve is {curves['difference'].abs().median():.1%} of that way from theirs."
    )


def _claim_counts(found: Findings) -> str:
    counts = pd.crosstab(found.claims["protocol"], found.claims["verdict"])
    counts = counts.reindex(found.claims["protocol"].unique(), columns=VERDICTS, fill_value=0)
    words = {HOLDS: "hold", FAILS: "fail", UNDECIDED: "are undecided", NOT_TESTED: "are not tested"}
    each = [
        f"under `{protocol}`, " + ", ".join(f"{n} {words[v]}" for v, n in row.items() if n)
        for protocol, row in counts.iterrows()
    ]
    return f"Of the thesis's {len(meanings.CLAIMS)} claims about these runs, {'; '.join(each)}."


def _claim_list(found: Findings, rows: pd.DataFrame) -> str:
    def line(row: pd.Series) -> str:
        link = f", [figure {figure_number(row['figure'])}]({found.top}{row['figure']}.png)"
        place = row["domain"] + link * (row["figure"] in found.figures)
        return f"- **{row['claim']}** ({place}). {row['sentence']}{_often(row)}"

    return "\n".join(line(row) for _, row in rows.iterrows())


def _claim_sections(found: Findings) -> list[str]:
    """The first protocol in full, and of the others only what fails there and not in the first."""
    tested = found.claims[found.claims["verdict"] != NOT_TESTED]
    if tested.empty:
        return []
    (first, rows), *others = tested.groupby("protocol", sort=False)
    failed = rows[rows["verdict"] == FAILS]
    lists = {
        f"## Claims that fail under `{first}`": failed,
        "### Too close to call": rows[rows["verdict"] == UNDECIDED],
    }
    for protocol, its in others:
        known = its.set_index(["section", "claim"]).index.isin(
            failed.set_index(["section", "claim"]).index
        )
        lists[f"### Further claims that fail under `{protocol}`"] = its[
            (its["verdict"] == FAILS) & ~known
        ]
    return [
        block
        for heading, listed in lists.items()
        for block in (heading, _claim_list(found, listed) or "None.")
    ]


def _curves_section(found: Findings) -> list[str]:
    if (curves := found.published).empty:
        return []
    open_ = curves[curves["verdict"] == equivalence.UNDECIDED]
    blurred = open_[open_["resolution"] >= MARGIN]
    where = ", ".join(f"{n} in {title(d)}" for d, n in blurred["domain"].value_counts().items())
    apart = curves[(curves["verdict"] == DIFFERENT) | ~curves["agrees"]].sort_values("p")
    blocks = [
        "## What the authors' runs cannot resolve",
        f"They made {AUTHORS_RUNS} runs of each agent. In {len(blurred)} of the {len(open_)} "
        f"undecided curves{f' ({where})' * bool(where)} those scatter so widely that their own "
        "interval is wider than the margin: no number of our runs could show equivalence there. "
        "And a failure that strikes one run in ten is missing from all of theirs "
        f"{0.9**AUTHORS_RUNS:.0%} of the time.",
        f"The interval leaves out 0 in {(curves['p'] < 0.05).sum()} curves, where chance alone "
        f"gives about {0.05 * len(curves):.0f}, and in {(~curves['agrees']).sum()} after Holm's "
        "correction.",
    ]
    if TEN_SEEDS in curves:
        often = curves.groupby("verdict")[TEN_SEEDS].mean()
        shares = ", and ".join(
            f"{share:.0%} of the time if it is *{v}*" for v, share in often.items()
        )
        blocks[-1] += f" Ten of our seeds reach a curve's verdict {shares}."
    for protocol, its in found.curves.groupby("protocol", sort=False):
        if protocol != AUTHORS_PROTOCOL:
            counts = its["verdict"].value_counts()
            blocks[-1] += (
                f" The comparison can fail: under `{protocol}`, {counts.get(DIFFERENT, 0)} curves "
                f"are different and {counts.get(EQUIVALENT, 0)} equivalent."
            )
    lines = [
        f"- {curve_name(row)} differs by {row['difference']:+.3f} ({row['low']:+.3f} to "
        f"{row['high']:+.3f}): {row['verdict']}."
        for _, row in apart.head(10).iterrows()
    ]
    return blocks + ["\n".join(lines)] * bool(lines)


def _atari_section(found: Findings) -> list[str]:
    return [
        "## Atari",
        "The thesis makes four claims about Breakout. On **the authors' own runs**, 4 of each "
        "agent and none of ours:",
        markdown(authors_claims().rename(columns=str.capitalize)),
        f"[The Atari report]({found.top}atari/thesis/report.md) judges these, and the claims about "
        "Montezuma's Revenge, on our stored runs as far as they allow, and says where those runs "
        "lie among the authors'.",
    ]


def _method(found: Findings) -> list[str]:
    margins = MARGIN * found.published.groupby("domain", sort=False)["span"].first()
    points = ", ".join(f"{number(size)} in {title(domain)}" for domain, size in margins.items())
    notes = [
        "A curve is one domain, agent and phase, and its size is a run's mean score over all 100 "
        "epochs. It is **equivalent** if the 95% Welch interval of the difference lies within "
        f"±{MARGIN}, **different** if it lies wholly beyond, and otherwise **undecided**. The "
        "margin is half of what the claims allow a solved task, and was fixed before the runs "
        "with 100 seeds."
        + f" In points it is {points}." * bool(points)
        + " [tables/agreement.csv](tables/agreement.csv) has every curve.",
        "A claim is a set of inequalities. It **holds** if Welch's test finds each at 5%, and "
        "**fails** if it finds the opposite of one (Bonferroni-corrected). The numbers shown are "
        "those least in its favour. [tables/claims.csv](tables/claims.csv) has the p-values.",
        f"We take solving a task to mean over {meanings.SOLVED:.0%} of the best policy's exact "
        f"score, and doing extremely badly under {meanings.VERY_BAD:.0%}. The particles of state 0 "
        f"have shrunk below {meanings.SHRUNK:.0%} of their first standard deviation, stay spread "
        f"above {meanings.SPREAD:.0%}, and are at Q* within {meanings.NEAR_Q:.0%}. Exploration has "
        f"ended below a chance of {meanings.NO_EXPLORING:.0%}. Jitter is the mean change of score "
        "between epochs in a run's second half.",
        "Where no episode finished in an epoch the authors stored 0, and so do we to compare "
        "curves. The claims count what the unfinished episode gathered. In KnightQuest an agent "
        'that wanders for ever thus scores about −1,000, and not the thesis\'s "maximum" of 0.',
        "The authors' numbers are the work of Amarildo Likmeta, Alberto Maria Metelli and Marcello "
        "Restelli (github.com/albertometelli/wql).",
    ]
    blocks = ["## Method", "\n".join(f"- {note}" for note in notes)]
    if len(tested := found.claims[found.claims["verdict"] != NOT_TESTED]):
        cells = tested.assign(
            cell=[f"**{r['verdict']}**. {r['sentence']}{_often(r)}" for _, r in tested.iterrows()]
        )
        wide = cells.pivot_table("cell", ["domain", "claim"], "protocol", "first", sort=False)
        blocks += [
            "<details><summary>Every claim</summary>",
            markdown(wide.fillna("").reset_index()),
            "</details>",
        ]
    return blocks


def replication_report(found: Findings, basis: str, more: Sequence[str] = ()) -> str:
    """`basis` says which runs it rests on, and `more` are further blocks about the curves."""
    blocks = [
        "# Does it replicate?",
        _answer(found),
        _claim_counts(found),
        basis,
        "![Each curve's difference from the authors', with its 95% interval](agreement.png)",
        _NAMES,
        *_claim_sections(found),
        *_curves_section(found),
        *more,
        *_atari_section(found),
        *_method(found),
    ]
    return "\n\n".join(blocks) + "\n"
