"""Seeded families of domains, for the leaderboard. They take derived settings, as a user's do."""
