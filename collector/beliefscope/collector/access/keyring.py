"""The keys of a store, in memory. Several processes may share the store, so a thread keeps them up to date."""

import hashlib
import hmac
import re
import secrets
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import cast

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store.keys import KeyRow, Keys
from beliefscope.collector.times import moment
from beliefscope.schemas.access import IssuedKey, Key, Role

_REFRESH_EVERY = 2.0
# However many unknown keys come, the store is asked no more often than this.
_LEAST_PAUSE = 0.2
_SECRET = re.compile(r"bsk_([0-9a-f]{12})_[0-9a-f]{64}")


def digest_of(secret: str) -> str:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keyring:
    def __init__(self, table: Keys) -> None:
        self._table = table
        # Replaced and never changed, so it is read without a lock.
        self._rows: dict[str, tuple[str, Key]] = {}
        self._stamp = 0, 0
        self._loading, self._asking = threading.Lock(), threading.Lock()
        self._next_refresh = _pending()
        self._wanted, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow, name="beliefscope-keys", daemon=True)
        self.refresh()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._wanted.set()
        self._thread.join()

    def __len__(self) -> int:
        """Revoked keys count too, and so does the mark of `close_store`."""
        return len(self._rows)

    def all(self) -> list[Key]:
        return [key for digest, key in self._rows.values() if digest]

    def close_store(self) -> None:
        """Has every process on the store ask for keys, though none has been made yet."""
        if not self._rows:
            self._write(KeyRow("closed", "", "", "read", "", [], now := time.time_ns(), now))

    def get(self, key_id: str) -> Key | None:
        return found[1] if (found := self._rows.get(key_id)) else None

    def opened_by(self, secret: str) -> Key | None:
        digest, key = self._rows.get(_id_in(secret), ("", None))
        return key if hmac.compare_digest(digest, digest_of(secret)) else None

    def may_be_new(self, secret: str) -> bool:
        """Whether another process may have made this key since the last refresh."""
        return bool(key_id := _id_in(secret)) and key_id not in self._rows

    def refreshed(self) -> Future[bool]:
        """Done after a refresh that begins later than this call, with whether the store answered."""
        with self._asking:
            self._wanted.set()
            return self._next_refresh

    def refresh(self) -> None:
        with self._loading:
            if (stamp := self._table.stamp()) != self._stamp:
                self._remember(self._table.all())
                self._stamp = stamp

    def issue(self, name: str, role: Role, project: str | None, agents: Sequence[str]) -> IssuedKey:
        key_id = secrets.token_hex(6)
        secret = f"bsk_{key_id}_{secrets.token_hex(32)}"
        row = KeyRow(key_id, digest_of(secret), name, role, project or "", list(agents), time.time_ns(), 0)
        return IssuedKey(self._write(row), secret)

    def revoke(self, key: Key) -> Key:
        if key.revoked_at:
            return key
        row = next(each for each in self._table.all() if each.id == key.id)
        return self._write(row._replace(revoked_at=time.time_ns()))

    def _write(self, row: KeyRow) -> Key:
        self._table.write(row)
        with self._loading:
            self._remember([row])
        return _key_of(row)

    def _remember(self, rows: Sequence[KeyRow]) -> None:
        """A replica that is behind can neither take a key away nor bring a revoked one back."""
        revoked = {key_id: each for key_id, each in self._rows.items() if each[1].revoked_at}
        self._rows = self._rows | {row.id: (row.digest, _key_of(row)) for row in rows} | revoked

    def _follow(self) -> None:
        while not self._stopping.wait(_LEAST_PAUSE):
            self._wanted.wait(_REFRESH_EVERY - _LEAST_PAUSE)
            with self._asking:
                self._wanted.clear()
                awaited, self._next_refresh = self._next_refresh, _pending()
            answered = False
            with suppress(StoreUnavailable):
                if not self._stopping.is_set():
                    self.refresh()
                    answered = True
            awaited.set_result(answered)


def _pending() -> Future[bool]:
    """Many wait for it, so none of them may cancel it."""
    future = Future[bool]()
    future.set_running_or_notify_cancel()
    return future


def _id_in(secret: str) -> str:
    return found[1] if (found := _SECRET.fullmatch(secret)) else ""


def _key_of(row: KeyRow) -> Key:
    times = moment(row.created_at), moment(row.revoked_at) if row.revoked_at else None
    return Key(row.id, row.name, cast(Role, row.role), row.project or None, tuple(row.agents), *times)
