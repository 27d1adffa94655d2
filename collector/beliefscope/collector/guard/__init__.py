"""Judges a call before it is made. docs/guard.md is the reference."""
