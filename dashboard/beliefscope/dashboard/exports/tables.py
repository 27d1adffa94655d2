"""CSV files, in which an agent's text can't become a spreadsheet's formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from datetime import datetime
from itertools import chain
from types import SimpleNamespace

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.schemas.review import Review
from beliefscope.schemas.statistics import ToolFigures
from beliefscope.schemas.views import RunSummary

_PAGE_SIZE = 1000
# Where a spreadsheet is set to split at semicolons or tabs, a cell may also begin after one of those, or a line break.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ \t\r\n"]{0,64}[-=+@\uff1d\uff0b\uff0d\uff20])|^(?=\s)""")


def runs_csv(api: Api, address: Address) -> Iterator[str]:
    """Every run that fits the filter. The first page is read at once, so that a bad filter is refused."""
    filters, order = address.api_filters, {name: address.get(name) for name in ("sort", "order")}
    first = api.runs(filters, **order, limit=_PAGE_SIZE)

    def rest(cursor: str | None) -> Iterator[RunSummary]:
        while cursor:
            page = api.runs(filters, **order, limit=_PAGE_SIZE, cursor=cursor)
            yield from page.runs
            cursor = page.next

    last = ["finding_id", "finding_step", "judge_status", "judge_reason"]
    names = [each.name for each in fields(RunSummary) if each.name not in ("matched", *last)] + last
    return _lines(names, map(_as_listed, chain(first.runs, rest(first.next))))


def _as_listed(run: RunSummary) -> object:
    """With the finding that fits the filter, as in the list, which need not be the run's strongest."""
    cells = {each.name: getattr(run, each.name) for each in fields(run)}
    if found := run.matched:
        cells |= {"score": found.score, "kind": found.kind, "summary": found.summary}
    return SimpleNamespace(**cells, finding_id=found and found.id, finding_step=found and found.step)


def tools_csv(api: Api, address: Address) -> Iterator[str]:
    return _lines([each.name for each in fields(ToolFigures)], api.tools(address.api_filters))


def reviews_csv(api: Api, address: Address) -> Iterator[str]:
    return _lines(
        [each.name for each in fields(Review)], api.reviews(address.api_filters, address.get("history") == "true")
    )


def cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return _FORMULA.sub(lambda found: f"{found[0]}'", value.replace("\0", "")) if isinstance(value, str) else value


def _lines(names: Sequence[str], records: Iterable[object]) -> Iterator[str]:
    text = io.StringIO("\ufeff")  # or Excel wouldn't read it as UTF-8
    text.seek(1)
    writer = csv.writer(text)
    writer.writerow(names)
    for record in records:
        writer.writerow([cell(getattr(record, name)) for name in names])
        if text.tell() > 2**16:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()
