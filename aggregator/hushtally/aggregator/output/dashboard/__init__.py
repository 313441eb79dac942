"""Results as one HTML page that works offline. docs/how-to/dashboard.md says how to read it."""
