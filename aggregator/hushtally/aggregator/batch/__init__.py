"""`hushtally run`: the scheduled job. docs/how-to/publish.md describes it."""
