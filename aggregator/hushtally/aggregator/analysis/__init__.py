"""Tallies to estimates, and estimates to people and files."""
