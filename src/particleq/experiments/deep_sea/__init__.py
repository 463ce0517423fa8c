"""Which agents, tabular and deep, explore deeply."""
