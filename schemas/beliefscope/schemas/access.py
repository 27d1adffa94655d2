"""API keys, and what they let in. docs/access.md describes both."""

from dataclasses import dataclass
from datetime import datetime
from typing import Final, Literal, get_args

Role = Literal["ingest", "read", "admin"]
ROLES: Final[tuple[Role, ...]] = get_args(Role)

# Where, in a request's ASGI scope, the dashboard finds its Visitor.
VISITOR: Final = "beliefscope.visitor"


@dataclass(frozen=True, slots=True)
class Key:
    """All of a key but its secret. With no `project` it is for all, and with `agents` it acts only as those."""

    id: str
    name: str
    role: Role
    project: str | None
    agents: tuple[str, ...] = ()
    created_at: datetime | None = None
    revoked_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class IssuedKey:
    """`secret` is what a client sends. It is shown this once."""

    key: Key
    secret: str


@dataclass(frozen=True, slots=True)
class Visitor:
    """Who is looking at the dashboard, and the `credential` with which it asks the API in their name."""

    key: Key
    credential: str
