"""The work that a start finds in the store."""

import time
from dataclasses import replace

from beliefscope.collector.engine import Engine
from beliefscope.collector.formats.otlp import spans_of
from beliefscope.collector.formats.transcript import run_from
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.pipeline import Urgency
from beliefscope.collector.pipeline.refill import Refill
from beliefscope.collector.store.span_table import insert_spans
from support.genai_spans import Tracer
from support.in_process import collector_on
from support.transcripts import hijacked

MINUTE = 60 * 10**9


def rows_of(imported):
    run = run_from(hijacked())
    return list(map(row_of, spans_of(replace(run, identity=replace(run.identity, imported=imported)), "", 1)))


def lone_call():
    return row_of(Tracer().chat(None, [{"role": "user", "content": "Hi."}], {"role": "assistant", "content": "Hi."}))


def test_the_lag_counts_from_when_live_spans_came_and_leaves_out_imports(store):
    now = time.time_ns()
    insert_spans(store.sql, rows_of(imported=True), now - 30 * MINUTE)
    insert_spans(store.sql, rows_of(imported=False), now - 5 * MINUTE)
    parts = collector_on(store).parts
    Refill(store, Engine(), parts.queue, parts.translating, "").tick()
    assert [parts.queue.backlog.count(each) for each in (Urgency.STORED, Urgency.LIVE)] == [1, 1]
    assert 300 <= parts.queue.lag() < 1800


def test_a_projects_lone_calls_are_one_entry(store, monkeypatch):
    added = []
    store.add_spans([lone_call() for _ in range(3)])
    parts = collector_on(store).parts
    monkeypatch.setattr(parts.queue, "add", added.extend)
    Refill(store, Engine(), parts.queue, parts.translating, "").tick()
    assert [(each.key.kind, len(each.members)) for each in added] == [("calls", 3)]
