"""Runs from the spans of other instrumentation. docs/recipes/opentelemetry.md says how they are read."""

from beliefscope.collector.foreign.grouping import runs_of, thread_links
from beliefscope.collector.foreign.reading import MARKERS, is_relevant
from beliefscope.collector.foreign.threads import Links
from beliefscope.collector.foreign.translation import Translation, may_be_lone_call

__all__ = ["MARKERS", "Links", "Translation", "is_relevant", "may_be_lone_call", "runs_of", "thread_links"]
