"""Says how fast a store that deletes nothing is filling its disk."""

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store.health import Condition, condition
from beliefscope.collector.store.sql import Sql
from beliefscope.schemas.text import counted

_KEPT = "with no --retention, runs are kept for good"


def days_left(store: Condition) -> float | None:
    """Return the days until the disk is full, or None if the store doesn't grow or doesn't say."""
    return store.disk.free / store.bytes_a_day if store.disk and store.bytes_a_day else None


def growth(store: Condition) -> str:
    """Return a clause with no capital and no full stop."""
    if not store.bytes_a_day:
        return _KEPT
    megabytes = store.bytes_a_day / 1e6
    pace = f"{megabytes / 1000:,.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB" if megabytes >= 1 else None
    said = f"{_KEPT}, and the store grows by {pace or 'under 1 MB'} a day"
    if (days := days_left(store)) is None:
        return said
    when = "over a year" if days > 365 else f"about {counted(round(days), 'day')}" if days >= 1 else "under a day"
    return f"{said}, which fills the disk in {when}"


def growth_at_start(sql: Sql) -> str:
    try:
        return growth(condition(sql))
    except StoreUnavailable:
        return _KEPT
