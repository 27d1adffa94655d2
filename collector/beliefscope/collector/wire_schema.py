"""The attributes of each role of span. These models check what arrives, and the JSON Schemas are made from them."""

from datetime import datetime
from typing import Annotated, Any, Literal, TypeAlias, get_args

import msgspec
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    TypeAdapter,
    ValidationError,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Belief, Expectation, Json
from beliefscope.schemas.context import CONTEXT_PARTS, MAX_TOKENS, Compaction, ContextEvent, ContextSize
from beliefscope.schemas.diff import Change
from beliefscope.schemas.run import (
    DEFAULT_PROJECT,
    Call,
    End,
    Ending,
    Failure,
    Identity,
    Incomplete,
    Observation,
    Outcome,
    Start,
    Step,
)
from beliefscope.schemas.text import loaded, parsed, tamed
from beliefscope.schemas.wire import FORMAT_VERSION, MAX_DEPTH, MAX_NAME_LENGTH, MAX_STEPS

# It leaves room for the envelope around a value.
_DEPTH = MAX_DEPTH + 4
_CONTAINERS = (dict, list)


def is_deeper(value: Json, depth: int) -> bool:
    """Whether its lists and objects are nested more than `depth` levels deep."""
    level = [value] if type(value) in _CONTAINERS else []
    while level and depth:
        held = (each.values() if type(each) is dict else each for each in level)
        level, depth = [item for items in held for item in items if type(item) in _CONTAINERS], depth - 1
    return bool(level)


def _quickly(text: str, depth: int) -> Json:
    """Raises where `loaded` has to decide: this parser takes no NaN and no half of a surrogate pair."""
    value = msgspec.json.decode(text)
    may_be_deep = text.count("[") + text.count("{") > depth
    return tamed(value, depth) if may_be_deep and is_deeper(value, depth) else value


def _loaded(value: object) -> Json:
    if not isinstance(value, str):
        return value
    try:
        return _quickly(value, _DEPTH)
    except (ValueError, RecursionError):
        pass
    try:
        return loaded(value, _DEPTH)
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None


class _InString:
    """Says in the JSON Schema that the attribute is a string which holds JSON."""

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return {"type": "string", "contentMediaType": "application/json", "contentSchema": handler(schema)}


def _sized(value: object) -> object:
    names = CONTEXT_PARTS if isinstance(value, ContextSize) else ("before", "after") * isinstance(value, Compaction)
    if not all(0 <= (getattr(value, name) or 0) <= MAX_TOKENS for name in names):
        raise ValueError("a size is no number of tokens")
    return value


_JSON, _TEXT, _SIZED = BeforeValidator(_loaded), _InString(), AfterValidator(_sized)
# Else a list of a million bad items would make a million errors.
_FIRST_FAULT = Field(fail_fast=True)

Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Label: TypeAlias = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
StepNumber: TypeAlias = Annotated[int, Field(ge=0, lt=MAX_STEPS)]
Content: TypeAlias = Annotated[Any, Field(description="JSON in a string. Any other string is taken as text.")]
Diff: TypeAlias = list[Annotated[Change, Field(discriminator="op")]]
Events: TypeAlias = list[Annotated[ContextEvent, Field(discriminator="op"), _SIZED]]


