"""Numbers, times and values in words. Times are UTC."""

import math
from datetime import UTC, datetime

from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import as_text, preview

MISSING = "\N{EN DASH}"


def percent(share: float | None) -> str:
    """Never 0% for something that happened, nor 100% for something that didn't always."""
    if share is None:
        return MISSING
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def decimal(number: float | None) -> str:
    return MISSING if number is None else f"{number:,.2f}"


def confidence(share: float) -> str:
    """Rounded down, so that a belief never shows the figure of a surer one."""
    return f"{math.floor(round(share * 100, 6)) / 100:.2f}"


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


def day(time: datetime, now: datetime | None = None) -> str:
    days = ((now or datetime.now(UTC)).date() - time.date()).days
    if days in (0, 1):
        return f"{'yesterday' if days else 'today'} at {time:%H:%M}"
    return f"{time:%A}" if 1 < days < 7 else f"{time.day} {time:%B %Y}"


def shortened(value: Json, length: int) -> str:
    """On one line if it is short, and else as it is quoted."""
    line = preview(value, 80)
    text = line if not (line.endswith("…") or isinstance(value, str)) else as_text(value) or '""'
    return text if len(text) <= length else f"{text[:length]}… [{len(text):,} characters in all]"
