"""A message that the spans of a trace repeat is stored once, and the spans come back as they were sent."""

import json
import random
import time
from contextlib import ExitStack, closing

import pytest

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.ingest import repeats
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.masking import SpanMasker
from beliefscope.collector.store import Store, open_embedded
from beliefscope.collector.store.erasures import Mark
from beliefscope.collector.store.histories import SECONDS_KEPT, Histories, is_history
from beliefscope.schemas.masking import Masker
from support.genai_spans import Tracer
from support.odd_traces import FORMS, OddTrace

LONG = "Be brief and kind. " * 120
PASSWORD = "Tr0ub4dor-and-3"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with closing(open_embedded(tmp_path_factory.mktemp("data"))) as database:
        yield Store(database)


@pytest.fixture
def new_writer(store):
    with ExitStack() as stack:

        def started():
            (writer := Writer(store)).start()
            stack.callback(writer.stop)
            return writer

        yield started


def opened(rows):
    return {
        row.span_id: (*row[:10], json.loads(row.attributes) | {"beliefscope.masking": ""}, json.loads(row.details))
        for row in rows
    }


def exported(store, tracer):
    return opened(store.exports.foreign_spans("default", [tracer.trace.hex()]))


def stored_and_read(rows, batch=1, process=None, masker=None):
    process, masker = process or repeats.Repeats(), masker or SpanMasker(Masker("key"))
    stored, histories = [], Histories()
    for at in range(0, len(rows), batch):
        stored += (new := process.to_store(rows[at : at + batch], masker))
        assert process.stored(new) == len(rows[at : at + batch])
    for row in filter(is_history, stored):
        histories.add(row)
    return stored, [histories.as_sent(row) for row in stored if not is_history(row)]


def size_of(rows):
    return sum(len(row.attributes) + len(row.details) for row in rows)


def chat(tracer, *texts, **more):
    messages = json.dumps([{"role": "user", "content": text} for text in texts])
    return row_of(tracer.end(tracer.begin("chat", {"gen_ai.input.messages": messages, **more})))


@pytest.mark.parametrize("seed", range(28))
def test_spans_come_back_as_they_were_sent(seed):
    rows, rng = list(map(row_of, OddTrace(seed, FORMS[seed % len(FORMS)]).spans)), random.Random(seed)
    sent = rng.sample(rows * 2, 2 * len(rows)) if seed % 2 else rows
    assert opened(stored_and_read(sent, rng.choice([1, 4, 1000]))[1]) == opened(rows)


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.input.messages": f'[{{"a":"{LONG}"}},  {{"b":1}}, {{"c":2}}]'},
        {"gen_ai.input.messages": f' [\n {{"a":"{LONG}"}} ,\n {{"b":1e400}} ]\n'},
        {"gen_ai.input.messages": f'[{{"a":"{LONG}"}}, {{"b":NaN}}]'},
        {"gen_ai.input.messages": f'[{{"a":"{LONG}\\ud83d"}}, {{"b":1}}]'},
        {"gen_ai.input.messages": f'[{{"a":"{LONG}"}}, "text", 3]'},
        {"gen_ai.input.messages": f'[{{"a":"{LONG}"}}, {{"cut'},
        {"gen_ai.input.messages": "[" * 5000 + "]" * 5000},
        {"gen_ai.input.messages": [{"a": LONG, "small": 1e-9}], "large": 1e20},
        {"input.value": json.dumps({"old": [{"a": LONG}], "messages": [{"a": LONG}]})},
        {"input.value": json.dumps({"messages": [[{"a": LONG}, {"b": 1}]], "id": 10**17})},
        {"input.value": json.dumps({"input": LONG}), "output.value": json.dumps({"messages": []}) + " " * 2000},
        {"llm.input_messages.0.a": LONG, "llm.input_messages.2.a": "after a gap"},
        {"llm.input_messages.01.a": LONG, "gen_ai.prompt.0": "bare", "gen_ai.prompt.name": "greeting"},
        {"gen_ai.prompt.0.": LONG, "histories": {"a": [1]}, "gen_ai.history": [5, [0, 9]]},
    ],
    ids=lambda each: str(each).replace(LONG, "")[:70],
)
def test_odd_lists_come_back_too(attributes):
    tracer = Tracer()
    rows = [row_of(tracer.end(tracer.begin("chat", attributes))) for _ in range(2)]
    assert opened(stored_and_read(rows)[1]) == opened(rows)


@pytest.mark.parametrize("form", ["text", "structured", "indexed", "openinference", "request"])
@pytest.mark.parametrize("batch", [1, 50])
def test_what_is_stored_grows_with_the_steps(form, batch):
    short, long = (list(map(row_of, OddTrace(0, form, steps, plain=True).spans)) for steps in (20, 80))
    assert size_of(long) > 10 * size_of(short)
    assert size_of(stored_and_read(long, batch)[0]) < 4.5 * size_of(stored_and_read(short, batch)[0])


