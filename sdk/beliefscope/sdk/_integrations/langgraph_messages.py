"""Records each message of a graph once, though it turns up in prompts, in subgraphs and in later turns."""

from collections import Counter
from collections.abc import Iterable, Sequence

from beliefscope.schemas.chat import Ask, Message
from beliefscope.schemas.run import Observation
from beliefscope.schemas.shrinking import outline_of, summary_place
from beliefscope.sdk._history import _Entry, _entry, _record_result, _record_size, _seen_before, _take_ask
from beliefscope.sdk._integrations.langgraph_heard import Heard
from beliefscope.sdk._integrations.langgraph_state import readable
from beliefscope.sdk._recorder import Recorder

Histories = Iterable[Sequence[object]]

_MAX_ASKS = 256


class Transcript:
    def __init__(self, run: Recorder) -> None:
        self.heard = Heard()
        self._run = run
        self._earlier = _seen_before(run).prints
        # A message is read once. It is held, so that its id can't pass to another.
        self._entries: dict[int, tuple[object, _Entry]] = {}
        self._counts: Counter[int] = Counter()
        self._told: set[int] = set()
        self._continues = False
        self._asks: list[Ask] = []
        self._measured: tuple[list[_Entry], Counter[str]] = [], Counter()

    def inherit(self, histories: Histories, edited: bool = False) -> None:
        """What an earlier run has recorded. No run saw what `update_state` added after the model's last turn."""
        for history in histories:
            unseen = {id(self._entry(raw)) for raw in history if self._mark(raw) not in self._earlier} if edited else ()
            entries = self._new(history)
            self._continues |= bool(entries) and self._run.step.number == 0
            turns = [at for at, entry in enumerate(entries) if entry.message.role == "assistant"]
            if turns and entries[turns[-1]].message.asks:
                self._asks += entries[turns[-1]].message.asks
                self._run.model_turn("", entries[turns[-1]].message.asks)
            for entry in entries[turns[-1] + 1 if turns else 0 :]:
                if id(entry) in unseen:
                    self._record(entry, earlier=True)
            self._hear(entries)

    def open(self, histories: Histories) -> None:
        """The run's input. All before the user's latest message is history, of which earlier turns may know."""
        for history in histories:
            entries = self._new(history)
            spoken = [at for at, entry in enumerate(entries) if entry.message.role == "user" and entry.message.text]
            for at, entry in enumerate(entries):
                earlier = bool(spoken) and at < spoken[-1]
                if not earlier or entry.print not in self._earlier:
                    self._record(entry, earlier)
                self._continues |= earlier and entry.message.role == "assistant"
            self._hear(entries)

    def hand_down(self, histories: Histories) -> None:
        """A subgraph's input. What is new in it was written by a node, and not by the user."""
        for history in histories:
            for entry in self._new(history):
                if entry.message.role in ("system", "user"):
                    self._instruct(entry.message)

    def add(self, histories: Histories) -> None:
        """What nodes added. They often pass a result or a model's words on as the user's or the system's."""
        for history in histories:
            new = self._new(history)
            if new and self._measured[0]:
                self._mark_summary(history)
            for entry in new:
                message = entry.message
                if message.role == "system" or (message.summary and message.role == "user"):
                    self._instruct(message)
                elif message.role != "user" or message.replies or not self.heard.repeats(message.text):
                    self._record(entry, earlier=False)
                self._hear([entry])

    def prompt(self, messages: Sequence[object]) -> None:
        """What a node's code tells a model is the system's word, unlike the results and memories that it quotes."""
        for raw in messages:
            if id(raw) not in self._entries and (entry := _entry(readable(raw))).print not in self._counts:
                if entry.message.role in ("system", "user"):
                    self._instruct(entry.message)
                self._run.note_incomplete(entry.incomplete if entry.message.role != "assistant" else None)

    def reply(self, raw: object) -> None:
        """A model's reply, which may or may not go into the state."""
        entry = _entry(readable(raw))
        self._counts[entry.print] += 1
        self._record(entry, earlier=False)
        self._hear([entry])

    def final_words(self, history: Sequence[object]) -> str | None:
        """Of the model, if it spoke last."""
        message = self._entry(history[-1]).message if history else None
        return message.text if message and message.role == "assistant" else None

    def measure(self, history: Sequence[object]) -> None:
        entries, (before, characters) = [self._entry(raw) for raw in history], self._measured
        unshortened = characters.total()
        if any(old is not new for old, new in zip(before, entries, strict=False)) or len(entries) < len(before):
            before, characters = [], Counter()
        for entry in entries[len(before) :]:
            characters.update(entry.message.characters())
        self._measured = entries, characters
        _record_size(self._run, characters, unshortened)

    def _mark_summary(self, history: Sequence[object]) -> None:
        before, after = self._measured[0], [self._entry(raw) for raw in history]
        if len(after) >= len(before) and after[len(before) - 1].print == before[-1].print:
            return
        outline = [outline_of(each.message, each.print) for each in before]
        if (at := summary_place(outline, [(each.message, each.print) for each in after], lambda _: False)) is not None:
            after[at].message = after[at].message.as_summary()

    def _instruct(self, message: Message) -> None:
        if message.summary:
            self._run.add_summary(message.summary)
        text = message.text
        if (mark := hash(("prompt", text))) in self._told:
            return
        known = self._earlier if self._continues else self._told
        sentences = [each for each in self.heard.new_sentences(text) if each and hash(each) not in known]
        self._told.update([mark, *map(hash, sentences)])
        self._earlier.update(map(hash, sentences))
        if own := "\n".join(sentences):
            self._run.observe(Observation("system", own), len(own), None, opens_step=False)

    def _record(self, entry: _Entry, earlier: bool) -> None:
        message = entry.message
        self._earlier.add(entry.print)
        if message.summary:
            self._run.add_summary(message.summary, opens_step=not earlier)
        for reply in message.replies:
            _record_result(self._run, reply, _take_ask(self._asks, reply), entry, earlier)
        if message.role == "assistant":
            self._asks = [*self._asks[-_MAX_ASKS:], *message.asks]
            self._run.model_turn(message.text, [] if earlier else message.asks, message.reasoning)
        elif message.text or message.opaque:
            self._run.observe(Observation(message.role, message.text), entry.size, entry.incomplete, opens_step=False)

    def _hear(self, entries: list[_Entry]) -> None:
        for entry in entries:
            if entry.message.role != "system":
                self.heard.add([entry.message.text, *(reply.content for reply in entry.message.replies)])

    def _new(self, history: Sequence[object]) -> list[_Entry]:
        """By content, since reducers and checkpoints copy messages. The same words may rightly come twice."""
        counts, new = Counter[int](), []
        self._earlier.update(map(self._mark, history))
        for entry in map(self._entry, history):
            counts[entry.print] += 1
            if counts[entry.print] > self._counts[entry.print]:
                self._counts[entry.print] += 1
                new.append(entry)
        return new

    def _mark(self, raw: object) -> int:
        """Tells a message from others of the same words, as far as that can be done."""
        return hash((self._entry(raw).print, getattr(raw, "id", None)))

    def _entry(self, raw: object) -> _Entry:
        if id(raw) not in self._entries:
            self._entries[id(raw)] = raw, _entry(readable(raw))
        return self._entries[id(raw)][1]
