"""Repeated trials through the real decoder: those of `run`, and those of benchmarks and tests."""
