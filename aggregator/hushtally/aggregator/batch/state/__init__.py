"""Each period's stored tally, and the files that it is the sum of."""
