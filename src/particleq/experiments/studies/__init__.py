"""Sensitivity to settings, and each difference between the protocols."""
