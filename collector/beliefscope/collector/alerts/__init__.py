"""Rules, alerts and their delivery. docs/alerts.md is the reference."""
