"""Every tabular agent ranked by regret, and the tuning behind it."""
