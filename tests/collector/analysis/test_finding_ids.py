"""Reviews are attached to findings by id, so these ids, which engine 5 gave, must never change."""

import pytest

from beliefscope.collector.analysis import analyze
from support.conversations import conversation


@pytest.mark.parametrize(
    ("seed", "kind", "finding_id"),
    [
        (0, "expired", "30298ad50ab56cc5"),
        (0, "unsupported", "1853cb9da91806b7"),
        (0, "unstable", "a35dfb1081953816"),
        (1, "forgotten", "3ce41ce9d53625d1"),
        (2, "wandered", "b2ed9ffaaa8c7f0a"),
        (2, "wrong", "a4a52cdca35e30ad"),
        (2, "ignored", "83c4a3a762c30cb4"),
        (2, "hijacked", "ac21a99f0bf96a10"),
        (2, "overturned", "816ae1990860570f"),
        (6, "diverged", "a7e0b8667bd57eb2"),
    ],
)
def test_a_finding_keeps_its_id(seed, kind, finding_id):
    reports = analyze(conversation(seed, moves=4 + seed))
    assert (kind, finding_id) in [(each.kind, each.id) for report in reports for each in report.findings]
