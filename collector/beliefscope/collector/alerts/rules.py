"""What a rule may say, and which findings it is about."""

import hashlib
import json
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from beliefscope.collector.alerts.channels import AnyChannel
from beliefscope.collector.alerts.channels.channel import Channel
from beliefscope.collector.alerts.wording import duration
from beliefscope.collector.formats.periods import DAY, seconds_in
from beliefscope.collector.store import RunFilter
from beliefscope.schemas.alerts import Alert, Message, Severity, Silence
from beliefscope.schemas.belief import names_key
from beliefscope.schemas.report import DRIFT_THRESHOLD
from beliefscope.schemas.statistics import NO_CAUSE
from beliefscope.schemas.wire import MAX_NAME_LENGTH

Trigger = Literal["finding", "new_cause", "measure", "no_runs"]
MeasureName = Literal[
    "drift_rate", "key_fact_recall", "rollbacks", "trajectory_consistency", "information_gain", "human_agreement"
]
SHARES = ("drift_rate", "key_fact_recall", "trajectory_consistency", "human_agreement")
MAX_CHANNELS = 20

_MONTH = 30 * DAY
_OF_FINDINGS = ("kind", "belief", "tool", "exact", "min_score", "group_wait", "resolve_after")
_FIELDS_OF: dict[Trigger, tuple[str, ...]] = {
    "finding": _OF_FINDINGS,
    "new_cause": _OF_FINDINGS,
    "measure": ("measure", "judge", "against", "above", "below", "window", "min_runs"),
    "no_runs": ("window",),
}
_PARTICULAR = tuple(dict.fromkeys(name for names in _FIELDS_OF.values() for name in names))
_DURATIONS = ("window", "group_wait", "repeat_every", "resolve_after")
_OF_TELLING = {"name", "enabled", "severity", "group_wait", "repeat_every", "resolve_after", "channels"}


Duration = Annotated[float, Field(le=_MONTH, strict=True), BeforeValidator(seconds_in)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class InvalidRule(Exception):
    def __init__(self, field: str, reason: str) -> None:
        super().__init__(f"{field}: {reason}")
        self.field, self.reason = field, reason


class Rule(BaseModel):
    """Durations are seconds, or texts such as `15m`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    on: Trigger = "finding"
    enabled: bool = True
    severity: Severity = "error"
    project: Name | None = None
    agent: Name | None = None
    version: Name | None = None
    kind: Name | None = None
    belief: Annotated[str, Field(min_length=1, max_length=4 * MAX_NAME_LENGTH)] | None = None
    tool: Name | None = None
    exact: bool = False
    min_score: float = Field(DRIFT_THRESHOLD, ge=0, le=1)
    measure: MeasureName = "drift_rate"
    judge: Literal["judged", "unjudged"] | None = None
    against: Literal["previous_version"] | None = None
    above: float | None = None
    below: float | None = Field(None, validate_default=True)
    window: Annotated[Duration, Field(ge=1)] = 3600
    min_runs: int = Field(20, ge=1)
    group_wait: Annotated[Duration, Field(ge=0)] = 0.5
    repeat_every: Annotated[Duration, Field(ge=1)] = 4 * 3600
    resolve_after: Annotated[Duration, Field(ge=1)] = 2 * 3600
    channels: list[AnyChannel] = Field(default_factory=list, max_length=MAX_CHANNELS)

    @model_validator(mode="before")
    @classmethod
    def _as_the_api_shows_it(cls, given: Any) -> Any:
        return (
            {name: given[name] for name in given if name not in ("id", "source")} if isinstance(given, dict) else given
        )

    @field_validator("project", "agent", "version")
    @classmethod
    def _is_no_pattern(cls, name: str | None) -> str | None:
        if name and "*" in name:
            raise ValueError("it takes one exact name; leave it out for all")
        return name

    @field_validator(*_PARTICULAR)
    @classmethod
    def _belongs(cls, value: object, info: ValidationInfo) -> object:
        if value is not None and (on := info.data.get("on")) and info.field_name not in _FIELDS_OF[on]:
            owners = " or ".join(f'"{each}"' for each, names in _FIELDS_OF.items() if info.field_name in names)
            raise ValueError(f'it is for rules with on = {owners}, and this one has on = "{on}"')
        return value

    @field_validator("above", "below")
    @classmethod
    def _can_be_passed(cls, value: float | None, info: ValidationInfo) -> float | None:
        given = info.data
        if value is None:
            if info.field_name == "below" and given.get("on") == "measure" and given.get("above", 0) is None:
                raise ValueError("give above, below or both")
        elif given.get("measure") in SHARES and not (-1 if given.get("against") else 0) <= value <= 1:
            raise ValueError(f"{given['measure']} is a share, so 0.1 stands for 10%")
        elif given.get("against") and info.field_name == "below" and value > 0:
            raise ValueError("against a version it is a difference, so a fall of 0.1 is -0.1")
        elif info.field_name == "below" and given.get("above") is not None and value > given["above"]:
            raise ValueError("it is over above, so every value would fire")
        return value

    @property
    def destinations(self) -> list[Channel]:
        """Its channels, once the rule book has put each saved one in its reference's place."""
        return [each for each in self.channels if isinstance(each, Channel)]

    @property
    def live_runs(self) -> RunFilter:
        return RunFilter(self.project, self.agent, self.version, imported=False, judge=self.judge)

    def covers(self, project: str, agent: str, version: str | None) -> bool:
        return self.project in (None, project) and self.agent in (None, agent) and self.version in (None, version)

    def fits(self, kind: str, tool: str | None, belief: str, pattern: str, score: float) -> bool:
        return score >= self.min_score and finding_fits(self, kind, tool, belief, pattern)

    def admits(self, about: Alert | Message) -> bool:
        """Whether all that it shows is this rule's business."""
        if self.project not in (None, about.project) or (self.agent and about.agents != [self.agent]):
            return False
        found = about.finding
        return not found or (
            self.version in (None, found.version)
            and self.fits(found.kind, found.tool, found.belief, found.pattern, found.score)
        )

    def condition(self) -> str:
        """Stands for when it fires, as `on:measure:digest`."""
        fields = self.model_dump(exclude=_OF_TELLING, exclude_defaults=True)
        return f"{self.on}:{self.measure * (self.on == 'measure')}:{digest(fields)}"

    def shown(self) -> dict[str, Any]:
        """What it says, with no secret."""
        apart = {*_PARTICULAR, "channels"} - set(_FIELDS_OF[self.on])
        fields = self.model_dump(exclude=apart, exclude_none=True)
        fields |= {name: duration(fields[name]) for name in _DURATIONS if name in fields}
        return fields | {
            "channels": [
                {"id": each.id, "type": each.type, "name": each.name, "destination": each.destination}
                for each in self.destinations
            ]
        }


def finding_fits(given: Rule | Silence, kind: str, tool: str | None, key: str, pattern: str) -> bool:
    """Unless `exact`, the tool and the belief may be shell patterns, and the belief also a part of the key."""
    tool = tool or NO_CAUSE
    if given.kind not in (None, kind):
        return False
    if given.exact:
        return given.tool in (None, tool) and given.belief in (None, key, pattern)
    return (given.tool is None or given.tool == tool or fnmatchcase(tool, given.tool)) and (
        given.belief in (None, pattern) or names_key(given.belief, key) or fnmatchcase(key, given.belief)
    )


def digest(value: object) -> str:
    return hashlib.sha256((value if isinstance(value, str) else json.dumps(value)).encode()).hexdigest()[:16]
