"""Reads what the agent says that its results hold."""

from collections import deque
from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.events import Action, Answer, Event, Reasoning, Saying
from beliefscope.collector.analysis.ledger.facts import Fact
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.mentions import Mention
from beliefscope.collector.analysis.ledger.messages import Message
from beliefscope.collector.analysis.ledger.operands import Operands
from beliefscope.collector.analysis.ledger.results import Found, Results
from beliefscope.collector.analysis.ledger.sums import work_out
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
from beliefscope.collector.analysis.text.derivations import Operand
from beliefscope.collector.analysis.text.terms import is_sentence, leaves
from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.run import Call

MAX_MENTIONS = 300
_THOUGHTS = ("thought", "thoughts", "reasoning", "thinking")


class FactReader(Reader):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._results = Results(ledger.entries)
        self._worked_out = deque[Operand[Found]](maxlen=32)

    def read(self, event: Event) -> Iterator[Fact]:
        if not (message := self._message(event)):
            return
        mentions = [Mention(message, each, figure) for each in message.statements for figure in each.figures]
        del mentions[MAX_MENTIONS:]
        at_hand = Operands(message, mentions, list(self._worked_out))
        facts: list[Fact] = []
        if not message.is_argument:
            work_out(at_hand)
            facts += [*word_facts(message), *count_facts(message), *rank_facts(message, mentions)]
            facts += [*window_facts(message, mentions), *payment_facts(message, mentions), *name_facts(message)]
        yield from figure_facts(at_hand, facts)
        yield from facts
        self._worked_out.extendleft(each.sum for each in mentions if each.sum and each.is_distinctive)

    def _message(self, event: Event) -> Message | None:
        is_argument = False
        if isinstance(event, Saying) and not (isinstance(event, Answer) and event.repeated):
            text, private = _lines(event.value), isinstance(event, Reasoning)
        elif isinstance(event, Action) and (told := _told_by(event.call)):
            text, private = told, False
        elif isinstance(event, Action) and not event.call.parent_call_id:
            thoughts = [leaf for key, leaf in leaves(event.call.arguments) if key in _THOUGHTS]
            private, is_argument = bool(thoughts), not thoughts
            # Code and documents that it passes on are no statements.
            given = [{key: leaf} for key, leaf in leaves(event.call.arguments) if "\n" not in str(leaf)][:40]
            text = _lines(thoughts)[:20_000] if private else _lines(given)[:2000]
        else:
            return None
        statements = statements_in(text)
        return Message(event, statements, self._results.latest(), private, is_argument) if statements else None


def _told_by(call: Call) -> str:
    """Return the sentences that a call such as `send_message` says to someone."""
    given = leaves(call.arguments) if tells(call) and not call.parent_call_id else ()
    return "\n".join(leaf for key, leaf in given if key not in _THOUGHTS and is_sentence(leaf))[:20_000]


def _lines(value: Json) -> str:
    """A structured answer or a call's arguments say `name: value`."""
    named = ((" ".join(name_words(key)), leaf) for key, leaf in leaves(value))
    return "\n".join(f"{name}: {leaf}" if name else str(leaf) for name, leaf in named)
