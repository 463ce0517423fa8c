# The page that shows every figure.

from particleq.experiments.gallery.page import page_path, shown


rule gallery:
    """The thesis's figures in order, and then those of every other target that has run."""
    output:
        page=page_path(FIGURES),
    localrule: True
    params:
        job(
            "particleq.experiments.gallery.page:write_gallery",
            stems=shown(FIGURES, [*rules.tabular.input, *rules.stored_atari.input]),
        ),
    run:
        work(params)
