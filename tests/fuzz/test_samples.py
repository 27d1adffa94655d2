"""Unspoiled, each sample is taken whole. Else its changes would only ever reach the first check."""

import json

import pytest

from beliefscope.collector.analysis import analyze
from beliefscope.collector.analysis.read.stated.blocks import separated
from beliefscope.collector.foreign import runs_of
from beliefscope.collector.formats import Problem
from beliefscope.collector.ingest.signals import LOGS, TRACES
from fuzz import samples
from fuzz.targets import assert_readable, otlp_of, read_file


@pytest.mark.parametrize("spans", [samples.own_spans(), *samples.foreign_traces()])
def test_spans(spans):
    rows, rejections = TRACES.decode(json.dumps(otlp_of(spans)).encode(), is_json=True)
    assert (len(rows), rejections) == (len(spans), [])
    assert rows[0].run_id or any(step.calls for run in runs_of("trace", rows) for step in run.steps)
    assert_readable(rows)


def test_logs():
    rows, rejections = LOGS.decode(json.dumps(samples.logs()).encode(), is_json=True)
    assert (len(rows), rejections) == (2, [])


def test_the_run_drifts():
    assert {"hijacked", "overturned"} <= {finding.kind for finding in analyze([samples.run()])[0].findings}


@pytest.mark.parametrize("records", samples.files())
def test_files(records, tmp_path):
    (tmp_path / "saved").write_text("".join(json.dumps(each) + "\n" for each in records))
    found = read_file(tmp_path / "saved")
    assert found and not [each for each in found if isinstance(each, Problem)]
    assert all(any(step.calls for step in run.steps) for run, _ in found)


@pytest.mark.parametrize("said", samples.STATING)
def test_stated_beliefs(said):
    assert separated(said)[0]
