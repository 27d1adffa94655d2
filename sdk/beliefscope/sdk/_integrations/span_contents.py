"""Adds to an `@agent`'s run what only another instrumentation has seen of it: model calls, tools and memories."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Ask, Message
from beliefscope.schemas.conventions.attributes import EVENT_NAME, Attributes, field_of, objects_in
from beliefscope.schemas.conventions.doings import Doing, MemoryUse, ModelCall, Retrieval, ToolRun
from beliefscope.schemas.conventions.spans import doing_of, signal_in
from beliefscope.schemas.run import Failure
from beliefscope.schemas.signals import steer
from beliefscope.schemas.wire import fitted
from beliefscope.sdk import _offline
from beliefscope.sdk._activities import CallActivity
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._context import access_memory
from beliefscope.sdk._history import _entry, _is_part, _Tracker
from beliefscope.sdk._integrations.dialogue import Dialogue, merged
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._scope import Scope, within


def doing_in(span: Any) -> Doing | None:
    return doing_of(span.name, _attributes(span), _events(span))


def record(run: Recorder, doing: Doing | None, span: Any) -> None:
    match doing:
        case ModelCall() if not (isinstance(run.history, _Tracker) and run.history.is_given):
            _model_call(run, doing, span)
        case ToolRun() if doing.tool not in _offline.tool_names:
            _tool_run(run, doing, span)
        case Retrieval():
            _tool_run(run, ToolRun(doing.source, None, {"query": doing.query}, doing.documents), span, writes=False)
        case MemoryUse() if doing.op != "delete":
            for key, value in doing.records.items():
                within(Scope(run), access_memory, doing.op, f"{doing.store}.{key}".lstrip("."), value, "semantic")


def _model_call(run: Recorder, call: ModelCall, span: Any) -> None:
    attributes = _attributes(span)
    heard, said = list(map(_raw, call.inputs)), list(map(_raw, call.outputs))
    if span.dropped_attributes:  # some messages are missing, but the request and the response may be whole
        heard, said = _as_sent(attributes.content("input.value"), attributes.content("output.value"))
    elif not call.has_content:
        heard = []
    if attributes.length_limit() or (not heard and (call.is_an_agents or span.dropped_attributes)):
        _miss(run)
    if not heard:
        return
    reply = merged(said).message
    is_fresh = not any(each.role == "assistant" or each.replies for each in call.inputs)
    if run.step.number and is_fresh and not call.is_an_agents and not span.dropped_attributes:
        # Code has built this prompt, maybe from results, and these must not pass for the user's words.
        run.note_incomplete("opaque")
        if reply.text not in run.step.replies[-1:]:
            run.aside(reply.text, reply.reasoning)
        return
    dialogue = Dialogue(run)
    seen = dialogue.seen
    if seen.replied_at > span.start_time and seen.replies and _is_part(reply, seen.replies[-1]):
        return  # two instrumentations have a span for this call
    if news := _results_in(heard, seen.asks if seen.replied_at else []):
        dialogue.hear(news, is_whole=False)
    else:
        dialogue.hear(heard, is_whole=not call.begins_midway)
    if said:
        dialogue.reply(said)


def _as_sent(request: Json, response: Json) -> tuple[list[Json], list[Json]]:
    """Return the prompt and the reply in a request and a response of OpenAI's or Anthropic's."""
    heard = field_of(request, "messages") or field_of(request, "input")
    said: list[Json] = [each.get("message") for each in objects_in(field_of(response, "choices"))[:1]]
    said = said or objects_in(field_of(response, "output")) or [response] * bool(field_of(response, "role"))
    return (heard, said) if isinstance(heard, list) and said else ([], [])


def _results_in(history: list[Json], awaited: list[Ask]) -> list[Json]:
    """Return what follows the model's last turn, if that answers the calls that are awaited.

    The rest is known, though it may now be spelled otherwise. Where a span has the wrong ids, the order tells.
    """
    after = list(takewhile(lambda each: each.role != "assistant", (_entry(raw).message for raw in reversed(history))))
    replies = [reply for message in reversed(after) for reply in message.replies]
    if not replies or len(replies) > len(awaited):
        return []
    if not {reply.id for reply in replies} <= {ask.id for ask in awaited}:
        ids = iter([ask.id for ask in awaited[-len(replies) :]])
        for message in reversed(after):
            message.replies = [replace(reply, id=next(ids)) for reply in message.replies]
    return list(map(_raw, reversed(after)))


def _miss(run: Recorder) -> None:
    """A span lacks content. Unless the run's own decorators have its calls, it can't be cleared."""

    def at_the_end() -> None:
        run.step.history_cut |= not run.has_own_calls

    run.before_finish.setdefault(_miss, at_the_end)


def _tool_run(run: Recorder, ran: ToolRun, span: Any, writes: bool | None = None) -> None:
    given, capture = Capture(), Capture()
    asked = next((ask for ask in run.asked() if ask.tool == ran.tool and ran.id in (None, ask.id)), None)
    # The model's own arguments, where there is no doubt which they are: a span may have them as a repr.
    arguments = asked.arguments if asked and ran.id else given.value(ran.arguments)
    if (opened := run.begin_call(fitted(ran.tool), arguments, given.size, ran.id)) is None:
        return
    call, failure, result = opened.call, None, capture.value(ran.result)
    call.writes, message = writes, span.status.description or ""
    if signal := signal_in(_attributes(span), _events(span), message):
        steer(call, signal[0], capture.text(signal[1]))
        result = call.result
    elif not span.status.is_ok:
        failure = Failure(_attributes(span).name("error.type") or "Error", capture.text(message))
    elif result is None:
        call.incomplete = "opaque"
        _miss(run)
    CallActivity(run, opened).end(result, failure, capture)


def _attributes(span: Any) -> Attributes:
    return Attributes(_plain(span.attributes))


def _plain(value: object) -> Json:
    """Structured attributes are held as tuples and read-only mappings."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, tuple | list) else value


def _events(span: Any) -> list[Attributes]:
    return [Attributes({**(event.attributes or {}), EVENT_NAME: event.name}) for event in span.events]


def _raw(message: Message) -> Json:
    """In the form of Anthropic's messages, which can hold all of one."""
    blocks: list[Json] = [{"type": "text", "text": message.text}, {"type": "thinking", "thinking": message.reasoning}]
    blocks += [{"type": "compaction", "content": message.summary}] * bool(message.summary)
    blocks += [{"type": "file"}] * message.opaque
    blocks += [{"type": "tool_use", "id": ask.id, "name": ask.tool, "input": ask.arguments} for ask in message.asks]
    blocks += [
        {"type": "tool_result", "tool_use_id": reply.id, "content": reply.content, "is_error": reply.failed}
        for reply in message.replies
    ]
    return {"role": "user" if message.role == "tool" else message.role, "content": blocks}
