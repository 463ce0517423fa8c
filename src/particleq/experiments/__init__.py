"""One folder for each experiment: its section of the config, its plan, figures and report."""
