"""Exports or erases everything about a subject. docs/erasure.md is the reference."""
