"""Results as one HTML page that works offline. docs/dashboard.md says how to read it."""
