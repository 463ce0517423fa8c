"""The thesis's tables, each cut down to one printed page."""

import pandas as pd

from particleq.analysis.regret import entry_names
from particleq.experiments.thesis.equivalence import SIZE_VERDICTS
from particleq.plots.pages import agent_name, domain_name, in_sections, percent_cells


def scores_page(scores: pd.DataFrame) -> pd.DataFrame:
    """Normalised online reward in percent, with half the width of its 95% interval."""
    rows = scores.query("phase == 'online' and measure == 'normalised'").dropna(subset="mean")
    heading = "Online reward, %"
    names = {heading: entry_names(rows).map(agent_name), "domain": rows["domain"].map(domain_name)}
    return in_sections(
        rows.assign(cell=percent_cells(rows), **names), "protocol", heading, "domain"
    )


def improvement_page(chances: pd.DataFrame) -> pd.DataFrame:
    """The chance in percent that a run of the row's agent beats one of the column's."""
    numbers = {name: place for place, name in enumerate(chances["algorithm"].unique(), 1)}
    heading = "Beats no., %"
    cells = chances.assign(
        **{heading: [f"{numbers[name]}. {agent_name(name)}" for name in chances["algorithm"]]},
        over=[str(numbers[name]) for name in chances["over"]],
        cell=[f"{100 * chance:.0f}" for chance in chances["probability"]],
    )
    page = in_sections(cells, "protocol", heading, "over")
    return page[[heading, *map(str, numbers.values())]]


def agreement_page(curves: pd.DataFrame) -> pd.DataFrame:
    """How many curves of each domain have each verdict, and the median size of the difference."""
    rows = [
        (
            protocol,
            domain_name(domain),
            *((own["verdict"] == verdict).sum() for verdict in SIZE_VERDICTS),
            f"{own['difference'].abs().median():.3f}",
        )
        for (protocol, domain), own in curves.groupby(["protocol", "domain"], sort=False)
    ]
    columns = ["protocol", "domain", *SIZE_VERDICTS, "median distance"]
    return pd.DataFrame(rows, columns=[column.capitalize() for column in columns])


def claims_page(claims: pd.DataFrame) -> pd.DataFrame:
    wide = claims.pivot_table("verdict", ["section", "claim"], "protocol", "first", sort=False)
    return wide.reset_index().rename(columns={"section": "Section", "claim": "Claim"})
