"""`hushtally shuffle`: holds sealed reports, and forwards them in shuffled batches."""
