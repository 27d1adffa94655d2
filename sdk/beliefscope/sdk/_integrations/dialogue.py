"""What passes between an agent and its model, recorded as it happens and only once."""

import dataclasses
import time
from collections.abc import Sequence

from beliefscope.schemas.chat import Ask, Message
from beliefscope.schemas.pasted import own_words
from beliefscope.schemas.run import Observation
from beliefscope.schemas.summaries import split_summary
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._history import _Entry, _entry, _news, _record_entries, _Seen, _seen_before, _Tracker
from beliefscope.sdk._recorder import Recorder


class Dialogue:
    """It keeps its place where `messages()` does, so the two can serve one run."""

    def __init__(self, run: Recorder, seen: _Seen | None = None, request: str | None = None) -> None:
        """`request` is a message of the user's that the run has recorded as its request."""
        self._run, self._request = run, request
        self._is_new = not isinstance(run.history, _Tracker)
        tracker = run.history if isinstance(run.history, _Tracker) else _Tracker(seen or _seen_before(run))
        run.history = self._tracker = tracker
        self.seen = tracker.seen
        # Fingerprints of what the run that handed over has recorded, which it may pass on as a history.
        self.known: set[int] = set()

    def instruct(self, instructions: str | None) -> None:
        """For instructions that are given apart from the history."""
        if instructions and instructions != self._tracker.instructions:
            self._tracker.instructions, capture = instructions, Capture()
            own, summary = split_summary("system", capture.text(instructions))
            if summary:
                self._run.add_summary(summary)
            self._run.observe(Observation("system", own), capture.size, capture.incomplete, opens_step=False)

    def inherit(self, history: Sequence[object]) -> None:
        """A history that is all from before the run, though the run may make the calls that it ends on."""
        entries = self._unknown(_news(self._run, self._tracker, history))
        self._record(entries, len(entries))
        self._run.model_turn("", self.seen.asks)

    def hear(self, history: Sequence[object], is_whole: bool = True) -> None:
        """What is sent to the model. Unless it `is_whole`, the model's server holds all that came before."""
        if not is_whole:
            if not self.seen.replied_at and tuple(_entry(raw).print for raw in history[-2:]) == self.seen.tail:
                return  # it is sent again after an error
            self.seen.length, self.seen.tail = 0, ()
        self.seen.replied_at = 0
        entries = self._unknown(_news(self._run, self._tracker, history))
        if not is_whole:
            asked = {ask.id for ask in (*self.seen.asks, *(ask for each in entries for ask in each.message.asks))}
            # A result whose call was never seen shows that turns are missing.
            self._run.step.history_cut |= any(one.id not in asked for each in entries for one in each.message.replies)
        roles = [each.message.role if each.message.role != "user" or each.message.text else "" for each in entries]
        spoken = len(roles) - roles[::-1].index("user") if "user" in roles else 0
        # Each reply is seen as it comes, so one that wasn't is from before the run.
        self._record(entries, spoken if self._is_new or "assistant" in roles[:spoken] else 0)

    def reply(self, parts: Sequence[object]) -> list[Ask]:
        """Record the model's turn, and return the calls that it leaves to the agent."""
        entry = merged(parts)
        message = entry.message
        # It comes back even from a server that holds the history, if that loses it.
        self.seen.replies.append(message)
        self.seen.prints.add(entry.print)
        self.seen.replied_at = time.time_ns()
        _record_entries(self._run, self.seen, [entry], context=0)
        answered = {each.id for each in message.replies}  # by tools that the model's server has run
        return [ask for ask in message.asks if ask.id not in answered]

    def claim(self, call_id: str) -> None:
        """That call's result is recorded, and doesn't count when it turns up in the history."""
        self.seen.results = [*self.seen.results[-1024:], call_id]

    def leave_unanswered(self) -> None:
        """Record the calls that the model asked for and that were never made."""
        for ask in self._run.asked():
            if opened := self._run.begin_call(ask.tool, ask.arguments, len(str(ask.arguments)), ask.id):
                opened.call.answered = False
                self._run.end_call(opened)

    def _unknown(self, entries: list[_Entry]) -> list[_Entry]:
        known, self.known = self.known, set()
        return [entry for entry in entries if entry.print not in known]

    def _record(self, entries: list[_Entry], context: int) -> None:
        told = (at for at, each in enumerate(entries) if each.message.role == "user")
        at = max((at for at in told if entries[at].message.text == self._request), default=None)
        if at is not None:
            self._run.note_incomplete(entries[at].incomplete)
            bare = dataclasses.replace(entries[at].message, text="", opaque=False)
            entries[at], self._request = dataclasses.replace(entries[at], message=bare), None
        self._is_new = False
        for entry in entries:
            if entry.message.role == "user" and entry.message.text:
                results = [(call.tool, call.result) for call in list(self._run.latest_calls)]
                entry.message = dataclasses.replace(entry.message, text=own_words(entry.message.text, results))
        _record_entries(self._run, self.seen, entries, context)


def merged(parts: Sequence[object]) -> _Entry:
    """The items of one reply as one message."""
    entries = [_entry(part) for part in parts]
    messages = [entry.message for entry in entries]
    whole = Message(
        "assistant",
        "\n".join(message.text for message in messages if message.text),
        [ask for message in messages for ask in message.asks],
        [reply for message in messages for reply in message.replies],
        summary="\n".join(message.summary for message in messages if message.summary),
        reasoning="\n".join(message.reasoning for message in messages if message.reasoning),
    )
    incomplete = next((entry.incomplete for entry in entries if entry.incomplete), None)
    return _Entry(whole, hash(repr(whole)), sum(entry.size for entry in entries), incomplete)
