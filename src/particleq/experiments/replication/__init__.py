"""The thesis's tabular experiments with 100 seeds, on which the verdicts rest."""
