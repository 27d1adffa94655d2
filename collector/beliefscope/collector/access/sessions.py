"""The dashboard's sessions. They are kept in memory, so a restart ends them."""

import secrets
import time
from collections import defaultdict
from typing import NamedTuple

from beliefscope.collector.access.keyring import digest_of

LIFETIME = 12 * 3600
PREFIX = "bss_"

_MAX_OF_A_KEY = 1000


class _Session(NamedTuple):
    key_id: str
    ends_at: float


class Sessions:
    """`begin` and `end` are for one thread."""

    def __init__(self) -> None:
        self._by_digest: dict[str, _Session] = {}
        self._of_key = defaultdict[str, list[str]](list)

    def begin(self, key_id: str) -> str:
        """Returns its token. A key's oldest session gives way, so no key can crowd out another's."""
        token, own = PREFIX + secrets.token_hex(32), self._of_key[key_id]
        own.append(digest_of(token))
        self._by_digest[own[-1]] = _Session(key_id, time.time() + LIFETIME)
        if len(own) > _MAX_OF_A_KEY:
            self._by_digest.pop(own.pop(0), None)
        return token

    def key_id(self, token: str) -> str | None:
        session = self._by_digest.get(digest_of(token))
        return session.key_id if session and time.time() < session.ends_at else None

    def end(self, token: str) -> None:
        self._by_digest.pop(digest_of(token), None)

    def end_all(self) -> None:
        self._by_digest.clear()
        self._of_key.clear()
