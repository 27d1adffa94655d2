"""Writes spans."""

from collections.abc import Sequence

from beliefscope.collector.store.rows import SpanRow
from beliefscope.collector.store.sql import Sql


def insert_spans(sql: Sql, spans: Sequence[SpanRow], received: int) -> None:
    sql.insert("spans", [*SpanRow._fields, "received_at"], [(*span, received) for span in spans])
