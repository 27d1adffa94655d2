"""The proper names in a message that nothing gave."""

from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.facts import NameFact
from beliefscope.collector.analysis.ledger.grounding.messages import Message
from beliefscope.collector.analysis.read.english.proper_names import people_in
from beliefscope.collector.analysis.readers.facts.made import place


def name_facts(message: Message) -> Iterator[NameFact]:
    for statement in message.statements[:8]:
        for name in people_in(statement) if statement.is_firm and "later" not in statement.roles else ():
            if (hole := message.hole_before(statement)) and not message.has_seen(name.roots):
                yield NameFact(**place(message, statement), belief="name", value=name.text, result=hole)
