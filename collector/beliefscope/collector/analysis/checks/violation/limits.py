"""Finds the figure of a call that goes past a limit."""

import re
from collections.abc import Iterator
from datetime import date
from math import log

from beliefscope.collector.analysis.checks.violation.choice import Breach, Choice
from beliefscope.collector.analysis.ledger.constraints import Limit, acts_in
from beliefscope.collector.analysis.read.figures import Figure, days_between
from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.read.records import Field, Reading
from beliefscope.collector.analysis.text.words import roots_in

_OTHER_SUMS = roots_in(
    "balance limit max maximum remaining available original old previous list saved discount credit id"
)
_OTHER_TIMES = roots_in("created updated issued birth dob expires end until checkout timestamp now")
_GIVING_BACK = roots_in("refund cancel return")
_PERCENT = re.compile(r"(?i)p[eo]u?r[cz]|pro[cz]|pct|discount")
_TAX = re.compile(r"(?i)tax|vat|tva|iva|mwst|ust")


def past_limit(limit: Limit, choice: Choice) -> Iterator[Breach]:
    if limit.verbs and not (limit.verbs & roots_in(choice.name) or acts_in(" ".join(limit.verbs), "en") & choice.acts):
        return
    is_amount = limit.figure is not None and limit.figure.kind == "number"
    measures = _is_amount if is_amount else _is_moment
    # What was passed counts before what a record says.
    sources = [each for each in choice.passed if not each.is_prose], list(choice.named), choice.returned * is_amount
    fitting = ([one for each in fields for one in each.readings if measures(limit, one, choice)] for fields in sources)
    readings = next(filter(None, fitting), [])
    # A stay or a meeting is judged by its start.
    for reading in readings if is_amount else readings[:1]:
        spent = _spent(limit, reading, choice)
        excess = _excess(limit, reading.figure, choice)
        if all(each + spent > 0 if limit.side == "most" else each < 0 for each in excess):
            yield choice.breach(reading.field, frozenset(reading.figure.keys))


def _spent(limit: Limit, reading: Reading, choice: Choice) -> float:
    """Return what earlier calls of this tool took from a budget that is for all of them together."""
    is_money = limit.figure and limit.figure.unit and limit.figure.unit.is_money
    if not is_money or limit.side != "most" or limit.each or not pattern("together").search(limit.quote):
        return 0
    call, since = choice.action.call, [each for each in choice.seen if each.at > limit.at]
    # After a change, a cancellation or a word from the user, an earlier sum may no longer count.
    if any(each.from_user or acts_in(each.source) & {"change", "delete"} for each in since) or "change" in choice.acts:
        return 0
    if not (choice.acts & {"pay", "send"} or pattern("create").search(choice.name)):
        return 0
    worked = (each.call for each in since if each.call and each.outcome.state == "worked")
    given = (each.arguments for each in worked if each.tool == call.tool and each.id != call.id)
    sums = (each.get(reading.field.name) for each in given if isinstance(each, dict))
    return sum(each for each in sums if isinstance(each, int | float))


def _excess(limit: Limit, figure: Figure, choice: Choice) -> list[float]:
    """Return how far above the limit the figure is, by each way of reading it."""
    bound = limit.figure
    if bound is None:
        return [_days_after(limit.weekday or 0, figure, choice)]
    if figure.kind == "date":
        return [days_between(bound, figure)]
    scale = (_scale(figure, bound) or 1) * (-1 if figure.negative else 1)
    if figure.kind == "time":
        return [figure.value - each for each in bound.values]
    # 2,600 may be 2.6, so it is read in the way that comes nearest the limit.
    nearest = min(figure.values, key=lambda each: abs(log((abs(each * scale) + 1e-9) / (bound.value + 1e-9))))
    return [nearest * scale - bound.value]