class _Span(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    format: Literal[1] = Field(alias=attr.FORMAT)
    run_id: Name = Field(alias=attr.RUN_ID)
    agent: Name = Field(alias=attr.AGENT_NAME)
    project: Name = Field(DEFAULT_PROJECT, alias=attr.PROJECT)
    version: Label | None = Field(None, alias=attr.AGENT_VERSION)
    subject: Label | None = Field(None, alias=attr.SUBJECT)
    conversation: Label | None = Field(None, alias=attr.CONVERSATION)
    parent_run_id: Label | None = Field(None, alias=attr.PARENT_RUN_ID)
    root_run_id: Label | None = Field(None, alias=attr.ROOT_RUN_ID)
    imported: bool = Field(False, alias=attr.IMPORTED)
    incomplete: Incomplete | None = Field(None, alias=attr.INCOMPLETE)
    masking: Literal["done", "off"] | None = Field(None, alias=attr.MASKING)
    error_type: Label | None = Field(None, alias=attr.ERROR_TYPE)

    def identity(self) -> Identity:
        labels = (self.version, self.subject, self.conversation, self.parent_run_id, self.root_run_id)
        version, subject, conversation, parent, root = (label or None for label in labels)
        return Identity(
            self.run_id, self.agent, self.project, version, subject, conversation, parent, root, self.imported
        )

    def failure(self, error: str | None) -> Failure | None:
        return None if error is None and not self.error_type else Failure(self.error_type or "Error", error or "")


class StartSpan(_Span):
    """Sent when a run begins."""

    role: Literal["start"] = Field(alias=attr.ROLE)
    request: Content = Field(None, alias=attr.REQUEST)
    inherited: Annotated[list[Belief], _FIRST_FAULT, _JSON, _TEXT] = Field(default_factory=list, alias=attr.INHERITED)
    capture_switch: Label | None = Field(None, alias=attr.CAPTURE_SWITCH)
    types: Content = Field(None, alias=attr.PYTHON_TYPES)

    def part(self, started: int, ended: int, error: str | None) -> Start:
        request, types = _content(self.request), _content(self.types)
        return Start(started, request, self.inherited, self.incomplete, self.capture_switch, types)


class StepSpan(_Span):
    """Sent when a step ends."""

    role: Literal["step"] = Field(alias=attr.ROLE)
    number: StepNumber = Field(alias=attr.STEP)
    name: Label | None = Field(None, alias=attr.STEP_NAME)
    call_count: int = Field(0, ge=0, alias=attr.CALL_COUNT)
    observations: Annotated[list[Observation], _FIRST_FAULT, _JSON, _TEXT] = Field(
        default_factory=list, alias=attr.OBSERVATIONS
    )
    replies: Annotated[list[str], _FIRST_FAULT, _JSON, _TEXT] = Field(default_factory=list, alias=attr.REPLIES)
    reasoning: Annotated[list[str], _FIRST_FAULT, _JSON, _TEXT] = Field(default_factory=list, alias=attr.REASONING)
    history_cut: bool = Field(False, alias=attr.HISTORY_CUT)
    diff: Annotated[Diff, _FIRST_FAULT, _JSON, _TEXT] = Field(default_factory=list, alias=attr.DIFF)
    snapshot: Annotated[Annotated[list[Belief], _FIRST_FAULT] | None, _JSON, _TEXT] = Field(None, alias=attr.SNAPSHOT)
    retractions: Annotated[dict[str, str], _FIRST_FAULT, _JSON, _TEXT] = Field(
        default_factory=dict, alias=attr.RETRACTIONS
    )
    lasting_retractions: Annotated[dict[str, datetime], _FIRST_FAULT, _JSON, _TEXT] = Field(
        default_factory=dict, alias=attr.LASTING_RETRACTIONS
    )
    expectations: Annotated[list[Expectation], _FIRST_FAULT, _JSON, _TEXT] = Field(
        default_factory=list, alias=attr.EXPECTATIONS
    )
    context: Annotated[ContextSize | None, _JSON, _TEXT, _SIZED] = Field(None, alias=attr.CONTEXT)
    events: Annotated[Events, _FIRST_FAULT, _JSON, _TEXT] = Field(default_factory=list, alias=attr.CONTEXT_EVENTS)

    def part(self, started: int, ended: int, error: str | None) -> Step:
        return Step(
            self.number,
            started,
            ended,
            self.name,
            call_count=self.call_count,
            incomplete=self.incomplete,
            observations=self.observations,
            replies=self.replies,
            reasoning=self.reasoning,
            history_cut=self.history_cut,
            diff=self.diff,
            snapshot=self.snapshot,
            retractions=self.retractions,
            lasting_retractions=self.lasting_retractions,
            expectations=self.expectations,
            context=self.context,
            context_events=self.events,
        )


class CallSpan(_Span):
    """Sent when a tool call or a hand-over ends."""

    role: Literal["call"] = Field(alias=attr.ROLE)
    step: StepNumber = Field(alias=attr.STEP)
    id: Name = Field(alias=attr.CALL_ID)
    tool: Name = Field(alias=attr.TOOL_NAME)
    arguments: Content = Field(None, alias=attr.CALL_ARGUMENTS)
    result: Content = Field(None, alias=attr.CALL_RESULT)
    answered: bool = Field(True, alias=attr.CALL_ANSWERED)
    writes: bool | None = Field(None, alias=attr.CALL_WRITES)
    streamed: bool = Field(False, alias=attr.CALL_STREAMED)
    decorated: bool = Field(False, alias=attr.CALL_DECORATED)
    types: Content = Field(None, alias=attr.PYTHON_TYPES)
    parent_call_id: Name | None = Field(None, alias=attr.PARENT_CALL_ID)
    child_run_id: Name | None = Field(None, alias=attr.CHILD_RUN_ID)

    def part(self, started: int, ended: int, error: str | None) -> Call:
        return Call(
            self.id,
            self.tool,
            self.step,
            _content(self.arguments),
            started,
            ended,
            result=_content(self.result),
            failure=self.failure(error),
            answered=self.answered,
            writes=self.writes,
            streamed=self.streamed,
            parent_call_id=self.parent_call_id,
            child_run_id=self.child_run_id,
            incomplete=self.incomplete,
            decorated=self.decorated,
            types=_content(self.types),
        )


class _Judged(_Span):
    success: bool | None = Field(None, alias=attr.OUTCOME_SUCCESS)
    score: float | None = Field(None, alias=attr.OUTCOME_SCORE)


class EndSpan(_Judged):
    """Sent when a run ends. It covers the whole run."""

    role: Literal["end"] = Field(alias=attr.ROLE)
    status: Ending = Field(alias=attr.STATUS)
    steps: int = Field(ge=1, le=MAX_STEPS, alias=attr.STEP_COUNT)
    answer: Content = Field(None, alias=attr.ANSWER)

    def part(self, started: int, ended: int, error: str | None) -> End:
        outcome = None if self.success is None and self.score is None else Outcome(self.success, self.score)
        answer = _content(self.answer)
        return End(started, ended, self.status, self.steps, answer, self.failure(error), outcome, self.incomplete)


class OutcomeSpan(_Judged):
    """An outcome that was known only later. The latest one counts."""

    role: Literal["outcome"] = Field(alias=attr.ROLE)

    def part(self, started: int, ended: int, error: str | None) -> Outcome:
        return Outcome(self.success, self.score)


RunSpan: TypeAlias = StartSpan | StepSpan | CallSpan | EndSpan | OutcomeSpan
RUN_SPAN: TypeAdapter[RunSpan] = TypeAdapter(Annotated[RunSpan, Field(discriminator="role")])
ATTRIBUTE_NAMES = frozenset(field.alias for role in get_args(RunSpan) for field in role.model_fields.values())


def read_attributes(attributes: dict[str, Json]) -> RunSpan:
    """Raises ValueError, naming the attribute at fault."""
    version = attributes.get(attr.FORMAT)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"its format, {version}, is newer than this collector's, {FORMAT_VERSION}")
    try:
        return RUN_SPAN.validate_python(attributes)
    except ValidationError as error:
        fault = error.errors(include_input=False, include_url=False)[0]
        where = "/".join(map(str, fault["loc"][1:])) or attr.ROLE
        raise ValueError(f"{where}: {fault['msg'].removeprefix('Value error, ')}"[:300]) from None


def _content(value: Json) -> Json:
    if not isinstance(value, str):
        return tamed(value)
    try:
        return _quickly(value, MAX_DEPTH)
    except (ValueError, RecursionError):
        return parsed(value)
