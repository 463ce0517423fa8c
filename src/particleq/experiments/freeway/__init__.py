"""Whether pseudo-counts behave like counts."""
