"""Three ways to explore a Bernoulli bandit."""
