# The studies that the thesis lacks: sensitivity to settings, and each protocol difference.

from particleq.experiments.studies.plan import Studies

STUDIES = planned(Studies)


rule study:
    input:
        measured=f"{TABLES}/measures/studies/{{name}}.parquet",
    output:
        figure=figure("studies/{name}", "study", "Studies"),
        table=table("study_{name}"),
    localrule: True
    params:
        job(
            "particleq.experiments.studies.report:write_sweep",
            name=lambda w: w.name,
            cells=lambda w: STUDIES.cells[w.name],
        ),
    run:
        work(params)


rule studies:
    """The figure and table of each study."""
    input:
        lambda w: figure_files(f"studies/{name}" for name in STUDIES.cells),
    localrule: True