def _days_after(weekday: int, day: Figure, choice: Choice) -> float:
    """ "Friday" is the first one from the earliest date in sight. With none, Monday may be before it or after."""
    seen = (each.figure for entry in choice.seen for each in entry.records.readings[:100] if each.figure.kind == "date")
    days = int(max((gap for each in seen if 0 < (gap := days_between(each, day)) < 14), default=0))
    after = days - (weekday - date.fromordinal(int(day.value) - days).weekday()) % 7
    return after if days or after > -4 else 0


def _scale(figure: Figure, bound: Figure) -> float | None:
    """Return what turns the figure's unit into the bound's, if anything does."""
    if not (figure.unit and bound.unit):
        return 1
    if figure.unit.dimension == bound.unit.dimension:
        return figure.unit.size / bound.unit.size
    return 0.01 if figure.unit.dimension == "cent" and bound.unit.is_money else None


def _names(reading: Reading) -> frozenset[str]:
    return roots_in(reading.field.name) or reading.names


def _is_moment(limit: Limit, reading: Reading, _: Choice) -> bool:
    figure = reading.figure
    is_kind = figure.kind == limit.figure.kind if limit.figure else figure.kind == "date" and bool(figure.year)
    return is_kind and not _names(reading) & _OTHER_TIMES


def _is_amount(limit: Limit, reading: Reading, choice: Choice) -> bool:
    """Whether this figure is of the thing that the limit is on."""
    field, figure, bound, names = reading.field, reading.figure, limit.figure, _names(reading)
    assert bound
    if figure.kind != "number" or _scale(figure, bound) is None:
        return False
    if bound.unit and bound.unit.dimension == "percent" and field in choice.passed and _PERCENT.search(field.name):
        rates = [each for each in choice.passed if _PERCENT.search(each.name) and not _TAX.match(each.name)]
        return figure.value <= 100 and (rates == [field] or bool(names & limit.topic))
    # "Keep at least 500 in the account" is about what is left.
    if limit.side == "least" and field in choice.returned and pattern("remaining").search(limit.quote):
        return bool(pattern("remaining").search(field.name) or names & limit.topic)
    if (names - limit.topic) & _OTHER_SUMS and not (field in choice.passed and {"limit"} < names):
        return False
    is_named = field.number is not None and bool(names & limit.topic)
    if bound.unit.is_money if bound.unit else not limit.counted and pattern("money").search(limit.quote):
        return _is_price(limit, reading, choice, is_named)
    # "Don't set the thermostat above 22" is about the one number that the thermostat is given.
    is_sole = [each for each in choice.passed if each.number is not None] == [field]
    if is_sole and roots_in(choice.name) & limit.topic and 0.2 * bound.value < figure.value < 5 * bound.value:
        return is_named or not _names_money(field)
    if bound.unit:
        return is_named or (field in choice.passed and bool(figure.unit) and not _TAX.match(field.name))
    if not limit.counted:
        return is_named
    is_count = field in choice.passed and field.name in ("quantity", "qty", "count") and limit.counted & choice.marks
    return field.number is not None and bool(names & limit.counted or is_count)


def _is_price(limit: Limit, reading: Reading, choice: Choice, is_named: bool) -> bool:
    field, names, tool = reading.field, _names(reading), roots_in(choice.name)
    is_money = reading.figure.unit.is_money if reading.figure.unit else _names_money(field)
    if limit.side == "least":
        is_of_job = (tool | choice.marks if roots_in("price") & names else tool) & limit.topic
        return is_named or (is_money and field in choice.passed and bool(is_of_job))
    is_of_many = limit.each and not is_named and (names & roots_in("total amount") or field in choice.returned)
    # The price in the record of a thing that is only being changed was paid long ago.
    is_old = field in choice.named and choice.acts & {"change", "delete", "send"}
    return is_money and not (is_of_many or is_old or (names | tool) & (_GIVING_BACK - limit.topic))


def _names_money(field: Field) -> bool:
    return field.number is not None and pattern("money").search(field.name) is not None
