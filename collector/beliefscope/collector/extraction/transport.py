"""One POST to the endpoint. It follows no redirect and uses no proxy, so the text and the key go nowhere else."""

import http.client
import math
import time
from contextlib import closing, suppress
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import urlsplit

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.channels.connection import Forbidden, Line, tls
from beliefscope.collector.extraction.settings import ExtractionSettings
from beliefscope.schemas import __version__

# A local model on a CPU may take minutes.
TIME_LIMIT = 300.0

_MAX_BODY = 2**20
_PATH = "/chat/completions"


class NoReply(Exception):
    def __init__(self, reason: str, was_sent: bool) -> None:
        super().__init__(reason)
        self.was_sent = was_sent


class Reply(NamedTuple):
    status: int
    body: str
    retry_after: float


def post(settings: ExtractionSettings, body: bytes) -> Reply:
    parts, was_sent = urlsplit(settings.url), False
    host, is_secure = parts.hostname or "", parts.scheme == "https"
    path = parts.path.rstrip("/").removesuffix(_PATH) + _PATH + f"?{parts.query}" * bool(parts.query)
    headers = {"Host": parts.netloc, "Content-Type": "application/json", "User-Agent": f"beliefscope/{__version__}"}
    headers |= {"Authorization": f"Bearer {settings.key}"} if settings.key else {}
    with Line(Reach(exposed=False), TIME_LIMIT) as line, closing(http.client.HTTPConnection(host)) as connection:
        try:
            connection.sock = line.connect(host, parts.port or (443 if is_secure else 80))
            if is_secure:
                connection.sock = tls().wrap_socket(connection.sock, server_hostname=host)
            was_sent = True
            connection.request("POST", path, body, headers)
            reply = connection.getresponse()
            content = reply.read(_MAX_BODY)
            if line.timed_out or (reply.length and len(content) < _MAX_BODY):
                raise http.client.IncompleteRead(content)
        except Forbidden as reason:
            raise NoReply(f"can't be called: {reason}", was_sent) from None
        except (OSError, http.client.HTTPException) as error:
            if line.timed_out:
                raise NoReply(f"didn't answer within {TIME_LIMIT:g} seconds", was_sent) from None
            what = "broke the connection" if was_sent else "can't be reached"
            raise NoReply(f"{what} ({type(error).__name__})", was_sent) from None
    return Reply(reply.status, content.decode(errors="replace"), _retry_after(reply.headers))


def _retry_after(headers: Message) -> float:
    given, seconds = headers.get("Retry-After", ""), 0.0
    try:
        seconds = float(given)
    except ValueError:
        with suppress(ValueError, OverflowError):
            seconds = parsedate_to_datetime(given).timestamp() - time.time()
    return max(seconds, 0) if math.isfinite(seconds) else 0
