"""From tallies to results: decoding, checks on reports, pooling, trends and comparisons."""
