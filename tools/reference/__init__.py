"""Generates docs/reference/ from the code: python -m tools.reference

Names, types, ranges and defaults are read from the code. What has no docstring or `help` is
described in descriptions/, and a name on one side only is an error.
"""
