"""From stored spans to runs, reports and views."""
