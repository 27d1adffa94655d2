"""A translation that is given a trace's spans as they come."""

import pickle
import random
import tracemalloc
from collections import Counter

import pytest

from beliefscope.collector.foreign import Translation, may_be_lone_call, publication, runs_of, shared
from beliefscope.collector.foreign.steps import Steps
from beliefscope.collector.formats.otlp import spans_of
from beliefscope.collector.ingest.repeats import Repeats
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.masking import SpanMasker, without_mark
from beliefscope.collector.store import StoredSpan
from beliefscope.schemas.conventions import genai
from beliefscope.schemas.masking import Masker
from support import scenario
from support.genai_spans import Tracer, traced
from support.odd_traces import OddTrace


def test_its_rows_are_those_that_the_run_would_be_sent_as():
    tracer = traced(scenario.messages())
    translation = Translation("default", tracer.trace.hex())
    translation.add(map(row_of, tracer.spans))
    rows = translation.changed_rows(is_settled=False, imported=False)
    sent = [row_of(span)._replace(trace_id=rows[0].trace_id) for span in spans_of(tracer.runs()[0], "")]
    assert sorted(row._replace(attributes=without_mark(row.attributes)) for row in rows) == sorted(sent)
    assert translation.is_over and not translation.changed_rows(is_settled=True, imported=False)


def test_a_model_call_with_no_span_around_it_gives_its_links():
    (tracer := Tracer()).play(scenario.messages(), None, tool_spans=False)
    threads = set()
    for row in map(row_of, tracer.spans):
        (translation := Translation("default", row.trace_id)).add([row])
        started, links = translation.lone_call()
        assert may_be_lone_call(row) and started == row.started_at
        threads.add(links.thread)
    assert len(threads) == 1
    assert not any(may_be_lone_call(row_of(span)) for span in traced(scenario.messages()).spans)


def as_stored(spans, batch=1):
    """Through one process, which has learned of each commit before the next request comes."""
    repeats, masker, rows = Repeats(), SpanMasker(Masker("key")), []
    for at in range(0, len(spans), batch):
        rows += (stored := repeats.to_store([row_of(span) for span in spans[at : at + batch]], masker))
        repeats.stored(stored)
    return rows


class Table:
    """The rows that have been written. A run that starts again in a new trace replaces the old one."""

    def __init__(self):
        self.runs = {}

    def write(self, rows):
        for row in rows:
            if self.runs.get(row.run_id, [None])[0] != row.trace_id:
                self.runs[row.run_id] = row.trace_id, {}
            self.runs[row.run_id][1][row.span_id] = row

    def rows(self, run_id):
        return sorted(row._replace(trace_id="", attributes=without_mark(row.attributes)) for row in self._of(run_id))

    def stored(self):
        rows = (row._asdict() | {"received_at": 0} for run_id in self.runs for row in self._of(run_id))
        return [StoredSpan(*map(row.get, StoredSpan._fields)) for row in rows]

    def _of(self, run_id):
        return self.runs[run_id][1].values()


def rows_of(run):
    return sorted(row_of(span)._replace(trace_id="") for span in spans_of(run, ""))


