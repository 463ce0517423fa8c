"""Section 5.1, appendix A and the drawings: the thesis's tabular half, and its verdict."""
