"""From noisy counts to shares with confidence intervals. It knows no files and no metrics."""
