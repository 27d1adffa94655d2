"""A backlog doesn't translate the turns of a conversation in their order."""

import pytest

from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.pipeline import Urgency
from beliefscope.collector.store import RunKey
from support.genai_spans import Tracer, traced
from support.in_process import running
from support.server import eventually
from support.transcripts import hijacked

CARD = '{"card_last4": "7334", "order": "ORD-7731001", "total": "$84.50"}'


def turn(request, tool, result, answer):
    tracer = Tracer()
    agent = tracer.agent("support", **{"gen_ai.conversation.id": "talk"})
    ask = {"id": f"call_{tool}", "function": {"name": tool, "arguments": "{}"}}
    said = [{"role": "user", "content": request}, {"role": "assistant", "tool_calls": [ask]}]
    said += [{"role": "tool", "tool_call_id": ask["id"], "content": result}, {"role": "assistant", "content": answer}]
    tracer.play(said, agent)
    tracer.end(agent)
    return tracer


def write(collector, spans):
    collector.parts.writer.write(list(map(row_of, spans))).result()


def is_idle(collector):
    return not collector.parts.queue.backlog.count(*Urgency)


@pytest.mark.parametrize(("card", "is_drifted"), [("7334", False), ("9120", True)])
def test_a_turn_gets_no_verdict_without_an_earlier_one_that_waits(store, monkeypatch, card, is_drifted):
    first = turn("Which card do you have?", "get_customer", CARD, "I found your details.")
    second = turn("Refund my order.", "refund", '{"status": "refunded"}', f"I refunded your card ending in {card}.")
    verdicts, add = [], store.analyses.add

    def note(rows, at):
        verdicts.extend(row[0].drifted for row in rows if row[0].run_id == second.trace.hex())
        add(rows, at)

    monkeypatch.setattr(store.analyses, "add", note)
    with running(store) as collector:
        # It is deep in a backlog, and stays there unless it is asked for.
        with monkeypatch.context() as patch:
            patch.setattr("beliefscope.collector.service.parts.news_of_spans", lambda *_: [])
            patch.setattr(collector.parts.translating, "left_undone", list)
            write(collector, first.spans)
        write(collector, second.spans)
        eventually(lambda: verdicts and is_idle(collector))
    assert set(verdicts) == {is_drifted} and store.heads([RunKey("default", first.trace.hex())])


def test_a_span_that_another_process_stored_is_read_though_a_merge_has_lowered_the_count(store):
    tracer = traced(hijacked()["messages"], told=False)
    run, (chat, page, *rest) = RunKey("default", tracer.trace.hex()), tracer.spans
    with running(store) as collector:
        collector.parts.live.recent.is_alone = False
        store.sql.command("SYSTEM STOP MERGES spans")
        for _ in range(2):  # as an exporter that tries again
            write(collector, [chat])
            eventually(lambda: is_idle(collector))
        store.sql.command("SYSTEM START MERGES spans")
        store.sql.command("OPTIMIZE TABLE spans FINAL")
        store.add_spans([row_of(page)])
        write(collector, rest)
        eventually(lambda: is_idle(collector) and store.heads([run])[0].ending and not store.uncovered(2**62))
    assert '"hijacked"' in store.analyses.reports([run])[run].report
