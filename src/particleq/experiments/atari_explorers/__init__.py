"""Q-ensembles and exploration bonuses across Atari games."""
