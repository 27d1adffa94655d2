"""HTTP to the collector, on the standard library."""

import encodings.idna  # noqa: F401  # else the export thread imports it, and a fork then could deadlock the child
import http.client
import ipaddress
import json
import re
import ssl
import time
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

from beliefscope.schemas import __version__
from beliefscope.schemas.text import preview, printable
from beliefscope.sdk._protobuf import integer_in, parts_in

_RETRYABLE = frozenset({408, 429, 500, 502, 503, 504})
_PAGE = re.compile(rb"\W*<(?:!|\?xml|html|head|body|meta|script)", re.IGNORECASE)
_NO_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")


class Unreachable(Exception):
    """No HTTP answer came."""


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    body: bytes
    retry_after: float | None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def retryable(self) -> bool:
        return self.status in _RETRYABLE

    def rejection(self) -> tuple[int, str]:
        """How many spans of an accepted OTLP request were rejected, and why."""
        try:
            partial = b"".join(parts_in(self.body, 1))
            return integer_in(partial, 1), _message_in(partial)
        except ValueError:
            return 0, ""

    def reason(self) -> str:
        """What an OTLP receiver said with an error status."""
        try:
            return _message_in(self.body)
        except ValueError:
            return ""

    def detail(self) -> str:
        """What the API said with an error status."""
        try:
            return printable(preview(str(json.loads(self.body)["detail"]), 300))
        except (ValueError, LookupError, TypeError):
            return ""


class Http:
    """Follows no redirect, since that would hand the API key to another host."""

    def __init__(self, url: str, headers: Mapping[str, str], timeout: float, certificate: str | None = None) -> None:
        self._headers = {"User-Agent": f"beliefscope/{__version__}", **headers}
        self._timeout = timeout
        self._opener = urllib.request.OpenerDirector()
        parts = urlsplit(url)
        if not _is_loopback(parts.hostname or ""):
            self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        if parts.scheme == "https":
            context = ssl.create_default_context(cafile=certificate)
            self._opener.add_handler(urllib.request.HTTPSHandler(context=context))

    def get(self, url: str) -> Answer:
        return self._send(urllib.request.Request(url, headers=self._headers))

    def call(self, method: str, url: str, body: bytes | None = None) -> Answer:
        headers = {**self._headers, "Content-Type": "application/json"}
        return self._send(urllib.request.Request(url, body, headers, method=method))

    def open(self, method: str, url: str, timeout: float) -> http.client.HTTPResponse:
        """For an answer that is too large or too slow for `call`. It raises OSError or HTTPException."""
        request = urllib.request.Request(url, headers=self._headers, method=method)
        response: http.client.HTTPResponse = self._opener.open(request, timeout=timeout)
        return response

    def post_spans(self, url: str, gzipped: bytes) -> Answer:
        headers = {**self._headers, "Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}
        return self._send(urllib.request.Request(url, gzipped, headers))

    def store_spans(self, url: str, gzipped: bytes) -> Answer:
        if (answer := self.post_spans(url, gzipped)).ok and _PAGE.match(answer.body):
            raise Unreachable("what is there answers with a web page, as a proxy's sign-in does")
        return answer

    def _send(self, request: urllib.request.Request) -> Answer:
        try:
            with self._opener.open(request, timeout=self._timeout) as response:
                return Answer(response.status, response.read(), _seconds(response.headers.get("Retry-After", "")))
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(_cause_of(error)) from None


def _cause_of(error: Exception) -> str:
    if type(error) is http.client.BadStatusLine:
        return "what is there doesn't speak HTTP/1; give the port for OTLP over HTTP, and not that for gRPC"
    if getattr(cause := getattr(error, "reason", error), "reason", None) in _NO_TLS:
        return "what is there doesn't speak TLS; try http://"
    return printable(str(cause))


def _message_in(status: bytes) -> str:
    return b"".join(parts_in(status, 2)).decode(errors="replace")


def _seconds(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0.0)
    except (ValueError, OverflowError):
        return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
