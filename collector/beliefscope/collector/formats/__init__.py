"""Saved runs, read into the same form as live ones. docs/files.md describes the formats."""

from beliefscope.collector.formats.files import Problem, read_runs

__all__ = ["Problem", "read_runs"]
