"""The client of the collector's API, for the dashboard and the commands."""

import gzip
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from http.client import HTTPException
from typing import Any
from urllib.parse import urlencode

from beliefscope.schemas.text import printable
from beliefscope.sdk._http import Answer, Http, Unreachable
from beliefscope.sdk._settings import TRACES_PATH, traces_url

_SEND_ATTEMPTS = 6
# An export or the plan of an erasure may have to read the whole store first.
_SECONDS_OF_SILENCE = 3600
_CHUNK = 2**18


class ApiError(Exception):
    """The message is a sentence for the user. `status` is None where no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, endpoint: str, api_key: str | None = None, certificate: str | None = None) -> None:
        """Raises ValueError for an endpoint or a certificate that can't be used."""
        self.endpoint = traces_url(endpoint).removesuffix(TRACES_PATH)
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        certificate = certificate or os.environ.get("BELIEFSCOPE_CERTIFICATE") or None
        try:
            self._http = Http(self.endpoint, headers, 60, certificate)
        except OSError as error:
            raise ValueError(f"the certificate {certificate} can't be used ({error})") from None

    def healthy(self) -> None:
        self._json(self.get("/healthz"))

    def start_reanalysis(self, project: str | None, agent: str | None) -> Any:
        return self._json(self.post("/api/v1/reanalysis", project=project, agent=agent))

    def reanalysis(self, project: str | None, agent: str | None) -> Any:
        return self._json(self.get("/api/v1/reanalysis", project=project, agent=agent))

    def get(self, path: str, /, **query: object) -> bytes:
        return self._body(self._ask(self._http.get, _with_query(path, query)))

    def post(self, path: str, body: object = None, /, **query: object) -> bytes:
        return self.call("POST", _with_query(path, query), body)

    def call(self, method: str, path: str, body: object = None) -> bytes:
        sent = None if body is None else json.dumps(body).encode()
        return self._body(self._ask(partial(self._http.call, method, body=sent), path))

    def stream(self, method: str, path: str, /, **query: object) -> Iterator[bytes]:
        """The answer as it comes. Raises ApiError, with no status where it breaks off."""
        try:
            with self._http.open(method, self.endpoint + _with_query(path, query), _SECONDS_OF_SILENCE) as response:
                if response.status != 200:
                    self._body(Answer(response.status, response.read(_CHUNK), None))
                yield from iter(lambda: response.read1(_CHUNK), b"")
        except (OSError, HTTPException):
            raise ApiError("The server's answer broke off; run the command again.") from None

    def send(self, request: bytes) -> None:
        """Post an OTLP request, and return once all of its spans are stored."""
        body = gzip.compress(request, 1)
        for attempt in range(_SEND_ATTEMPTS):
            answer = self._ask(partial(self._http.store_spans, gzipped=body), TRACES_PATH)
            if not answer.retryable or attempt == _SEND_ATTEMPTS - 1:
                break
            time.sleep(min(answer.retry_after or 1, 10))
        if not answer.ok:
            refused = f"{self.endpoint} refused the spans with status {answer.status}. {printable(answer.reason())}"
            raise ApiError(refused.strip(), answer.status)
        rejected, reason = answer.rejection()
        if rejected:
            raise ApiError(f"{self.endpoint} rejected {rejected} spans: {reason}", answer.status)

    def _body(self, answer: Answer) -> bytes:
        if answer.ok:
            return answer.body
        data = self._json(answer.body, answer.status)
        detail = data.get("detail") if isinstance(data, dict) else None
        if isinstance(detail, list):
            detail = " ".join(map(_fault, detail))
        raise ApiError(detail if isinstance(detail, str) else f"The server answered {answer.status}.", answer.status)

    def _json(self, body: bytes, status: int = 200) -> Any:
        try:
            return json.loads(body)
        except ValueError:
            raise ApiError(f"{self.endpoint} is no Beliefscope server (status {status}).") from None

    def _ask(self, send: Callable[[str], Answer], path: str) -> Answer:
        try:
            return send(self.endpoint + path)
        except Unreachable as error:
            raise ApiError(f"No server answers at {self.endpoint} ({error}); start `beliefscope serve`.") from None


def _fault(fault: Any) -> str:
    field = next((part for part in reversed(fault["loc"]) if isinstance(part, str)), "")
    return f"{field}: {fault['msg'].removeprefix('Value error, ')}."


def _with_query(path: str, query: Mapping[str, object]) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None}, errors="replace")
    return f"{path}?{given}" if given else path
