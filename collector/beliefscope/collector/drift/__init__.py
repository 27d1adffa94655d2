"""The drift engine. Runs go in and reports come out, with no I/O. docs/drift.md gives the rules."""

from beliefscope.collector.drift.verdict import ENGINE_VERSION, analyze

__all__ = ["ENGINE_VERSION", "analyze"]
