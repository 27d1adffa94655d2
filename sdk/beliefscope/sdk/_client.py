"""The client of the collector's API, for the dashboard and the commands."""

import gzip
import json
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from beliefscope.sdk._http import Answer, Http, Unreachable
from beliefscope.sdk._settings import TRACES_PATH, traces_url

_SEND_ATTEMPTS = 6


class ApiError(Exception):
    """The message is a sentence for the user. `status` is None where no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, endpoint: str, api_key: str | None = None) -> None:
        self.endpoint = traces_url(endpoint).removesuffix(TRACES_PATH)
        self._http = Http(self.endpoint, {"Authorization": f"Bearer {api_key}"} if api_key else {}, timeout=60)

    def healthy(self) -> None:
        self._get("/healthz")

    def runs(self, **filters: str | int | bool | None) -> Any:
        return self._get("/api/v1/runs", **filters)

    def agents(self) -> Any:
        return self._get("/api/v1/agents")

    def timeline(self, run_id: str, project: str | None = None) -> Any:
        return self._get(f"/api/v1/runs/{quote(run_id, safe='')}/timeline", project=project)

    def step(self, run_id: str, number: int, project: str | None = None) -> Any:
        return self._get(f"/api/v1/runs/{quote(run_id, safe='')}/steps/{number}", project=project)

    def start_reanalysis(self, project: str | None, agent: str | None) -> Any:
        return self._json("/api/v1/reanalysis", {"project": project, "agent": agent}, post=True)

    def reanalysis(self, project: str | None, agent: str | None) -> Any:
        return self._get("/api/v1/reanalysis", project=project, agent=agent)

    def send(self, request: bytes) -> None:
        """Post an OTLP request, and return once all of its spans are stored."""
        body = gzip.compress(request, 1)
        for attempt in range(_SEND_ATTEMPTS):
            answer = self._ask(TRACES_PATH, body)
            if not answer.retryable or attempt == _SEND_ATTEMPTS - 1:
                break
            time.sleep(min(answer.retry_after or 1, 10))
        if not answer.ok:
            raise ApiError(f"{self.endpoint} refused the spans with status {answer.status}.", answer.status)
        rejected, reason = answer.rejection()
        if rejected:
            raise ApiError(f"{self.endpoint} rejected {rejected} spans: {reason}", answer.status)

    def _get(self, path: str, **query: str | int | bool | None) -> Any:
        return self._json(path, query)

    def _json(self, path: str, query: Mapping[str, object], post: bool = False) -> Any:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        answer = self._ask(f"{path}?{given}" if given else path, post=post)
        try:
            data = json.loads(answer.body)
        except ValueError:
            raise ApiError(f"{self.endpoint} is no Beliefscope server (status {answer.status}).") from None
        if not answer.ok:
            detail = data.get("detail") if isinstance(data, dict) else None
            raise ApiError(
                detail if isinstance(detail, str) else f"The server answered {answer.status}.", answer.status
            )
        return data

    def _ask(self, path: str, spans: bytes | None = None, post: bool = False) -> Answer:
        url = self.endpoint + path
        try:
            if spans is not None:
                return self._http.post_spans(url, spans)
            return self._http.post(url) if post else self._http.get(url)
        except Unreachable as error:
            raise ApiError(f"No server answers at {self.endpoint} ({error}); start `beliefscope serve`.") from None
