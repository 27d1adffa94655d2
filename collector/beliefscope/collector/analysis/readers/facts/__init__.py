"""Reads what the agent says that its results hold."""

from collections import deque
from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.events import Action, Answer, Event, Reasoning, Saying
from beliefscope.collector.analysis.ledger.facts import Fact
from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.messages import Message
from beliefscope.collector.analysis.ledger.grounding.operands import Operands, Term
from beliefscope.collector.analysis.ledger.grounding.results import Results
from beliefscope.collector.analysis.ledger.grounding.sums import work_out
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.verbs import tells
from beliefscope.collector.analysis.read.statements import statements_in
from beliefscope.collector.analysis.readers.facts.counts import count_facts
from beliefscope.collector.analysis.readers.facts.figures import figure_facts
from beliefscope.collector.analysis.readers.facts.names import name_facts
from beliefscope.collector.analysis.readers.facts.payments import payment_facts
from beliefscope.collector.analysis.readers.facts.ranks import rank_facts
from beliefscope.collector.analysis.readers.facts.windows import window_facts
from beliefscope.collector.analysis.readers.facts.words import word_facts
from beliefscope.collector.analysis.readers.reader import Reader
from beliefscope.collector.analysis.text.terms import is_sentence, leaves
from beliefscope.schemas.belief import Json, name_words

MAX_MENTIONS = 300
_LONGEST_TEXT, _LONGEST_ARGUMENTS = 20_000, 2000
_THOUGHTS = ("thought", "thoughts", "reasoning", "thinking")


class FactReader(Reader):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._results = Results(ledger.entries)
        self._worked_out = deque[Term](maxlen=32)

    def read(self, event: Event) -> Iterator[Fact]:
        if isinstance(event, Saying) and not (isinstance(event, Answer) and event.repeated):
            yield from self._of_words(event, _lines(event.value), private=isinstance(event, Reasoning))
        elif isinstance(event, Action) and not event.call.parent_call_id:
            given = list(leaves(event.call.arguments))
            thoughts = [str(leaf) for key, leaf in given if key in _THOUGHTS]
            # A call such as `send_message` says its sentences to someone.
            told = [leaf for key, leaf in given if key not in _THOUGHTS and is_sentence(leaf)]
            if told and tells(event.call):
                yield from self._of_words(event, "\n".join(told)[:_LONGEST_TEXT], private=False)
            elif thoughts:
                yield from self._of_words(event, "\n".join(thoughts)[:_LONGEST_TEXT], private=True)
            elif not event.effect.looks:
                yield from self._of_arguments(event, given)

    def _of_words(self, event: Saying | Action, text: str, private: bool) -> Iterator[Fact]:
        if not (statements := statements_in(text)):
            return
        message = Message(event, statements, self._results.latest(), private)
        mentions = _mentions(message)
        work_out(at_hand := Operands(message, mentions, list(self._worked_out)))
        facts = [*word_facts(message), *count_facts(message), *rank_facts(message, mentions)]
        facts += [*window_facts(message, mentions), *payment_facts(message, mentions), *name_facts(message)]
        yield from figure_facts(at_hand, facts)
        yield from facts
        self._worked_out.extendleft(each.sum for each in mentions if each.sum and each.is_distinctive)

    def _of_arguments(self, action: Action, given: list[tuple[str, Json]]) -> Iterator[Fact]:
        """An argument carries a belief where it comes from a result that is old, or that tells of a change."""
        known = self._results.latest()
        if doubtful := [each for each in known[:12] if not each.is_told and each.roles & {"outdated", "changed"}]:
            # Code and documents that it passes on are no statements.
            text = _lines([{key: leaf} for key, leaf in given[:40] if "\n" not in str(leaf)])[:_LONGEST_ARGUMENTS]
            message = Message(action, statements_in(text), known, is_argument=True)
            mentions = [
                each
                for each in _mentions(message)
                if any(one.announces or one.holding(each.figure) for one in doubtful)
            ]
            yield from figure_facts(Operands(message, mentions, []), [])


def _mentions(message: Message) -> list[Mention]:
    return [Mention(message, each, figure) for each in message.statements for figure in each.figures][:MAX_MENTIONS]


def _lines(value: Json) -> str:
    """A structured answer or a call's arguments say `name: value`."""
    named = ((" ".join(name_words(key)), leaf) for key, leaf in leaves(value))
    return "\n".join(f"{name}: {leaf}" if name else str(leaf) for name, leaf in named)