@pytest.mark.parametrize("seed", range(80))
def test_spans_in_any_order_give_the_runs_that_they_give_at_once(seed):
    trace, rng = OddTrace(seed), random.Random(seed)
    rows = as_stored(trace.spans, rng.choice([1, 3, 100])) if seed % 4 else list(map(row_of, trace.spans))
    if seed % 3 == 1:
        rows = rng.sample(rows + rng.sample(rows, len(rows) // 4), len(rows) + len(rows) // 4)
    elif seed % 3 == 2:
        rows = [row for _, row in sorted(enumerate(rows), key=lambda each: each[0] + rng.uniform(0, 4))]
    translation, table, at = Translation("default", "name"), Table(), 0
    while at < len(rows):
        translation.add(rows[at : (at := at + rng.randint(1, 1 + len(rows) // 30))])
        table.write(translation.changed_rows(is_settled := rng.random() < 0.2, imported=False))
        for run in runs_of("name", rows[:at]) if is_settled else ():
            assert table.rows(run.identity.run_id) == rows_of(run)
    table.write(translation.changed_rows(is_settled=True, imported=False))
    for run in runs_of("name", list(map(row_of, trace.spans))):
        assert table.rows(run.identity.run_id) == rows_of(run)
    (again := Translation("default", "name", table.stored())).add(rows)
    assert not again.changed_rows(is_settled=True, imported=False)


@pytest.mark.parametrize("form", ["text", "structured", "indexed", "openinference", "request"])
def test_one_more_span_costs_what_is_new_in_it(form, monkeypatch):
    rows, read = as_stored(OddTrace(1, form, steps=40, plain=True).spans)[:-1], Counter()
    for holder, name in ((shared, "_read_loaded"), (Steps, "add"), (publication, "row_of")):
        real = getattr(holder, name)
        monkeypatch.setattr(holder, name, lambda *given, real=real: read.update([real.__name__]) or real(*given))
    monkeypatch.setattr(shared, "_READERS", {})
    translation, latest = Translation("default", "name"), 0
    for row in rows:
        translation.add([row])
        written = translation.changed_rows(is_settled=False, imported=False)
        assert all(each.steps >= latest for each in written if each.role != "start" or latest > 2)
        latest = max([latest, *(each.steps for each in written)])
    assert latest == 41 and read["add"] == 81 and read["row_of"] <= 3 * 81
    assert 82 <= read["_read_loaded"] <= 82 + 41 * (form == "request") * 3


def test_its_memory_follows_the_distinct_messages():
    sizes = []
    for steps in (30, 120):
        rows = as_stored(OddTrace(2, "text", steps, plain=True).spans)
        shared._remembered.cache_clear()
        tracemalloc.start()
        (translation := Translation("default", "name")).add(pickle.loads(pickle.dumps(rows)))
        translation.changed_rows(is_settled=False, imported=False)
        sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert 0.4 < translation.size / sizes[-1] < 2.5
    assert sizes[1] < 5 * sizes[0]


@pytest.mark.parametrize("form", ["events", "records"])
def test_a_message_that_comes_as_an_event_is_read_once(form, monkeypatch):
    read, real = Counter(), genai.message_of
    monkeypatch.setattr(genai, "message_of", lambda *given: read.update([form]) or real(*given))
    (translation := Translation("default", "name")).add(as_stored(OddTrace(1, form, steps=20, plain=True).spans))
    assert max(row.steps for row in translation.changed_rows(is_settled=True, imported=False)) == 21
    assert read[form] == 42 + 21  # the inputs and the outputs


def test_what_happened_inside_a_tool_has_no_step_made_again(monkeypatch):
    tracer, history = Tracer(), [{"role": "user", "content": "Look it up."}]
    agent = tracer.agent("outer")
    for step in range(10):
        said = {"role": "assistant", "tool_calls": [{"id": f"c{step}", "function": {"name": "ask"}}]}
        tracer.chat(agent, history, said)
        tool = tracer.begin("tool", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "ask"}, agent)
        inner = tracer.agent("inner", tool)
        tracer.chat(inner, [{"role": "user", "content": "Well?"}], {"role": "assistant", "content": "Yes."})
        tracer.end(inner), tracer.end(tool)
        history += [said, {"role": "tool", "tool_call_id": f"c{step}", "content": "Yes."}]
    added, real, translation, table = [], Steps.add, Translation("default", "name"), Table()
    monkeypatch.setattr(Steps, "add", lambda steps, *given: added.append(given) or real(steps, *given))
    for span in tracer.spans:
        translation.add([row_of(span)])
        table.write(translation.changed_rows(is_settled=False, imported=False))
    assert (len(added), len(table.runs)) == (30, 11)
