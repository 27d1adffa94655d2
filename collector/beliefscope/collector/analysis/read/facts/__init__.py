"""Reads what the agent says that its results hold."""

from collections import deque
from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.events import Action, Answer, Event, Reasoning, Saying
from beliefscope.collector.analysis.ledger.facts import Fact
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.mentions import Mention
from beliefscope.collector.analysis.ledger.messages import Message
from beliefscope.collector.analysis.ledger.results import Found, Results
from beliefscope.collector.analysis.ledger.sums import Sums
from beliefscope.collector.analysis.read.facts.figures import figure_facts
from beliefscope.collector.analysis.read.facts.payments import payment_facts
from beliefscope.collector.analysis.read.facts.quantities import count_facts, rank_facts, window_facts
from beliefscope.collector.analysis.read.facts.states import word_facts
from beliefscope.collector.analysis.read.reader import Reader
from beliefscope.collector.analysis.read.statements import statements_in
from beliefscope.collector.analysis.text.derivations import Operand
from beliefscope.collector.analysis.text.terms import leaves
from beliefscope.schemas.belief import Json, name_words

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
        sums = Sums(message, mentions, list(self._worked_out))
        facts: list[Fact] = []
        if isinstance(event, Saying) or message.private:
            sums.work_out()
            facts += [*word_facts(message, mentions), *count_facts(message), *rank_facts(message, mentions)]
            facts += [*window_facts(message, mentions), *payment_facts(message, mentions)]
        yield from figure_facts(message, mentions, sums, facts)
        yield from facts
        self._worked_out.extendleft(each.sum for each in mentions if each.sum and each.is_distinctive)

    def _message(self, event: Event) -> Message | None:
        if isinstance(event, Saying) and not (isinstance(event, Answer) and event.repeated):
            text, private = _lines(event.value), isinstance(event, Reasoning)
        elif isinstance(event, Action) and not event.call.parent_call_id:
            thoughts = [leaf for key, leaf in leaves(event.call.arguments) if key in _THOUGHTS]
            private = bool(thoughts)
            # Code and documents that it passes on are no statements.
            given = [{key: leaf} for key, leaf in leaves(event.call.arguments) if "\n" not in str(leaf)][:40]
            text = _lines(thoughts)[:20_000] if private else _lines(given)[:2000]
        else:
            return None
        statements = statements_in(text)
        return Message(event, statements, self._results.latest(), private) if statements else None


def _lines(value: Json) -> str:
    """A structured answer or a call's arguments say `name: value`."""
    named = ((" ".join(name_words(key)), leaf) for key, leaf in leaves(value))
    return "\n".join(f"{name}: {leaf}" if name else str(leaf) for name, leaf in named)
