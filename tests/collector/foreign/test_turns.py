"""Each turn of a conversation repeats the chat so far, and its run holds only what earlier runs don't."""

import time

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.collector.analysis import analyze
from beliefscope.collector.foreign import runs_of
from beliefscope.collector.ingest.repeats import Repeats
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.masking import SpanMasker
from beliefscope.collector.runs.windows import BLOCK
from beliefscope.collector.store.histories import SECONDS_BUILT_ON
from beliefscope.schemas.conventions.attributes import RECORDED_IN
from beliefscope.schemas.masking import Masker
from support.genai_chats import INSTRUCTIONS, Chat


class Collected(Chat):
    """A chat that is sent to one collector."""

    def __init__(self):
        super().__init__()
        self.repeats, self.masker = Repeats(), SpanMasker(Masker("key"))

    def turn(self, answer=None, is_stored=True, **options):
        return self.run_of(self.spans_of_turn(answer, **options), is_stored)

    def run_of(self, spans, is_stored=True):
        rows = self.repeats.to_store(list(map(row_of, spans)), self.masker)
        self.repeats.stored(rows if is_stored else [])
        return next(iter(runs_of(rows[0].trace_id, rows)), None)


def results_in(run):
    return [each.arguments["id"] for each in run.steps[0].observations if each.source == "get_order"]


@pytest.mark.parametrize("form", ["text", "structured", "indexed", "openinference", "request"])
def test_a_late_turn_begins_with_the_instructions_alone(form):
    chat = Collected()
    *_, last = [chat.turn(form=form) for _ in range(12)]
    assert [(each.source, each.content.strip()) for each in last.steps[0].observations] == [
        ("system", INSTRUCTIONS.strip()),
    ]
    assert (last.start.request, last.steps[0].replies) == ("Where is W7012?", [])
    assert last.steps[1].calls[0].result


def test_a_late_turn_is_checked_against_early_ones_and_a_fault_counts_once():
    chat = Collected()
    runs = [chat.turn() for _ in range(8)]
    runs += [chat.turn("Order W7001 is pending."), chat.turn("Order W7002 is delivered."), chat.turn()]
    found = {at: report.findings for at, report in enumerate(analyze(runs)) if report.findings}
    assert list(found) == [9]
    assert found[9][0].cause.run_id == runs[1].identity.run_id


@pytest.mark.parametrize(
    "odd", [{"is_stored": False}, {"labels": {"session.id": "c9", RECORDED_IN: "sdk"}}, {"labels": {"session.id": "x"}}]
)
def test_what_no_run_of_the_conversation_holds_stays(odd):
    chat = Collected()
    for _ in range(8):
        chat.turn()
    chat.turn(**odd, agent=False)
    assert results_in(chat.turn()) == ["W7009"]


def test_turns_that_made_no_run_stay():
    chat = Collected()
    assert not any(chat.turn(f"Number {number}.", agent=False, form="no tools") for number in range(12))
    assert len(chat.turn().steps[0].replies) == 12


@pytest.mark.parametrize("cause", ["no conversation", "the agent's is another", "erasure", "retention"])
def test_the_whole_chat_stays_where_earlier_turns_may_be_missing(cause, monkeypatch):
    chat, now = Collected(), time.time()
    labels = {} if cause == "no conversation" else None
    for _ in range(8):
        chat.turn(labels=labels)
    if cause == "erasure":
        chat.masker.forget()
    if cause == "retention":
        monkeypatch.setattr(time, "time", lambda: now + SECONDS_BUILT_ON + 60)
    agent = {"gen_ai.conversation.id": "other"} if cause == "the agent's is another" else None
    assert len(results_in(chat.turn(labels=labels, agent=agent))) == 8


@pytest.mark.parametrize("agents", [1, 2])
def test_one_turn_in_each_block_of_runs_keeps_the_whole_chat_and_a_fault_still_counts_once(agents):
    chat, runs = Collected(), []
    for number in range(BLOCK // agents + 2):
        spans = chat.spans_of_turn("Order W7002 is delivered." if number == 8 else None)
        (handed_over := Span()).CopyFrom(spans[-1])
        handed_over.span_id, handed_over.parent_span_id = b"handover", spans[-1].span_id
        handed_over.start_time_unix_nano = handed_over.end_time_unix_nano
        runs.append(chat.run_of(spans + [handed_over] * (agents - 1)))
    assert [len(results_in(run)) for run in runs[-3:]] == [0, BLOCK // agents - 1, 0]
    assert [at for at, report in enumerate(analyze(runs)) if report.findings] == [8]


def test_a_turn_that_comes_after_a_later_one_keeps_its_history():
    chat = Collected()
    *_, third, fourth, fifth = [chat.spans_of_turn() for _ in range(5)]
    assert [len(results_in(chat.run_of(each))) for each in (fourth, third, fifth)] == [3, 2, 0]


def test_a_reply_that_stays_because_the_chat_was_rewritten_counts_once():
    chat = Collected()
    runs = [chat.turn() for _ in range(4)]
    runs.append(chat.turn("Order W7002 is delivered."))
    chat.history.insert(-1, {"role": "system", "content": "The customer is still there."})
    runs.append(chat.turn())
    assert runs[-1].steps[0].replies == ["Order W7002 is delivered."]
    assert [at for at, report in enumerate(analyze(runs)) if report.findings] == [4]
