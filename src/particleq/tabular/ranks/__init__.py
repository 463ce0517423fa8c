"""Eq. 4.31 in time linear in the particles. `chances.py` is the way in."""
