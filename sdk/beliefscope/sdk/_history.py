"""Finds what is new in a chat history, and records it."""

from collections import Counter, OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from beliefscope.schemas.chat import Ask, Message, Reply, read_message
from beliefscope.schemas.context import Compaction, estimated_size, tokens_in
from beliefscope.schemas.run import Incomplete, Observation
from beliefscope.schemas.wire import fitted
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._guard import warn_once
from beliefscope.sdk._recorder import Recorder

_MAX_CONVERSATIONS = 256


@dataclass(slots=True)
class _Seen:
    """Fingerprints of the messages already recorded, where the history ended, and its size."""

    prints: set[int] = field(default_factory=set)
    present: set[int] = field(default_factory=set)
    length: int = 0
    tail: tuple[int, ...] = ()
    characters: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class _Tracker:
    seen: _Seen
    asks: list[Ask] = field(default_factory=list)


@dataclass(slots=True)
class _Entry:
    message: Message
    print: int
    size: int
    incomplete: Incomplete | None


_conversations: OrderedDict[tuple[str, str], _Seen] = OrderedDict()


def record_messages(run: Recorder, history: Sequence[object]) -> None:
    first = not isinstance(run.history, _Tracker)
    tracker = run.history if isinstance(run.history, _Tracker) else _Tracker(_seen_before(run))
    run.history = tracker
    entries, unshortened = _new_entries(history, tracker.seen)
    _record_size(run, tracker.seen.characters, unshortened)
    # At first sight, everything up to the latest user message is what the run began with.
    spoken = [at for at, entry in enumerate(entries) if entry.message.role == "user" and entry.message.text]
    context = spoken[-1] + 1 if first and spoken else 0
    for at, entry in enumerate(entries):
        message = entry.message
        for reply in message.replies:
            _record_result(run, reply, _take_ask(tracker.asks, reply), entry, earlier=at < context)
        if message.role == "assistant":
            tracker.asks = [*tracker.asks[-256:], *message.asks]
            run.model_turn(message.text, [] if at < context else message.asks)
        elif message.text or message.opaque:
            opens_step = message.role == "user" and at >= context
            run.observe(Observation(message.role, message.text), entry.size, entry.incomplete, opens_step)


def latest_user_text(history: Sequence[object]) -> str | None:
    messages = (_entry(raw).message for raw in reversed(history))
    return next((message.text for message in messages if message.role == "user" and message.text), None)


def _record_size(run: Recorder, characters: Counter[str], unshortened: int) -> None:
    if characters.total() < unshortened and not run.context.compacted:
        sizes = tokens_in(unshortened), tokens_in(characters.total())
        run.add_event(Compaction(*sizes, reason="the history given to messages() got shorter"), 0)
    run.context.of_history, run.context.compacted = estimated_size(characters), False


def _record_result(run: Recorder, reply: Reply, ask: Ask | None, entry: _Entry, earlier: bool) -> None:
    tool = fitted(ask.tool if ask else reply.tool or "tool")
    if earlier:
        run.observe(Observation(tool, reply.content), entry.size, entry.incomplete, opens_step=False)
        return
    # A result that @tool has recorded counts once.
    if not run.unclaimed_calls[tool]:
        opened = run.begin_call(tool, ask.arguments if ask else None, entry.size, reply.id)
        if opened is None:
            return
        opened.call.incomplete = entry.incomplete
        reply.fill(opened.call)
        run.end_call(opened)
    run.unclaimed_calls[tool] -= 1


def _take_ask(asks: list[Ask], reply: Reply) -> Ask | None:
    ask = next((ask for ask in asks if ask.id == reply.id and reply.tool in (None, ask.tool)), None)
    if ask:
        asks.remove(ask)
    return ask


def _seen_before(run: Recorder) -> _Seen:
    if run.identity.conversation is None:
        return _Seen()
    key = (run.identity.conversation, run.identity.agent)
    seen = _conversations[key] = _conversations.pop(key, _Seen())
    if len(_conversations) > _MAX_CONVERSATIONS:
        with suppress(KeyError):
            _conversations.popitem(last=False)
    return seen


def _new_entries(history: Sequence[object], seen: _Seen) -> tuple[list[_Entry], int]:
    """With the characters that the history had before, if it was rewritten."""
    width, before = len(seen.tail), 0
    entries = [_entry(raw) for raw in history[seen.length - width :]]
    if tuple(entry.print for entry in entries[:width]) == seen.tail:
        new = added = entries[width:]
    else:  # the history was trimmed or rewritten, so find where it ended last time
        entries = added = [_entry(raw) for raw in history]
        # With no message in common it is another history, such as a second model's, and not this one shortened.
        before = seen.characters.total() if any(entry.print in seen.present for entry in entries) else 0
        seen.characters, seen.present = Counter(), set()
        prints = tuple(entry.print for entry in entries)
        ends = (end for end in range(len(prints), width - 1, -1) if prints[end - width : end] == seen.tail)
        end = next(ends, len(entries))
        new = [entry for entry in entries[:end] if entry.print not in seen.prints] + entries[end:]
    for entry in added:
        seen.characters.update(entry.message.characters())
        seen.present.add(entry.print)
    seen.prints.update(entry.print for entry in new)
    seen.length, seen.tail = len(history), tuple(entry.print for entry in entries[-2:])
    return new, before


def _entry(raw: object) -> _Entry:
    capture = Capture()
    value = capture.value(raw)
    try:
        message = read_message(value)
    except ValueError as error:
        warn_once("message", f"messages() skipped an item because {error}.")
        message = Message("tool", opaque=True)
    incomplete: Incomplete | None = "cut" if capture.incomplete == "cut" else "opaque" if message.opaque else None
    return _Entry(message, hash(repr(message)), capture.size, incomplete)
