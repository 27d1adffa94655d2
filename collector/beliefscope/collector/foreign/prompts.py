"""Each call of a model repeats the history. This finds what is new in it."""

from collections import deque
from collections.abc import Hashable
from dataclasses import replace

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Message
from beliefscope.schemas.pasted import RESULTS_KEPT, own_words
from beliefscope.schemas.shrinking import outline_of, summary_place, with_summaries
from beliefscope.schemas.text import canonical


class Prompts:
    def __init__(self) -> None:
        self._said: set[Hashable] = set()
        self._heard: set[Hashable] = set()
        self._results = deque[tuple[str, Json]](maxlen=RESULTS_KEPT)
        self._last_prompt = ""
        self._history: list[Message] = []
        self._summaries: set[str] = set()

    def new_in(self, inputs: list[Message]) -> tuple[list[Message], bool]:
        """With whether the prompt goes on from something that the model said before."""
        inputs = self._with_summaries(inputs)
        end = next((at for at in range(len(inputs), 0, -1) if self._is_said(inputs[at - 1])), 0)
        # After the model's own words the same message is news again, as when a user says "yes" twice.
        place = (len(self._said), *_prints(inputs[end - 1])) if end else ()
        new = []
        for at, message in enumerate(inputs):
            if message.summary and message.summary not in self._summaries:
                self._summaries.add(message.summary)
                new.append((hash(message.summary), Message("system", summary=message.summary)))
            message = replace(message, summary="") if message.summary else message
            if at >= end or message.role == "system":
                mark = hash((repr(message), place if message.role != "system" else ()))
                if mark not in self._heard:
                    new.append((mark, message))
        self._heard.update(mark for mark, _ in new)
        return [message for _, message in new], end > 0

    def note_said(self, message: Message) -> None:
        self._said.update(_prints(message))

    def note_result(self, source: str, result: Json) -> None:
        self._results.append((source, result))

    def added_to(self, prompt: str) -> str:
        """Some agents keep their whole history in one message, which grows."""
        before, self._last_prompt = self._last_prompt, prompt
        return prompt.removeprefix(before).strip() or prompt

    def own_words(self, text: str) -> str:
        """Without the results that were pasted into it, which would pass for the user's."""
        return own_words(text, self._results)

    def _with_summaries(self, inputs: list[Message]) -> list[Message]:
        inputs = [each.as_summary() if each.text in self._summaries else each for each in inputs]
        is_rewritten = inputs[: len(self._history)] != self._history
        if is_rewritten or not self._history:
            inputs = list(with_summaries(inputs))
        if is_rewritten:
            before = [outline_of(each, hash(repr(each))) for each in self._history]
            if (at := summary_place(before, [(each, hash(repr(each))) for each in inputs], self._is_said)) is not None:
                inputs[at] = inputs[at].as_summary()
        self._history = inputs
        return inputs

    def _is_said(self, message: Message) -> bool:
        return message.role == "assistant" and any(each in self._said for each in _prints(message))


def _prints(message: Message) -> list[Hashable]:
    asks: list[Hashable] = [(ask.tool, canonical(ask.arguments)) for ask in message.asks]
    return asks or [message.text]
