"""`hushtally check`: what a metrics.toml costs devices, and its traps."""
