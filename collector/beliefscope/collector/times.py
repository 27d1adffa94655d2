"""Between datetimes and the Unix nanoseconds that spans and the store use."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def nanoseconds(time: datetime) -> int:
    """A time with no zone is in UTC."""
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000


def moment(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time // 1000)
