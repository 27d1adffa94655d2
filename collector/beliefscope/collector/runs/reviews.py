"""The history of people's verdicts, in which nothing is overwritten. Each list of rows is oldest first."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import cast

from beliefscope.collector.store.rows import ReviewRow
from beliefscope.collector.times import moment
from beliefscope.schemas.review import Review, ReviewType, ReviewVerdict


def in_force(rows: Sequence[ReviewRow]) -> list[ReviewRow]:
    left = {_item(row): row.leaves for row in rows}
    return [row for row in rows if row.verdict and row.entry == left[_item(row)]]


def appended(earlier: Sequence[ReviewRow], row: ReviewRow) -> ReviewRow:
    """Place a row after the earlier ones of its item. One with no verdict brings back what the last had replaced."""
    entry = max([time.time_ns(), *(each.entry + 1 for each in earlier)])
    undone = [] if row.verdict else in_force(earlier)
    before = earlier[: earlier.index(undone[0])] if undone else []
    return row._replace(entry=entry, leaves=before[-1].leaves if before else entry)


def review_views(rows: Sequence[ReviewRow]) -> list[Review]:
    counting, numbers, views = set(in_force(rows)), Counter[tuple[str, ...]](), []
    for row in rows:
        numbers[_item(row)] += 1
        of, verdict = cast(ReviewType, row.type), cast(ReviewVerdict | None, row.verdict or None)
        said = row.project, row.run_id, of, row.target, verdict, row.note, row.step, row.about
        views.append(Review(*said, moment(row.reviewed_at), row.reviewer, numbers[_item(row)], row in counting))
    return views


def _item(row: ReviewRow) -> tuple[str, ...]:
    return row.project, row.run_id, row.type, row.target
