"""Central differential privacy: releases from a raw table that you already hold.

Unlike the rest of Hushtally, this reads people's true data. See docs/how-to/central.md.
"""

from hushtally.aggregator.central.accounting.accountant import account, noise_for
from hushtally.aggregator.central.accounting.steps import Steps
from hushtally.aggregator.central.census.topdown import topdown
from hushtally.aggregator.central.ledger import BudgetError, Ledger
from hushtally.aggregator.central.privacy import Privacy
from hushtally.aggregator.central.queries.query import query
from hushtally.aggregator.central.release import Release
from hushtally.aggregator.central.tables.csv_file import CsvFile
from hushtally.aggregator.central.training.model import Model
from hushtally.aggregator.central.training.train import train

__all__ = [
    "BudgetError",
    "CsvFile",
    "Ledger",
    "Model",
    "Privacy",
    "Release",
    "Steps",
    "account",
    "noise_for",
    "query",
    "topdown",
    "train",
]
