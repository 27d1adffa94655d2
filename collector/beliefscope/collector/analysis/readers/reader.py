"""The one shape that every reader of assertions has."""

from collections.abc import Iterable

from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.ledger import Ledger


class Reader:
    """Turns words and arguments into typed assertions, so that no check has to know a language."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def read(self, event: Event) -> Iterable[Assertion]:
        raise NotImplementedError
