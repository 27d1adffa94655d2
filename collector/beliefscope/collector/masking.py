"""Masks spans with the SDK's own code: as they arrive, and on reading those that were stored unmasked."""

import json
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol, Self, TypeVar

from beliefscope.collector.wire_schema import ATTRIBUTE_NAMES, read_attributes
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Json
from beliefscope.schemas.conventions.attributes import SUBJECT_KEYS
from beliefscope.schemas.masking import Masker, PartMasker
from beliefscope.schemas.run import Outcome
from beliefscope.schemas.text import parsed, request_preview
from beliefscope.schemas.wire import span_of

# A span that has this attribute is masked already, or its sender has turned masking off.
_MARK = f'"{attr.MASKING}":'
_TEXTS = ("name", "status_message", "resource", "scope", "details")
# As in the SDK. Runs are found, joined and erased by these.
_NAMES = frozenset(
    {attr.PROJECT, attr.CONVERSATION, attr.AGENT_NAME, attr.AGENT_VERSION, attr.TOOL_NAME, attr.CALL_ID, "tool.name"}
    | set(SUBJECT_KEYS)
)
_TRACES_REMEMBERED = 4096
# Longer attributes are mostly a history, and the masker knows most of its messages already.
_SEARCHED_WHOLE = 2**15


class _Span(Protocol):
    @property
    def project(self) -> str: ...
    @property
    def trace_id(self) -> str: ...
    @property
    def attributes(self) -> str: ...
    def _replace(self, *args: Any, **fields: Any) -> Self: ...


_S = TypeVar("_S", bound=_Span)
_Known = dict[tuple[str, str], dict[str, None]]


def without_mark(attributes: str) -> str:
    return attributes.replace(f',{_MARK}"done"}}', "}")


class SpanMasker:
    """A secret that one span of a trace names is masked in the others too."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._known: OrderedDict[tuple[str, str], dict[str, None]] = OrderedDict()
        self._lock = threading.Lock()
        self.times_forgotten = 0

    def arriving(self, spans: Sequence[_S]) -> list[_S]:
        """It remembers the secrets of recent traces, in memory only, for their later spans."""
        with self._lock:
            traces = {(span.project, span.trace_id) for span in spans}
            known = {trace: self._known[trace] for trace in traces & self._known.keys()}
        masked = self._masked(spans, known)
        with self._lock:
            for trace, secrets in known.items():
                self._known[trace] = secrets
                self._known.move_to_end(trace)
            while len(self._known) > _TRACES_REMEMBERED:
                self._known.popitem(last=False)
        return masked

    def secrets_of(self, trace: tuple[str, str]) -> frozenset[int]:
        """Return a hash of each secret that it remembers of a project's trace."""
        with self._lock:
            return frozenset(map(hash, self._known.get(trace, ())))

    def stored(self, spans: Sequence[_S]) -> list[_S]:
        return self._masked(spans, {})

    def trial(self, spans: str) -> str:
        """A replay's trial is stored as one JSON list of spans."""
        masker = self._masker.knowing()
        return json.dumps(
            [
                span
                if attr.MASKING in (attributes := span["attributes"])
                else span | {"attributes": _attributes(attributes, masker), "error": masker.value(span["error"])}
                for span in json.loads(spans)
            ]
        )

    def forget(self) -> None:
        with self._lock:
            self._known.clear()
            self.times_forgotten += 1
        self._masker.forget()

    def _masked(self, spans: Sequence[_S], known: _Known) -> list[_S]:
        masked, places = list(spans), defaultdict[tuple[str, str], list[int]](list)
        for at, span in enumerate(spans):
            if _MARK not in span.attributes:
                places[span.project, span.trace_id].append(at)
        for trace, own in places.items():
            masker = self._masker.knowing(before := known.get(trace, {}))
            for at in own:
                masked[at] = _span(masked[at], masker)
            if masker.known.keys() - before.keys():  # for where a secret stood before the place that names it
                known[trace] = masker.known
                for at in (at for at in own if masker.may_hold_known(_as_text(masked[at]))):
                    masked[at] = _span(masked[at], masker)
            for at in own:
                held = masked[at].attributes[:-1]
                masked[at] = masked[at]._replace(attributes=f'{held}{"," * (held != "{")}{_MARK}"done"}}')
        return masked


def _attributes(attributes: dict[str, Json], masker: Masker) -> dict[str, Json]:
    """Those of Beliefscope's own format are masked as the part of a run that they hold, and so stay valid."""
    names, own = {key: attributes[key] for key in _NAMES & attributes.keys()}, dict[str, Json]()
    if attr.ROLE in attributes:
        read = read_attributes(attributes)
        part = read.part(0, 0, None)
        if not isinstance(part, Outcome) and (masked := PartMasker(masker).part(part)) is not part:
            before, after = (span_of(read.identity(), each).attributes for each in (part, masked))
            own = {key: value for key, value in after.items() if value != before.get(key)}
        names |= {key: attributes[key] for key in ATTRIBUTE_NAMES & attributes.keys()}
    return dict(masker.value({key: None if key in names else value for key, value in attributes.items()}) | names | own)


def _span(span: _S, masker: Masker) -> _S:
    names = _texts_of(type(span))
    texts = [getattr(span, name) for name in names]
    is_short = len(span.attributes) < _SEARCHED_WHOLE
    if is_short and not masker.known and masker.is_harmless_text("\n".join([span.attributes, *texts])):
        return span
    attributes = json.loads(span.attributes)
    fields = {}
    if (masked := _attributes(attributes, masker)) != attributes:
        fields["attributes"] = json.dumps(masked, ensure_ascii=False, separators=(",", ":"))
        if getattr(span, "request", ""):
            request = masked[attr.REQUEST]
            fields["request"] = request_preview(parsed(request) if isinstance(request, str) else request)
    for name, text in zip(names, texts, strict=True):
        if (after := masker.text(text)) != text:
            fields[name] = after
    return span._replace(**fields) if fields else span


def _as_text(span: _Span) -> str:
    return "\n".join([span.attributes, *(getattr(span, name) for name in _texts_of(type(span)))])


@cache
def _texts_of(kind: type) -> list[str]:
    return [name for name in _TEXTS if hasattr(kind, name)]
