"""Runs from the spans of other instrumentation. docs/recipes/opentelemetry.md says how they are read."""

from beliefscope.collector.foreign.grouping import runs_of, thread_links
from beliefscope.collector.foreign.reading import is_relevant

__all__ = ["is_relevant", "runs_of", "thread_links"]
