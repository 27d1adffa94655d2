"""Saved runs, read into the same form as live ones. docs/files.md describes the formats."""

from beliefscope.collector.formats.files import read_runs
from beliefscope.collector.formats.records import Problem

__all__ = ["Problem", "read_runs"]
