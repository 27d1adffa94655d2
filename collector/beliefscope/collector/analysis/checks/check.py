"""The one shape that every check has."""

from collections.abc import Iterable

from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.ledger import Ledger


class Check:
    """Sees each event of a conversation once, just after the ledger has, at a cost that follows the event."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def see(self, event: Event) -> Iterable[Suspicion]:
        """Return the findings that this event settles."""
        return ()

    def pending(self) -> Iterable[Suspicion]:
        """Return the findings that hold for now, and that a later event may change or withdraw. Changes nothing."""
        return ()
