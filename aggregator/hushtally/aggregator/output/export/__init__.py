"""metrics.toml, compiled for clients in other languages."""
