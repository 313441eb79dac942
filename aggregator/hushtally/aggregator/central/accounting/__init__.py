"""The privacy loss of plans that are fixed beforehand.

Derived in docs/explanation/central-proofs.md.
"""
