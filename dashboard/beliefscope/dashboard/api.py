"""The API's answers as typed views."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from beliefscope.dashboard.alerts_api import AlertsApi
from beliefscope.dashboard.subjects_api import SubjectsApi
from beliefscope.dashboard.timelines import Slot, Timelines
from beliefscope.schemas.access import Visitor
from beliefscope.schemas.comparison import Comparison
from beliefscope.schemas.judging import JudgeOverview
from beliefscope.schemas.measures import Measures
from beliefscope.schemas.paths import run_route
from beliefscope.schemas.report import Cause
from beliefscope.schemas.review import AddedReview, Decision, Queue, Review
from beliefscope.schemas.statistics import Causes, Choices, ToolFigures, Trends
from beliefscope.schemas.views import (
    BeliefHistory,
    ContextView,
    HeldBelief,
    ObservationView,
    Revision,
    RunPage,
    RunSummary,
    StepDetail,
    Timeline,
)
from beliefscope.sdk._client import ApiError, Client

__all__ = ["Api", "ApiError", "CurrentApi", "RunApi", "unless_missing"]

T = TypeVar("T")
Filters = Mapping[str, str]

_PREFIX = "/api/v1"


@cache
def _adapter(view: Any) -> TypeAdapter[Any]:
    return TypeAdapter(view)


def unless_missing(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except ApiError as error:
        if error.status == 404:
            return None
        raise


class Api:
    """It asks as the `visitor`, whose `key` is None where there is no login."""

    def __init__(self, endpoint: str, visitor: Visitor | None = None, timelines: Timelines | None = None) -> None:
        self.client = Client(endpoint, visitor.credential if visitor else None)
        self.key = visitor.key if visitor else None
        self.endpoint = self.client.endpoint
        self.alerts = AlertsApi(self.client)
        self.subjects = SubjectsApi(self.client)
        self._timelines = timelines or Timelines()

    def read(self, view: type[T], path: str, /, **query: object) -> T:
        return cast(T, _adapter(view).validate_json(self.client.get(_PREFIX + path, **query)))  # type: ignore[arg-type]

    def revision(self) -> str:
        return self.read(Revision, "/revision").revision

    def runs(self, filters: Filters, **paging: object) -> RunPage:
        return self.read(RunPage, "/runs", **filters, **paging)

    def choices(self, filters: Filters) -> Choices:
        return self.read(Choices, "/choices", project=filters.get("project"), agent=filters.get("agent"))

    def trends(self, filters: Filters) -> Trends:
        return self.read(Trends, "/trends", **filters)

    def causes(self, filters: Filters, limit: int) -> Causes:
        return self.read(Causes, "/causes", **filters, limit=limit)

    def tools(self, filters: Filters) -> list[ToolFigures]:
        return self.read(list[ToolFigures], "/tools", **filters)

    def judge(self, filters: Filters | None = None) -> JudgeOverview:
        """Without `filters` it counts no run, which is quick, and still tells whether there is a judge."""
        return self.read(JudgeOverview, "/judge", **({"counts": False} if filters is None else filters))

    def comparison(self, a: str, b: str, project: str | None) -> Comparison:
        return self.read(Comparison, "/comparison", a=a, b=b, project=project)

    def queue(self, filters: Filters, of: str, limit: int) -> Queue:
        return self.read(Queue, "/reviews/queue", **filters, type=of, limit=limit)

    def reviews(self, filters: Filters, history: bool) -> list[Review]:
        return self.read(list[Review], "/reviews", **filters, history=history)

    def run(self, run_id: str, project: str | None, revision: str = "") -> "RunApi":
        """With a `revision`, the timeline is fetched once for all who ask."""
        # The API isn't asked for one that is kept, so only keys that see the same may share it.
        seen_by = self.key.project if self.key else None
        slot = self._timelines.slot((seen_by, run_id, project, revision)) if revision else Slot()
        return RunApi(self, run_id, project, slot)


# Gives the Api of the request that is being served.
CurrentApi = Callable[[], Api]


class RunApi:
    def __init__(self, api: Api, run_id: str, project: str | None, slot: Slot) -> None:
        self._api, self._project, self._slot = api, project, slot
        self._path = run_route(run_id)

    def of(self, run_id: str) -> "RunApi":
        """Another run of the project."""
        return self._api.run(run_id, self._project)

    def timeline(self) -> Timeline:
        return self._slot.filled(lambda: self._read(Timeline, "timeline"))

    def blamed(self, cause: Cause) -> list[ObservationView]:
        """The result that a cause quotes, in whichever run it lies. There is none once that run has been erased."""
        step = unless_missing(lambda: self.of(cause.run_id).step(cause.step))
        return step.observations[cause.observation : cause.observation + 1] if step else []

    def revision(self) -> str:
        return self._read(Revision, "revision").revision

    def step(self, number: int) -> StepDetail:
        return self._read(StepDetail, f"steps/{number}")

    def steps(self, offset: int, limit: int) -> list[StepDetail]:
        return self._read(list[StepDetail], "steps", offset=offset, limit=limit)

    def beliefs(self, step: int) -> list[HeldBelief]:
        return self._read(list[HeldBelief], f"steps/{step}/beliefs")

    def history(self, key: str, origin: str | None, offset: int, limit: int) -> BeliefHistory:
        return self._read(BeliefHistory, "history", key=key, origin=origin, offset=offset, limit=limit)

    def measures(self) -> Measures:
        return self._read(Measures, "measures", calls=False)

    def context(self) -> ContextView:
        return self._read(ContextView, "context")

    def peers(self) -> list[RunSummary]:
        return self._read(list[RunSummary], "peers")

    def decision(self, call_id: str) -> Decision:
        return self._read(Decision, "decision", call_id=call_id)

    def reviews(self, history: bool = False) -> list[Review]:
        return self._read(list[Review], "reviews", history=history)

    def review(self, of: str, target: str, verdict: str | None, note: str, replaces: int) -> AddedReview:
        body = {"type": of, "target": target, "verdict": verdict, "note": note, "replaces": replaces}
        added = self._api.client.post(f"{_PREFIX}{self._path}/reviews", body, project=self._project)
        return cast(AddedReview, _adapter(AddedReview).validate_json(added))

    def ask_judge(self) -> None:
        self._api.client.post(f"{_PREFIX}{self._path}/judge", project=self._project)

    def _read(self, view: type[T], part: str, /, **query: object) -> T:
        return self._api.read(view, f"{self._path}/{part}", project=self._project, **query)
