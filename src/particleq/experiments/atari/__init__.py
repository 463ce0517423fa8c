"""Section 5.2 of the thesis: the deep agents on Atari."""
