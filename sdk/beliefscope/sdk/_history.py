"""Finds what is new in a chat history, and records it."""

import threading
from collections import Counter, OrderedDict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from beliefscope.schemas.chat import Ask, Message, Reply, read_message
from beliefscope.schemas.context import Compaction, estimated_size, tokens_in
from beliefscope.schemas.run import Incomplete, Observation
from beliefscope.schemas.shrinking import Outline, outline_of, summary_place, with_summaries
from beliefscope.schemas.wire import fitted
from beliefscope.sdk._built_in_tools import as_ordinary
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._guard import warn_once
from beliefscope.sdk._offline import Offline
from beliefscope.sdk._recorder import Recorder

_MAX_CONVERSATIONS = 2048
_MAX_ASKS = 256


@dataclass(slots=True)
class _Seen:
    """Fingerprints of the messages already recorded, where the history ended, and its size."""

    prints: set[int] = field(default_factory=set)
    present: set[int] = field(default_factory=set)
    length: int = 0
    tail: tuple[int, ...] = ()
    characters: Counter[str] = field(default_factory=Counter)
    asks: list[Ask] = field(default_factory=list)
    # Recorded as they happened, and yet to turn up in the history: the model's replies, and the results of calls.
    replies: deque[Message] = field(default_factory=lambda: deque(maxlen=8))
    results: list[str | None] = field(default_factory=list)
    # When the model replied to the history as it last was, or 0.
    replied_at: int = 0
    # The history as it last was, in brief, and the fingerprints of the summaries that only their place has shown.
    outline: list[Outline] = field(default_factory=list)
    summaries: set[int] = field(default_factory=set)


@dataclass(slots=True)
class _Tracker:
    seen: _Seen
    instructions: str = ""
    # The agent's code gives the history as it goes.
    is_given: bool = False
    lock: threading.RLock = field(default_factory=threading.RLock)


@dataclass(slots=True)
class _Entry:
    message: Message
    print: int
    size: int
    incomplete: Incomplete | None


_conversations: OrderedDict[tuple[str, str], _Seen] = OrderedDict()
# Each test or trial hears a conversation for the first time.
_offline_conversations: WeakKeyDictionary[Offline, OrderedDict[tuple[str, str], _Seen]] = WeakKeyDictionary()


def record_messages(run: Recorder, history: Sequence[object], is_argument: bool = False) -> None:
    first = not isinstance(run.history, _Tracker)
    tracker = run.history if isinstance(run.history, _Tracker) else _Tracker(_seen_before(run))
    run.history, tracker.is_given = tracker, not is_argument
    entries = _news(run, tracker, history)
    # At first sight, everything up to the latest user message is what the run began with.
    spoken = [at for at, entry in enumerate(entries) if entry.message.role == "user" and entry.message.text]
    _record_entries(run, tracker.seen, entries, context=spoken[-1] + 1 if first and spoken else 0)


def _news(run: Recorder, tracker: _Tracker, history: Sequence[object]) -> list[_Entry]:
    with tracker.lock:
        entries, unshortened = _new_entries(history, tracker.seen)
        entries = _without_echoes(entries, tracker.seen.replies)
    apart = Counter(instructions=len(tracker.instructions))
    _record_size(run, tracker.seen.characters + apart, unshortened and unshortened + apart.total())
    return entries


def _without_echoes(entries: list[_Entry], replies: deque[Message]) -> list[_Entry]:
    """A reply comes back in whatever shape its reader kept it: whole, in pieces, or without its thinking."""
    kept, echoed = [], []
    for entry in entries:
        if reply := next((each for each in replies if _is_part(entry.message, each)), None):
            echoed.append(reply)
        else:
            kept.append(entry)
    for reply in echoed:
        if reply in replies:
            replies.remove(reply)
    return kept


def _is_part(message: Message, reply: Message) -> bool:
    if message.role != "assistant" or (message.summary != reply.summary and message.summary):
        return False
    if message.asks:
        return {(ask.id, ask.tool) for ask in message.asks} <= {(ask.id, ask.tool) for ask in reply.asks}
    return "".join(message.text.split()) in "".join(reply.text.split())


