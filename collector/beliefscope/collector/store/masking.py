"""The store's mask key, and the masking of what is written and read."""

import json
import os
import secrets
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from beliefscope.collector.hint_matcher import compiled_matcher
from beliefscope.collector.masking import SpanMasker
from beliefscope.schemas.masking import Masker

if TYPE_CHECKING:
    from beliefscope.collector.store.sql import Sql

_Row = TypeVar("_Row", bound=NamedTuple)
_OLDEST = "SELECT key, toUnixTimestamp64Nano(created_at) FROM mask_keys ORDER BY created_at, key LIMIT 1"


class _Key(NamedTuple):
    text: str
    created_at: int


class Masking:
    """The key is read on first use, which may raise StoreUnavailable."""

    def __init__(self, sql: "Sql") -> None:
        self._sql = sql

    @cached_property
    def spans(self) -> SpanMasker:
        return SpanMasker(self._masker)

    def masker(self) -> Masker:
        """Return one that has learned no secret yet."""
        return self._masker.knowing()

    def text(self, text: str, written_at: int = 0) -> str:
        """Mask a text or JSON that quotes spans, since it may be from before they were masked.

        `written_at` spares what is newer, and so the values of an agent that has turned masking off.
        """
        return text if not text or written_at > self._key.created_at else self._masker.knowing().text(text)

    def fields(self, row: _Row, *names: str) -> _Row:
        return row._replace(**{name: self.text(getattr(row, name)) for name in names})

    def entries(self, text: str, written_at: int) -> str:
        """As `text`, for a JSON object whose keys say nothing of what is under them."""
        if written_at > self._key.created_at:
            return text
        return json.dumps({key: self._masker.knowing().value(value) for key, value in json.loads(text).items()})

    @cached_property
    def _masker(self) -> Masker:
        return Masker(os.environ.get("BELIEFSCOPE_MASK_KEY") or self._key.text, matcher=compiled_matcher)

    @cached_property
    def _key(self) -> _Key:
        if not (rows := self._sql.rows(_OLDEST)):
            self._sql.insert("mask_keys", ["key"], [(key := secrets.token_hex(32),)])
            # A replica that lags may not have it yet.
            rows = self._sql.rows(_OLDEST) or [(key, 0)]
        return _Key(*rows[0])
