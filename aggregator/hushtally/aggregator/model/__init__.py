"""The types that the stages pass on: tallies, estimates and results."""
