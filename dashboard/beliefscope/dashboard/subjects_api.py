"""The API's routes about subjects."""

from collections.abc import Sequence
from urllib.parse import quote

from pydantic import TypeAdapter

from beliefscope.schemas.erasure import Erasure, ErasurePlan, Erasures
from beliefscope.schemas.paths import link
from beliefscope.schemas.subjects import SubjectPage, SubjectView, Trajectory
from beliefscope.sdk._client import Client

_ROOT = "/api/v1/subjects"
_PAGE, _VIEW = TypeAdapter(SubjectPage), TypeAdapter(SubjectView)
_TRAJECTORY, _PLAN = TypeAdapter(Trajectory), TypeAdapter(ErasurePlan)
_ERASURE, _ERASURES = TypeAdapter(Erasure), TypeAdapter(Erasures)


class SubjectsApi:
    def __init__(self, client: Client) -> None:
        self._client = client

    def page(self, project: str | None, search: str | None, limit: int, offset: int = 0) -> SubjectPage:
        return _PAGE.validate_json(self._client.get(_ROOT, project=project, search=search, limit=limit, offset=offset))

    def overview(self, subject: str, project: str, as_of: str | None = None) -> SubjectView:
        return _VIEW.validate_json(self._client.get(f"{_path(subject)}/overview", project=project, as_of=as_of))

    def trajectory(self, subject: str, project: str, key: str, as_of: str | None) -> Trajectory:
        answer = self._client.get(f"{_path(subject)}/trajectory", key=key, project=project, as_of=as_of)
        return _TRAJECTORY.validate_json(answer)

    def settle(self, subject: str, project: str, claims: Sequence[str], accept: bool, note: str) -> None:
        body = {"claims": claims, "accept": accept, "note": note}
        self._client.post(f"{_path(subject)}/settlements", body, project=project)

    def undo(self, subject: str, project: str, settlement: str, note: str) -> None:
        body = {"settlement": settlement, "note": note}
        self._client.post(f"{_path(subject)}/settlements/undo", body, project=project)

    def export(self, subject: str, project: str) -> bytes:
        return self._client.get(f"{_path(subject)}/export", project=project)

    def plan_erasure(self, subject: str, project: str) -> ErasurePlan:
        return _PLAN.validate_json(self._client.get(f"{_path(subject)}/erasure", project=project))

    def erase(self, subject: str, project: str) -> Erasure:
        """Returns once the erasure is queued."""
        return _ERASURE.validate_json(self._client.call("DELETE", link(_path(subject), project=project, wait="0")))

    def erasures(self, project: str | None) -> list[Erasure]:
        return _ERASURES.validate_json(self._client.get("/api/v1/erasures", project=project)).erasures


def export_link(subject: str, project: str) -> str:
    if subject in (".", ".."):  # a browser would take these for steps in the path
        return link("/export/subject.json", id=subject, project=project)
    return link(f"{_path(subject)}/export", project=project)


def _path(subject: str) -> str:
    return f"{_ROOT}/{quote(subject, safe='', errors='replace')}"
