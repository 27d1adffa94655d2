"""The API's answers as typed views."""

import hashlib

from pydantic import TypeAdapter

from beliefscope.schemas.views import RunPage, StepDetail, Timeline
from beliefscope.sdk._client import ApiError, Client

__all__ = ["Api", "ApiError", "digest_of"]

_PAGE, _TIMELINE, _STEP = TypeAdapter(RunPage), TypeAdapter(Timeline), TypeAdapter(StepDetail)


def digest_of(view: RunPage | Timeline) -> str:
    """For a page to tell whether there is anything new to draw."""
    return hashlib.sha256(repr(view).encode()).hexdigest()


class Api:
    def __init__(self, endpoint: str) -> None:
        self._client = Client(endpoint)
        self.endpoint = self._client.endpoint

    def runs(self, filters: dict[str, str]) -> RunPage:
        return _PAGE.validate_python(self._client.runs(**filters))

    def agents(self) -> list[str]:
        return list(self._client.agents())

    def timeline(self, run_id: str, project: str | None) -> Timeline:
        return _TIMELINE.validate_python(self._client.timeline(run_id, project))

    def step(self, run_id: str, number: int, project: str | None) -> StepDetail:
        return _STEP.validate_python(self._client.step(run_id, number, project))
