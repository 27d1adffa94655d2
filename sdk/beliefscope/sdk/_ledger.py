"""Asks the collector about lasting beliefs, on the caller's thread."""

import json
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote, urlencode

from opentelemetry.context import _SUPPRESS_INSTRUMENTATION_KEY, attach, detach, set_value

from beliefscope.schemas.belief import Json
from beliefscope.schemas.wire import encodable
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._http import Unreachable

T = TypeVar("T")

TIMEOUT = 5.0


class LedgerUnavailable(ConnectionError):
    """The collector gave no answer, so nothing can be said of the subject's lasting beliefs."""

    status: int | None = None


class ClaimRefused(ValueError):
    """A critical belief is not in force. The message says why."""


def ask(
    exporter: Exporter,
    path: str,
    read: Callable[[Json], T],
    timeout: float,
    body: Json = None,
    **query: object,
) -> T:
    """Raises LedgerUnavailable for anything but an answer that `read` can take."""
    endpoint = exporter.settings.endpoint
    given = {name: value for name, value in query.items() if value is not None} | {"project": exporter.settings.project}
    url = f"{endpoint}/api/v1{path}?{urlencode({name: encodable(str(value)) for name, value in given.items()})}"
    token = attach(set_value(_SUPPRESS_INSTRUMENTATION_KEY, True))
    try:
        http = exporter.http_within(timeout)
        answer = http.get(url) if body is None else http.call("POST", url, json.dumps(body).encode())
    except (Unreachable, OSError) as error:
        raise LedgerUnavailable(f"No collector answers at {endpoint} ({error}).") from None
    finally:
        detach(token)
    try:
        data = json.loads(answer.body)
        if answer.ok:
            return read(data)
        failure = LedgerUnavailable(f"The collector at {endpoint} answered {answer.status}: {data['detail']}")
    except (ValueError, LookupError, TypeError, AttributeError):
        failure = LedgerUnavailable(f"{endpoint} is no Beliefscope server (status {answer.status}).")
    failure.status = answer.status
    raise failure


def subject_path(subject: str, route: str) -> str:
    return f"/subjects/{quote(encodable(subject), safe='')}/{route}"