def _record_entries(run: Recorder, seen: _Seen, entries: list[_Entry], context: int) -> None:
    """The first `context` of them are from before the run."""
    turn: list[Ask] = []
    for at, entry in enumerate(entries):
        message = entry.message
        # The Responses API gives each call of a turn as a message of its own.
        turn = [*turn, *message.asks] if message.role == "assistant" and at >= context else []
        if message.summary:
            run.add_summary(message.summary, opens_step=at >= context)
        if message.role == "assistant":
            # Where a model reuses ids, a call that was never answered must not pass for the new one.
            ids = {ask.id for ask in message.asks}
            seen.asks = [*(ask for ask in seen.asks[-_MAX_ASKS:] if ask.id is None or ask.id not in ids), *message.asks]
            run.model_turn(message.text, turn, message.reasoning)
        for reply in message.replies:
            ask = _take_ask(seen.asks, reply)
            if reply.id in seen.results:
                seen.results.remove(reply.id)
            else:
                _record_result(run, reply, ask, entry, earlier=at < context)
        if message.role == "assistant":
            run.note_incomplete(entry.incomplete)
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
        observation = Observation(tool, reply.content, ask.arguments if ask else None)
        run.observe(observation, entry.size + len(str(observation.arguments)), entry.incomplete, opens_step=False)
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


def _seen_before(run: Recorder, by_any_agent: bool = False) -> _Seen:
    if run.identity.conversation is None:
        return _Seen()
    key = (run.identity.conversation, "" if by_any_agent else run.identity.agent)
    known = _conversations
    if isinstance(run.exporter, Offline):
        known = _offline_conversations.setdefault(run.exporter, OrderedDict())
    seen = known[key] = known.pop(key, _Seen())
    if len(known) > _MAX_CONVERSATIONS:
        with suppress(KeyError):
            known.popitem(last=False)
    return seen


def _new_entries(history: Sequence[object], seen: _Seen) -> tuple[list[_Entry], int]:
    """With the characters that the history had before, if it was rewritten."""
    width, before = len(seen.tail), 0
    entries = [_entry(raw) for raw in history[seen.length - width :]]
    if tuple(entry.print for entry in entries[:width]) == seen.tail:
        new = added = entries[width:]
        if not seen.length:
            _mark_openings(entries)
    else:  # the history was trimmed or rewritten, so find where it ended last time
        entries = added = [_entry(raw) for raw in history]
        # With no message in common it is another history, such as a second model's, and not this one shortened.
        before = seen.characters.total() if any(entry.print in seen.present for entry in entries) else 0
        _mark_openings(entries)
        _mark_summaries(entries, seen)
        seen.characters, seen.present, seen.outline = Counter(), set(), []
        prints = tuple(entry.print for entry in entries)
        ends = (end for end in range(len(prints), width - 1, -1) if prints[end - width : end] == seen.tail)
        end = next(ends, len(entries))
        new = [entry for entry in entries[:end] if entry.print not in seen.prints] + entries[end:]
    for entry in added:
        seen.characters.update(entry.message.characters())
        seen.present.add(entry.print)
        seen.outline.append(outline_of(entry.message, entry.print))
    seen.prints.update(entry.print for entry in new)
    seen.length, seen.tail = len(history), tuple(entry.print for entry in entries[-2:])
    return new, before


def _mark_openings(entries: list[_Entry]) -> None:
    """They have to be a whole history, since it matters whether the user asked for a summary."""
    for entry, message in zip(entries, with_summaries([entry.message for entry in entries]), strict=True):
        entry.message = message


def _mark_summaries(entries: list[_Entry], seen: _Seen) -> None:
    def was_said(message: Message) -> bool:
        return any(_is_part(message, reply) for reply in seen.replies)

    at = summary_place(seen.outline, [(entry.message, entry.print) for entry in entries], was_said)
    if at is not None and entries[at].print not in seen.prints:
        seen.summaries.add(entries[at].print)
    for entry in entries:
        if entry.print in seen.summaries:
            entry.message = entry.message.as_summary()


def _entry(raw: object) -> _Entry:
    capture = Capture()
    value, hides = as_ordinary(capture.value(raw))
    try:
        message = read_message(value)
    except ValueError as error:
        warn_once("message", f"messages() skipped an item because {error}.")
        message = Message("tool", opaque=True)
    unseen = message.opaque or hides
    incomplete: Incomplete | None = "cut" if capture.incomplete == "cut" else "opaque" if unseen else None
    return _Entry(message, hash(repr(message)), capture.size, incomplete)
