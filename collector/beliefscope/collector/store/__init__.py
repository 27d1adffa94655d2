"""ClickHouse, embedded or on a server. All SQL is in this package."""

from beliefscope.collector.store.connection import Database, open_embedded, open_server
from beliefscope.collector.store.filters import RunFilter
from beliefscope.collector.store.queries import Store
from beliefscope.collector.store.rows import Head, RunKey, SpanRow, StoredSpan, Verdict
from beliefscope.collector.store.subjects import SubjectKey

__all__ = [
    "Database",
    "Head",
    "RunFilter",
    "RunKey",
    "SpanRow",
    "Store",
    "StoredSpan",
    "SubjectKey",
    "Verdict",
    "open_embedded",
    "open_server",
]
