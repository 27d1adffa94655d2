"""Alerting works in memory, and writes each change down before it acts on it."""

import threading
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeVar

from pydantic import TypeAdapter

from beliefscope.collector.alerts.channels.channel import Channel
from beliefscope.collector.alerts.rules import Rule, digest
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store.alerts import AlertRecord, Alerts
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.alerts import Alert, Delivery, Silence

T = TypeVar("T")


@dataclass(frozen=True)
class SavedRule:
    id: str
    created_at: datetime
    rule: Rule

    @cached_property
    def condition(self) -> str:
        return self.rule.condition()

    @cached_property
    def channels(self) -> dict[str, Channel]:
        """By a digest of the rule's id and the address, with how many before it have the same."""
        listed = self.rule.destinations
        marks = [digest([self.id, each.address]) for each in listed]
        return {f"{mark} {marks[:at].count(mark)}": listed[at] for at, mark in enumerate(marks)}


@dataclass(frozen=True, slots=True)
class FileRule:
    """What a rule of the file is known again by, if it is renamed. `channels` are as the API shows them."""

    id: str
    created_at: datetime
    name: str
    condition: str
    channels: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Recipient:
    """An address that has been told of a rule's alert, which knows it by `channel_id`. `shown` has no secret."""

    rule_id: str
    channel_id: str
    address: str
    shown: str
    written: dict[str, Any]
    created_at: datetime
    removed_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Counted:
    """A rule has counted this run for this cause, up to a finding at `step`, which it saw `at` that time."""

    id: str
    alert_id: str
    rule_id: str
    group: str
    project: str
    run_id: str
    step: int
    at: datetime


Record = SavedRule | FileRule | Recipient | Silence | Alert | Counted | Delivery

_NAMES: dict[type, str] = {SavedRule: "rule", Silence: "silence", Alert: "alert", Counted: "run", Delivery: "delivery"}
_NAMES |= {FileRule: "file_rule", Recipient: "recipient"}
_ADAPTERS: dict[type, TypeAdapter[Any]] = {each: TypeAdapter(each) for each in _NAMES}


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return uuid.uuid4().hex


def parse(of: type[T], body: str) -> T:
    record: T = _ADAPTERS[of].validate_json(body)
    return record


class Journal:
    """It writes nothing once this process no longer `is_leading`, since another's journal may have begun."""

    def __init__(self, store: Alerts, is_leading: Callable[[], bool]) -> None:
        self._store, self.is_leading = store, is_leading
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._unwritten: dict[tuple[str, str], AlertRecord] = {}
        self._loaded = defaultdict[str, list[str]](list)
        for name, body in store.open_records():
            self._loaded[name].append(body)

    def take_open(self, of: type[T]) -> list[T]:
        """What was open when the server last stopped, oldest first."""
        return [parse(of, body) for body in self._loaded.pop(_NAMES[of], ())]

    def note(self, *records: Record, erased: bool = False) -> None:
        """They are written together, at the next flush."""
        # Read under the lock too, so that of two threads' notes on one record the later state wins.
        with self._lock:
            rows = [_row(each, erased) for each in records]
            self._unwritten |= {(row.type, row.id): row for row in rows}

    def write(self, record: Record, erased: bool = False) -> None:
        """Now, or never if this raises."""
        with self._writing:
            self._write([row := _row(record, erased)])
            with self._lock:
                self._unwritten.pop((row.type, row.id), None)

    def last_write(self) -> int:
        return self._store.clock

    def flush(self) -> None:
        """If it raises, the next one writes the same."""
        with self._writing:
            with self._lock:
                rows, self._unwritten = self._unwritten, {}
            try:
                self._write(list(rows.values()))
            except BaseException:
                with self._lock:
                    self._unwritten = rows | self._unwritten
                raise

    def _write(self, rows: list[AlertRecord]) -> None:
        if not self.is_leading():
            raise StoreUnavailable("this worker is no longer the leader")
        self._store.write(rows)


def _row(record: Record, erased: bool) -> AlertRecord:
    match record:
        case Alert():
            parent, record_id, is_open, created = "", record.id, record.state == "firing", record.started_at
        case Delivery():
            parent, record_id = record.message.alert_id, record.message.id
            is_open, created = record.state == "pending", record.created_at
        case Counted():
            parent, record_id, is_open, created = record.alert_id, record.id, True, record.at
        case Recipient():
            parent, record_id, is_open = "", f"{record.rule_id} {record.channel_id}", True
            created = record.created_at
        case SavedRule() | FileRule():
            parent, record_id, is_open, created = "", record.id, True, record.created_at
        case Silence():
            parent, record_id, is_open, created = "", record.id, True, now()
    # A rule's defaults are left out, since some of them are refused in rules of another sort.
    body = b"" if erased else _ADAPTERS[type(record)].dump_json(record, exclude_unset=isinstance(record, SavedRule))
    name = _NAMES[type(record)]
    return AlertRecord(name, parent, record_id, is_open and not erased, body.decode(), nanoseconds(created))
