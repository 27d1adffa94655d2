"""Each call of a model repeats the history. This finds what is new in it."""

from collections import Counter, deque
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Message
from beliefscope.schemas.context import CONTEXT_PARTS
from beliefscope.schemas.pasted import RESULTS_KEPT, own_words
from beliefscope.schemas.shrinking import outline_of, summary_place, with_summaries
from beliefscope.schemas.text import canonical


class _Facts(NamedTuple):
    """`prints` are what a model's words are known again by, and `sizes` follow the order of CONTEXT_PARTS."""

    fingerprint: int
    prints: tuple[Hashable, ...]
    sizes: tuple[int, ...]


class Prompts:
    """`characters` has the size of each part of the latest prompt."""

    def __init__(self) -> None:
        self.characters = Counter[str]()
        self._prompt: list[Message] = []
        self._said: set[Hashable] = set()
        self._heard: set[Hashable] = set()
        self._results = deque[tuple[str, Json]](maxlen=RESULTS_KEPT)
        self._last_prompt = ""
        self._history: list[Message] = []
        self._summaries: set[str] = set()

    def new_in(self, prompt: Sequence[Message]) -> tuple[list[Message], bool]:
        """With whether the prompt goes on from something that the model said before."""
        self._measure(inputs := list(prompt))
        inputs, known = self._with_summaries(inputs)
        said = (at for at in range(len(inputs), 0, -1) if self._is_said(inputs[at - 1]))
        end = next(said, 0) if self._said else 0
        # After the model's own words the same message is news again, as when a user says "yes" twice.
        place = (len(self._said), *_facts(inputs[end - 1]).prints) if end else ()
        new = []
        for at, message in enumerate(inputs[min(known, end) :], min(known, end)):
            if message.summary and message.summary not in self._summaries:
                self._summaries.add(message.summary)
                new.append((hash(message.summary), Message("system", summary=message.summary)))
            message = replace(message, summary="") if message.summary else message
            if at >= end or message.role == "system":
                mark = hash((_facts(message).fingerprint, place if message.role != "system" else ()))
                if mark not in self._heard:
                    new.append((mark, message))
        self._heard.update(mark for mark, _ in new)
        return [message for _, message in new], end > 0

    def note_said(self, message: Message) -> None:
        self._said.update(_facts(message).prints)

    def note_result(self, source: str, result: Json) -> None:
        self._results.append((source, result))

    def added_to(self, prompt: str) -> str:
        """Some agents keep their whole history in one message, which grows."""
        before, self._last_prompt = self._last_prompt, prompt
        return prompt.removeprefix(before).strip() or prompt

    def own_words(self, text: str) -> str:
        """Without the results that were pasted into it, which would pass for the user's."""
        return own_words(text, self._results)

    def _measure(self, prompt: list[Message]) -> None:
        known = len(self._prompt) if prompt[: len(self._prompt)] == self._prompt else 0
        self.characters, self._prompt = self.characters if known else Counter(), prompt
        columns = zip(*[_facts(each).sizes for each in prompt[known:]], strict=True)
        self.characters.update(dict(zip(CONTEXT_PARTS, map(sum, columns), strict=False)))

    def _with_summaries(self, inputs: list[Message]) -> tuple[list[Message], int]:
        """With how many of them the prompt before began with."""
        if self._summaries:
            inputs = [each.as_summary() if each.text in self._summaries else each for each in inputs]
        is_rewritten = inputs[: len(self._history)] != self._history
        if is_rewritten or not self._history:
            inputs = list(with_summaries(inputs))
        if is_rewritten:
            before = [outline_of(each, _facts(each).fingerprint) for each in self._history]
            after = [(each, _facts(each).fingerprint) for each in inputs]
            if (at := summary_place(before, after, self._is_said)) is not None:
                inputs[at] = inputs[at].as_summary()
        known, self._history = 0 if is_rewritten else len(self._history), inputs
        return inputs, known

    def _is_said(self, message: Message) -> bool:
        return message.role == "assistant" and not self._said.isdisjoint(_facts(message).prints)


def unseen(past: list[Message], seen_before: Sequence[Message]) -> list[Message]:
    """Return a chat without what earlier runs hold: the messages of an earlier prompt, and the reply to it.

    Instructions and summaries stay. Messages are known by their identity.
    """
    left, kept, follows, asked = Counter(map(id, seen_before)), list[Message](), False, None
    for message in past:
        if is_seen := left[id(message)] > 0:
            left[id(message)] -= 1
        follows = is_seen or (follows and message.role == "assistant")
        if follows and message.role != "system" and not message.summary:
            asked = message if message.role == "user" and message.text else asked
            continue
        # The engine knows that a reply is repeated by the user's repeated words.
        if asked and message.role == "assistant" and (message.text or message.reasoning):
            kept.append(asked)
            asked = None
        elif message.role == "user" and message.text:
            asked = None
        kept.append(message)
    return kept


def _facts(message: Message) -> _Facts:
    if message.facts is None:
        asks = tuple(hash((ask.tool, canonical(ask.arguments))) for ask in message.asks)
        sizes = tuple(map(message.characters().__getitem__, CONTEXT_PARTS[:3]))
        message.facts = _Facts(hash(repr(message)), asks or (message.text,), sizes)
    facts: _Facts = message.facts
    return facts
