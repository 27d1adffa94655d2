"""Finds the key behind a credential."""

import asyncio
import hmac
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from beliefscope.collector.access import sessions
from beliefscope.collector.access.key_sender import RunAgents, sender_for
from beliefscope.collector.access.keyring import Keyring, digest_of
from beliefscope.collector.access.rights import EVERYONE, WRITE
from beliefscope.collector.access.sender import Denied, Sender
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store import Store
from beliefscope.collector.store.keys import Keys
from beliefscope.schemas.access import Key

ADMIN_KEY = Key("admin", "BELIEFSCOPE_ADMIN_KEY", "admin", None)

_PATIENCE = 5.0
_UNKNOWABLE = "a key that may be new can't be looked up"


@dataclass(frozen=True, slots=True)
class AccessSettings:
    """`waived` lets everyone in, whatever keys the store has."""

    admin_secret: str | None = field(default=None, repr=False)
    waived: bool = False


class Authentication:
    def __init__(self, store: Store, settings: AccessSettings) -> None:
        self._waived, self._admin_digest = settings.waived, settings.admin_secret and digest_of(settings.admin_secret)
        self.keyring, self.sessions, self.runs = Keyring(Keys(store.sql)), sessions.Sessions(), RunAgents(store)

    @property
    def is_on(self) -> bool:
        """Stored keys turn it on too, so that a server which has lost its secret isn't open."""
        return not self._waived and bool(self._admin_digest or len(self.keyring))

    async def key_of(self, credential: str) -> Key:
        """Raises Denied, or StoreUnavailable where it can't be told whether the key is good."""
        if self.keyring.may_be_new(credential):
            answered = False
            with suppress(TimeoutError):
                answered = await asyncio.wait_for(asyncio.wrap_future(self.keyring.refreshed()), _PATIENCE)
            if not answered:
                raise StoreUnavailable(_UNKNOWABLE)
        return self._known(credential)

    def grpc_sender(self, metadata: Mapping[str, str]) -> Sender:
        """It may wait for the store, and raises as `key_of` does."""
        if not self.is_on:
            return sender_for(EVERYONE, self.runs)
        credential = bearer(metadata.get("authorization", ""))
        if self.keyring.may_be_new(credential):
            answered = False
            with suppress(TimeoutError):
                answered = self.keyring.refreshed().result(_PATIENCE)
            if not answered:
                raise StoreUnavailable(_UNKNOWABLE)
        WRITE.check(key := self._known(credential))
        return sender_for(key, self.runs)

    def _known(self, credential: str) -> Key:
        if not credential:
            raise Denied(
                401, "This server needs an API key: set BELIEFSCOPE_API_KEY, or send `Authorization: Bearer KEY`."
            )
        if self._admin_digest and hmac.compare_digest(self._admin_digest, digest_of(credential)):
            return ADMIN_KEY
        if credential.startswith(sessions.PREFIX):
            key_id = self.sessions.key_id(credential)
            key = ADMIN_KEY if key_id == ADMIN_KEY.id else self.keyring.get(key_id or "")
            if key is None:
                raise Denied(401, "The session has ended; sign in again.")
        elif (key := self.keyring.opened_by(credential)) is None:
            raise Denied(401, "This server has no such API key.")
        if key.revoked_at:
            raise Denied(401, "This API key has been revoked.")
        return key


def bearer(authorization: str) -> str:
    scheme, _, credential = authorization.strip().partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""
