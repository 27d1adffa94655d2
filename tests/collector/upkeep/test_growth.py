import time

import pytest

from beliefscope.collector.cli import main
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.store.health import Condition, Disk, condition
from beliefscope.collector.store.span_table import insert_spans
from beliefscope.collector.upkeep.growth import growth
from support.server import Server
from support.transcripts import hijacked, spans

DAY = 86_400 * 10**9


@pytest.mark.parametrize(
    ("days_ago", "share_a_day"),
    [([], 0), ([0], 24), ([2], 1 / 2), ([40], 0), ([40, 1], 1 / 2 / 7)],
    ids=["empty", "new", "two days old", "idle for weeks", "half of it this week"],
)
def test_the_pace_is_that_of_the_last_week(source, days_ago, share_a_day):
    for days in days_ago:
        insert_spans(source.sql, [row_of(span) for span in spans(hijacked())], time.time_ns() - days * DAY)
    found = condition(source.sql)
    assert found.bytes_a_day == pytest.approx(share_a_day * sum(each.size for each in found.parts), rel=0.1)


@pytest.mark.parametrize(
    ("bytes_a_day", "disk", "ending"),
    [
        (0, Disk(10**11, 10**12), "runs are kept for good"),
        (None, None, "runs are kept for good"),
        (3e8, None, "grows by 300 MB a day"),
        (2e4, Disk(10**11, 10**12), "grows by under 1 MB a day, which fills the disk in over a year"),
        (2.5e9, Disk(10**11, 10**12), "grows by 2.5 GB a day, which fills the disk in about 40 days"),
        (2.5e9, Disk(10**9, 10**12), "which fills the disk in under a day"),
    ],
)
def test_it_is_told_in_words(bytes_a_day, disk, ending):
    assert growth(Condition("26.8", 0, disk, None, bytes_a_day)).endswith(ending)


@pytest.mark.parametrize("flags", [[], ["--retention", "30d"]])
def test_the_start_up_line_and_the_doctor_tell_it_unless_runs_are_deleted(source, flags, capsys):
    source.add_spans([row_of(span) for span in spans(hijacked())])
    with Server("serve", *source.flags, *flags) as server:
        main(["doctor", "--endpoint", server.url])
    assert ["a day, which fills the disk in" in said for said in (server.output, capsys.readouterr().out)] == [
        not flags
    ] * 2
