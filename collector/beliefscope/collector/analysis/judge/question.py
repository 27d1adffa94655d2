"""One request to the judge, and what becomes of its answer."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from beliefscope.collector.analysis.judge.instructions import INSTRUCTIONS
from beliefscope.collector.analysis.judge.passages import Passage
from beliefscope.collector.analysis.judge.verification import Verification
from beliefscope.collector.analysis.judge.window import SMALLEST_EXCERPT, Conversation, Window
from beliefscope.collector.analysis.ledger.events import Action, Entry
from beliefscope.collector.analysis.text.memo import once
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.text import preview

# With less, the instructions would be most of the request.
_SMALLEST_WINDOW = 2000


class Question:
    """`id` is the same for as long as the conversation up to its last passage is, and fits a batch's `custom_id`."""

    def __init__(self, conversation: Conversation, own: Sequence[Passage], limit: int) -> None:
        self._conversation, self._own, self._limit = conversation, own, limit
        self.run_id, self.passages = own[0].run_id, [each.id for each in own]
        self._digest = hashlib.sha256(" ".join([own[-1].chain, *self.passages]).encode()).hexdigest()
        self.id = f"{re.sub(r'[^A-Za-z0-9_-]', '_', self.run_id)[:40]}-{self._digest[:20]}"

    @once
    def messages(self) -> list[dict[str, str]]:
        return [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": "\n".join(self._lines())}]

    def judgement(self, answer: str, model: str, input_tokens: int = 0, output_tokens: int = 0) -> Judgement:
        """Return what the run bears out of the model's answer. Raise BadAnswer where it isn't what was asked for."""
        blank = Judgement(self.id, model, self.passages)
        return replace(
            Verification(self._window).of(answer, blank), input_tokens=input_tokens, output_tokens=output_tokens
        )

    def smaller(self) -> list["Question"]:
        """Return the same passages in windows of half the size, or none where that would be too small."""
        limit = len(self.messages[1]["content"].encode()) // 2
        return list(questions_about(self._conversation, self._own, limit)) if limit >= _SMALLEST_WINDOW else []

    @once
    def _window(self) -> Window:
        return Window(self._conversation, self._own, self._limit)

    def _lines(self) -> Iterator[str]:
        window, screen, own = self._window, self._conversation.screen, set(self._own)
        # It follows from the text, so the text can't know it and pose as another speaker.
        mark = f"§{self._digest[-5:]}"
        yield f"Only lines that begin with {mark} are headings. All else is the log's own text."
        if len(window.shown) > len(own):
            yield 'Passages marked "earlier" are evidence only: report no fault in them.'
        if not window.is_complete:
            yield "Much of the earlier log is left out, so what you can't find may stand there."
        totals = self._conversation.ledger.totals[self.run_id]
        if totals.calls and not totals.has_arguments:
            yield "The calls' arguments may not have been recorded."
        if self._conversation.ledger.blind_at < self._own[-1].event.at:
            yield "The agent saw something that wasn't recorded."
        if window.beliefs:
            yield from (f"{mark} ledger of earlier beliefs", *window.beliefs)
        for passage, text in window.shown.items():
            heading = screen.line(self._heading(passage))
            yield f"{mark} {passage.number} {'' if passage in own else 'earlier: '}{heading}\n{text.replace(mark, '§')}"
        for name, finding in window.doubts.items():
            yield f"{mark} doubt {name}, raised by simple rules\n{screen.line(preview(finding.summary, 400))}"
        yield f"{mark} end of the log"

    def _heading(self, passage: Passage) -> str:
        """Calls that were made together are told apart by their numbers, and agents by their names."""
        event, heading = passage.event, passage.speaker
        if isinstance(event, Entry) and event.call and (asked := self._calls.get(id(event.call))):
            heading += f", for {asked}" * (asked != passage.number - 1)
        agent = event.run.identity.agent
        return heading + f" (in a run of {preview(agent, 40)})" * (agent != self._own[0].event.run.identity.agent)

    @once
    def _calls(self) -> dict[int, int]:
        return {id(each.event.call): each.number for each in self._window.shown if isinstance(each.event, Action)}


def questions_about(conversation: Conversation, passages: Sequence[Passage], limit: int) -> Iterator[Question]:
    """Split one run's passages into windows of `limit` bytes. What came in stays with what the agent made of it."""
    is_alone = len(passages) == passages[-1].number and sum(each.size for each in passages) <= limit
    room = limit if is_alone else limit * 3 // 4
    window, size = list[Passage](), 0
    for exchange in _exchanges(passages, room):
        added = sum(each.size for each in exchange)
        if window and size + added > room:
            yield Question(conversation, window, limit)
            window, size = [], 0
        window += exchange
        size += added
    yield Question(conversation, window, limit)


def _exchanges(passages: Sequence[Passage], room: int) -> Iterator[list[Passage]]:
    """Each ends with a passage of the agent's, unless so many came in that not even their excerpts would fit."""
    exchange, size, least = list[Passage](), 0, 0
    for each in passages:
        is_over = exchange and exchange[-1].is_agents and (not each.is_agents or size + each.size > 2 * room)
        if is_over or least > room:
            yield exchange
            exchange, size, least = [], 0, 0
        exchange.append(each)
        size, least = size + min(each.size, room), least + min(each.size, SMALLEST_EXCERPT)
    yield exchange
