"""Each claim's verdict, with its evidence in a plain sentence and the figure that shows it."""

from collections.abc import Callable, Mapping

import pandas as pd

from particleq.analysis.claims import (
    Claim,
    Quantity,
    Samples,
    is_tested,
    judge,
    number,
    weakest,
)
from particleq.analysis.measures import EARLY_EPOCHS, FINAL_EPOCHS
from particleq.domains.registry import DOMAINS
from particleq.experiments.thesis.claims import CLAIMS
from particleq.experiments.thesis.numbering import figure_name
from particleq.plots.style import look

_SPANS = {
    "curve": "Over all epochs",
    "early": f"In the first {EARLY_EPOCHS} epochs",
    "final": f"In the last {FINAL_EPOCHS} epochs",
}
_SPREAD = "particles for the {} action {} {{}} of their first spread"
# A sentence about an agent and a percentage, and the kind of figure that shows it.
_OTHER_MEASURES = {
    "best action's final spread": ("{}'s " + _SPREAD.format("best", "end with"), "spread"),
    "other action's final spread": ("{}'s " + _SPREAD.format("other", "end with"), "spread"),
    "best action's mean spread": ("{}'s " + _SPREAD.format("best", "average"), "spread"),
    "exploring after a fifth": ("From then on {} explores with a chance of {}", "exploration"),
    "final exploring": ("In the end {} explores with a chance of {}", "exploration"),
    "final error": ("{}'s particles end {} away from Q*", "particles"),
    "cells with more jitter": (
        "The offline curve of {} jitters more than its single twin's in {} of all runs",
        "double_scores",
    ),
}


def name(algorithm: str) -> str:
    """As in the figures' legends, but fit for the middle of a sentence."""
    family, _, policy = look(algorithm).label.partition(", ")
    return f"{family} ({policy})" if policy else family


def title(domain: str) -> str:
    return DOMAINS[domain].title if domain in DOMAINS else "All domains"


def percent(share: float) -> str:
    return f"{number(100 * share)}%"


def _sentence(claim: Claim, samples: Samples) -> tuple[str, Quantity]:
    """The two numbers of the inequality that is least in the claim's favour, and their subject."""
    greater, lesser = weakest(claim, samples).test[:2]
    subject, other = (greater, lesser) if isinstance(greater, Quantity) else (lesser, greater)
    assert isinstance(subject, Quantity) and isinstance(other, Quantity | float)
    value = samples[subject].mean()
    rival = samples[other].mean() if isinstance(other, Quantity) else other

    show: Callable[[float], str]
    if subject.measure in _OTHER_MEASURES:
        words, show = _OTHER_MEASURES[subject.measure][0], percent
    else:
        span, phase, unit = subject.measure.split()
        words, show = f"{_SPANS[span]}, {{}} scores {{}} {phase}", number
        if unit == "share" and min(value, rival) < 0:  # a share of −19,000% tells nothing
            score = samples[subject._replace(measure=f"{span} {phase} score")].mean()
            value, rival = score, rival * score / value
        elif unit == "share":
            words, show = f"{_SPANS[span]}, {{}} reaches {{}} of the best score {phase}", percent

    if not isinstance(other, Quantity):
        rest = f"; the claim needs {'more' if subject is greater else 'less'} than {show(rival)}"
    elif other.domain != subject.domain:
        rest = f", against {show(rival)} in {title(other.domain)}"
    else:
        rest = f", against {show(rival)} for {name(other.algorithm)}"
    return f"{words.format(name(subject.algorithm), show(value))}{rest}.", subject


def _row(claim: Claim, protocol: str, samples: Samples) -> dict[str, str]:
    verdict, evidence = judge(claim, samples)
    row = {"section": claim.section, "claim": claim.text, "protocol": protocol}
    row |= {"verdict": verdict, "evidence": evidence, "domain": "", "sentence": "", "figure": ""}
    if is_tested(claim, samples):
        row["sentence"], subject = _sentence(claim, samples)
        _, kind = _OTHER_MEASURES.get(subject.measure, ("", "scores"))
        shown = subject.domain if subject.domain in DOMAINS else "chain"
        row |= {"domain": title(subject.domain), "figure": f"{protocol}/{figure_name(shown, kind)}"}
    return row


def verdict_table(samples: Mapping[str, Samples]) -> pd.DataFrame:
    """A row for each protocol in `samples` and each claim, in the order of `CLAIMS`."""
    return pd.DataFrame(
        [_row(claim, protocol, its) for protocol, its in samples.items() for claim in CLAIMS]
    )
