"""What the channels that post JSON share."""

import http.client
import re
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from beliefscope.collector.alerts.channels.channel import Channel, Outcome
from beliefscope.collector.alerts.channels.connection import Line, tls
from beliefscope.schemas import __version__

# Slack names what is wrong in such a word. Any other reply might repeat a secret.
_ERROR_WORD = re.compile(rb"[a-z]{2,12}(?:_[a-z]{2,12}){1,5}")


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.port != 0 and (parts.hostname or "").encode("idna")
    except ValueError:
        is_whole = False
    if not is_whole or not re.fullmatch(r"[!-~]+", url):
        raise ValueError("it must be an http:// or https:// URL, in ASCII and with no spaces")
    if "@" in parts.netloc:
        raise ValueError("a user and password in the URL aren't sent; put a token in its path or query, or sign it")
    return url


Url = Annotated[str, Field(max_length=2048), AfterValidator(_checked)]


def is_refusal(status: int) -> bool:
    """Whether sending the same again is of no use."""
    return status < 500 and status not in (408, 429)


class HttpChannel(Channel):
    url: Url

    @property
    def address(self) -> tuple[str, ...]:
        return self.type, self.url

    @property
    def host_name(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def destination(self) -> str:
        return urlsplit(self.url).netloc

    def post(
        self, line: Line, body: bytes, headers: Mapping[str, str], is_final: Callable[[int], bool] = is_refusal
    ) -> Outcome:
        parts = urlsplit(self.url)
        secure = parts.scheme == "https"
        connected = line.connect(self.host_name, parts.port or (443 if secure else 80))
        connection = http.client.HTTPConnection(self.host_name)
        try:
            connection.sock = connected
            if secure:
                connection.sock = tls().wrap_socket(connected, server_hostname=self.host_name)
            usual = {
                "Host": parts.netloc,
                "Content-Type": "application/json",
                "User-Agent": f"beliefscope/{__version__}",
            }
            connection.request(
                "POST", (parts.path or "/") + f"?{parts.query}" * bool(parts.query), body, {**usual, **headers}
            )
            reply = connection.getresponse()
            if 200 <= (status := reply.status) < 300:
                return Outcome(True, f"HTTP {status}")
            if status < 400:
                return Outcome(False, f"HTTP {status}; redirects aren't followed", final=True)
            word = _ERROR_WORD.fullmatch(reply.read(100).strip())
            named = f" {word[0].decode()}" if word and word[0].decode() not in self.model_dump_json() else ""
            return Outcome(
                False,
                f"HTTP {status}{named}",
                is_final(status),
                _seconds(reply.headers["Retry-After"]),
                particular=status in (400, 413, 422),
                unanswered=status == 504,
            )
        finally:
            connection.close()


def _seconds(retry_after: str | None) -> float:
    try:
        if retry_after and retry_after.strip().isdecimal():
            return float(retry_after)
        return max(parsedate_to_datetime(retry_after or "").timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return 0
