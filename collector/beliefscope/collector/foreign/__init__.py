"""Runs from the spans of other instrumentation. docs/opentelemetry.md says how they are read."""

from beliefscope.collector.foreign.grouping import groups_of, runs_of
from beliefscope.collector.foreign.reading import is_relevant

__all__ = ["groups_of", "is_relevant", "runs_of"]
