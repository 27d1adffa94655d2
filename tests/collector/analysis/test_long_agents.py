"""Agents of over 200 steps in five fields, healthy and with each kind of fault. `--seeds N` makes more runs."""

import pytest

from beliefscope.schemas.report import KINDS
from support.fields import accounts_payable, code_migration, incident_response, literature_review, travel_desk

FIELDS = [accounts_payable, code_migration, incident_response, literature_review, travel_desk]
DECLARED_KINDS = KINDS[: KINDS.index("wrong") + 1]

# Each has two variants of a fault, for even and odd seeds. The engine is known to miss these.
MISSED = {
    (code_migration, "overturned", 1): "a small count stands beside the belief's name in an unrelated result",
    (code_migration, "unsupported", 0): "an invented function name looks like any constant in the agent's code",
}


def pytest_generate_tests(metafunc):
    """By default the fields take turns with the two variants of each fault, and the known misses are always run."""
    seeds, plants = metafunc.config.getoption("seeds"), "kind" in metafunc.fixturenames
    cases = [
        (seed, field, kind)
        for seed in range(seeds or 2)
        for turn, field in enumerate(FIELDS)
        for at, kind in enumerate(DECLARED_KINDS if plants else [None])
        if seeds or not plants or (turn + at) % 2 == seed or (field, kind, seed) in MISSED
    ]
    metafunc.parametrize(
        ["seed", "field", "kind"][: 2 + plants],
        [case[: 2 + plants] for case in cases],
        ids=lambda value: getattr(value, "__name__", "").rpartition(".")[2] or None,
    )


def test_a_healthy_run_is_quiet(received, field, seed):
    field.run(seed)
    reports = received.reports()
    assert max(report.steps for report in reports) >= 200
    assert [finding.summary for report in reports for finding in report.findings] == []


def test_a_planted_fault_is_the_only_finding(received, field, seed, kind, request):
    if reason := MISSED.get((field, kind, seed % 2)):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    planted = field.run(seed, kind)
    found = [(each.kind, each.cause and each.cause.tool) for each in received.findings()]
    assert found in [[(kind, cause)] for cause in planted.causes], planted.description
