"""The routes about alerts, their history and silences."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from beliefscope.collector.access.rights import project_for, reaches
from beliefscope.collector.alerts.alerting import Alerting
from beliefscope.collector.alerts.journal import new_id, now, parse
from beliefscope.collector.alerts.rules import Duration, InvalidRule, Name
from beliefscope.collector.alerts.silences import names_a_cause
from beliefscope.collector.api.parameters import MAX_KEY_LENGTH, Caller, Offset, Project
from beliefscope.collector.store import Store
from beliefscope.schemas.access import Key
from beliefscope.schemas.alerts import Alert, AlertHistory, AlertPage, Delivery, Silence

_MAX_SILENCES = 1000

_AlertId = Annotated[str, Path(max_length=64)]


class NewSilence(BaseModel):
    """With none of the fields from `rule` on, it covers every alert."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    duration: Annotated[Duration, Field(gt=0)]
    starts_at: AwareDatetime | None = Field(None, description="Now, if left out.")
    comment: str = Field("", max_length=500)
    rule: Name | None = Field(None, description="A rule's name or id.")
    project: Name | None = None
    agent: Name | None = None
    kind: Name | None = None
    tool: Name | None = None
    belief: Annotated[str, Field(min_length=1, max_length=MAX_KEY_LENGTH)] | None = None
    exact: bool | None = Field(
        None, description="Whether `tool` and `belief` are text, and no patterns. If left out, those of a cause are."
    )


def alerts_router(store: Store, alerting: Alerting) -> APIRouter:
    router, board = APIRouter(prefix="/api/v1/alerts", tags=["alerts"]), alerting.board

    def stored(caller: Key, alert_id: str) -> Alert:
        if (body := store.alerts.alert(alert_id)) and reaches(caller, (alert := parse(Alert, body)).project):
            return alert
        raise HTTPException(404, f"There is no alert {alert_id!r}.")

    def changed(caller: Key, alert_id: str, change: Callable[[Alert], None]) -> Alert:
        with board.lock:
            if (alert := board.find(alert_id)) and reaches(caller, alert.project):
                change(alert)
        board.dispatch()
        return stored(caller, alert_id)

    def silences(caller: Key) -> dict[str, Silence]:
        return {each.id: each for each in board.silences.by_id.values() if reaches(caller, each.project)}

    def rule_names(caller: Key) -> set[str]:
        """A project's alerts may also come from rules for all projects."""
        rules = (each for each in alerting.book.rules.values() if reaches(caller, each.rule.project or caller.project))
        return {name for each in rules for name in (each.id, each.rule.name)}

    def settle() -> None:
        with board.lock:
            board.review()
        board.dispatch()

    @router.get("")
    def list_alerts(
        project: Project = None,
        state: Literal["firing", "resolved"] | None = None,
        limit: Annotated[int, Query(ge=1, le=200)] = 50,
        offset: Offset = 0,
    ) -> AlertPage:
        """Those that are firing first, then the latest."""
        bodies, total = store.alerts.alerts(None if state is None else state == "firing", project, limit, offset)
        alerts = [parse(Alert, body) for body in bodies]
        return AlertPage(alerts, total, store.alerts.undelivered([each.id for each in alerts]))

    @router.get("/silences")
    def list_silences(caller: Caller) -> list[Silence]:
        """Those that haven't ended."""
        return list(map(board.silences.shown, silences(caller).values()))

    @router.post("/silences", status_code=201)
    def add_silence(caller: Caller, given: NewSilence) -> Silence:
        """Alerts that fit are still recorded, and are sent if they are firing when it ends."""
        alerting.book.check_kind(given.kind)
        if given.rule and given.rule not in rule_names(caller):
            raise InvalidRule("rule", "there is no rule of this name or id")
        starts = given.starts_at or now()
        if not now() - timedelta(seconds=given.duration) < starts < now() + timedelta(days=366):
            raise HTTPException(422, "starts_at: the silence must end in the future, and start within a year.")
        fields = given.model_dump(exclude={"duration", "starts_at"})
        fields["project"] = project_for(caller, given.project)
        if given.exact is None:
            fields["exact"] = names_a_cause(given.kind, given.tool, given.belief)
        silence = Silence(new_id(), starts, starts + timedelta(seconds=given.duration), **fields)
        with board.lock:
            if len(silences(caller)) >= _MAX_SILENCES:
                raise HTTPException(422, f"There are {_MAX_SILENCES:,} silences already.")
            silence = board.silences.add(silence)
        settle()
        return board.silences.shown(silence)

    @router.delete("/silences/{silence_id}", status_code=204)
    def end_silence(caller: Caller, silence_id: _AlertId) -> None:
        """End it now."""
        with board.lock:
            if silence_id not in silences(caller):
                raise HTTPException(404, f"There is no silence {silence_id!r}.")
            board.silences.end(silence_id)
        settle()

    @router.get("/{alert_id}")
    def get_alert(caller: Caller, alert_id: _AlertId) -> AlertHistory:
        """With each message, and each attempt to deliver it."""
        alert = stored(caller, alert_id)
        return AlertHistory(alert, [parse(Delivery, body) for body in store.alerts.deliveries(alert_id)])

    @router.post("/{alert_id}/acknowledge")
    def acknowledge(caller: Caller, alert_id: _AlertId) -> Alert:
        """Stop its reminders. It goes on counting runs."""
        return changed(caller, alert_id, board.acknowledge)

    @router.post("/{alert_id}/resolve")
    def resolve(caller: Caller, alert_id: _AlertId) -> Alert:
        """If its cause comes up again, or its condition still holds, that is a new alert."""
        return changed(caller, alert_id, lambda alert: board.resolve(alert, "by a person"))

    return router