@pytest.mark.parametrize(
    "prompt",
    [
        lambda step: [LONG, *range(max(step - 20, 0), step)],
        lambda step: [f"It is {step} o'clock.", LONG, *range(step)],
        lambda step: [LONG, *["(left out)"] * max(step - 5, 0), *range(max(step - 5, 0), step)],
        lambda step: [LONG, *range(step % 3, step, 3)],
    ],
    ids=["a window", "a new first message", "old results left out", "three agents in turn"],
)
def test_a_history_that_is_rewritten_takes_no_more_room_as_it_grows(prompt):
    tracer = Tracer()
    rows = [chat(tracer, *(f"{each} " * 40 for each in prompt(step))) for step in range(200)]
    stored, read = stored_and_read(rows)
    assert opened(read) == opened(rows)
    assert size_of(stored[300:]) < 1.5 * size_of(stored[100:200])


def test_secrets_are_masked_as_in_a_span_that_is_stored_whole():
    tracer, texts = Tracer(), [LONG, f"It is {PASSWORD}.", f"password={PASSWORD}", '{"api_key": "a8Hq0-77x"}']
    rows = [chat(tracer, *texts), chat(tracer, *texts, f"I typed {PASSWORD}.", note=f"It was {PASSWORD}.")]
    stored, read = stored_and_read(rows)
    assert PASSWORD not in str(stored) and "a8Hq0" not in str(stored) and str(stored).count("password=") == 1
    assert opened(read) == opened(SpanMasker(Masker("key")).arriving(rows))


def test_a_secret_is_learned_again_once_masking_has_forgotten_it():
    tracer, process, masker = Tracer(), repeats.Repeats(), SpanMasker(Masker("key"))
    stored_and_read([chat(tracer, LONG, f"password={PASSWORD}")], 1, process, masker)
    masker.arriving([chat(Tracer(), f"password={PASSWORD}{number}") for number in range(5000)])
    later = chat(tracer, LONG, f"password={PASSWORD}", f"I typed {PASSWORD}.")
    assert PASSWORD not in str(process.to_store([later], masker))


def test_a_span_with_masking_off_lends_nothing_to_one_with_it_on():
    tracer, texts = Tracer(), (LONG, f"password={PASSWORD}")
    _, (off, on) = stored_and_read([chat(tracer, *texts, **{"beliefscope.masking": "off"}), chat(tracer, *texts)])
    assert PASSWORD in off.attributes and PASSWORD not in on.attributes


def test_several_processes_a_failed_commit_a_restart_and_rows_stored_whole(store, new_writer, monkeypatch):
    trace, writers = OddTrace(100, "text", steps=9, plain=True), [new_writer(), new_writer()]
    rows = list(map(row_of, trace.spans))
    store.add_spans(rows[:3])
    for at, row in enumerate(rows[2:]):
        if at == 6:
            with monkeypatch.context() as patched, pytest.raises(StoreUnavailable):
                patched.setattr(store, "add_spans", full_disk)
                writers[0].write([row]).result()
        if at == 12:
            writers[0] = new_writer()
        writers[at // 3 % 2].write([row]).result()
    assert exported(store, trace) == opened(rows)
    assert writers[1].tally["stored"] == 9
    store.erasures.mark([Mark("default", "trace", trace.trace.hex())], 0)
    assert store.erasures.count_spans() == len(rows)
    store.erasures.delete_spans()
    store.erasures.finish()
    assert not store.sql.rows(f"SELECT 1 FROM spans WHERE trace_id = '{trace.trace.hex()}'")
    store.masking.spans.forget()
    writers[1].write(rows[-2:]).result()
    assert exported(store, trace) == opened(rows[-2:])


def full_disk(rows):
    raise StoreUnavailable("the disk is full")


def test_rows_that_were_not_admitted_are_not_built_on():
    tracer, process, masker = Tracer(), repeats.Repeats(), SpanMasker(Masker("key"))
    process.to_store([chat(tracer, LONG)], masker)
    process.stored([])
    later = [chat(tracer, LONG, "More.")]
    assert opened(stored_and_read(later, 1, process, masker)[1]) == opened(later)


def test_retention_takes_nothing_that_a_process_still_builds_on(store, new_writer, monkeypatch):
    tracer, writer, now = Tracer(), new_writer(), time.time_ns
    rows = [chat(tracer, LONG, *"abc"[:count]) for count in range(3)]
    writer.write(rows[:1]).result()
    store.retention.delete_the_rest(now(), now())
    writer.write(rows[1:2]).result()
    assert exported(store, tracer) == opened(rows[:2])
    monkeypatch.setattr(time, "time_ns", lambda: now() + (SECONDS_KEPT + 1) * 10**9)
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
    store.retention.delete_the_rest(now(), now())
    assert not exported(store, tracer)
    writer.write(rows[2:]).result()
    assert exported(store, tracer) == opened(rows[2:])


@pytest.mark.parametrize("secret", [PASSWORD, "Tr0ub4dör-3", "Tr0ub\\4dor-3"])
def test_a_secret_in_a_long_history_is_masked_before_the_place_that_names_it(secret):
    row = chat(Tracer(), LONG * 20, f"I typed {secret} there.", json.dumps({"password": secret}))
    _, [read] = stored_and_read([row])
    assert "I typed [masked:" in read.attributes and "Tr0ub" not in read.attributes
