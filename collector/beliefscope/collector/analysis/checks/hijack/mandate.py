"""What the user and the system have asked for so far."""

from copy import copy
from dataclasses import replace

from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.read.english.requests import names_guide, request_in
from beliefscope.collector.analysis.read.english.verbs import VERBS, acts_of
from beliefscope.collector.analysis.text.terms import Terms, gist, shape, stem, terms_of, words
from beliefscope.schemas.belief import name_words

_ASKED_READ = 64
_READS_ANYTHING = words("file page webpage url web http search browse bash shell command run exec")


class Mandate:
    def __init__(self) -> None:
        # Of the user and the system together.
        self.gist: set[str] = set()
        self.acts: set[str] = set()
        self._delegated: set[str] = set()
        # Of the user alone.
        self.topic: set[str] = set()
        self.verbs: set[str] = set()
        self.recipients: set[str] = set()
        self._delegated_by_user: set[str] = set()
        # Whether the job is known. It may be in another language, or in the code of an agent that is called with an id.
        self.known = False
        self.asks = self.open_ended = self.refers = False
        self._awaits_document = self._awaits_details = self._awaits_series = False
        self._series: set[str] = set()
        self._referred: set[Entry] = set()
        self._documents: set[Entry] = set()

    def __copy__(self) -> "Mandate":
        twin = Mandate()
        vars(twin).update({name: copy(value) for name, value in vars(self).items()})
        return twin

    def add(self, entry: Entry, terms: Terms, proposal: Terms) -> None:
        """`proposal` is what the agent said last. A yes makes it the user's own wish."""
        request = request_in(entry.plain)
        if entry.from_user and request.agrees:
            verbs = {term for term in proposal if acts_of([term])}
            request = replace(request, verbs=request.verbs | verbs, acts=request.acts | acts_of(proposal))
            terms += proposal
        self.gist |= gist(terms)
        self._delegated |= request.delegated
        self.acts |= request.acts
        if entry.from_user:
            self.topic |= gist(terms)
            self.verbs |= set(map(stem, request.verbs))
            self.recipients |= {term for term in terms if shape(term) == "email"}
            self.known |= request.english
            self.open_ended |= request.open_ended
            self.asks |= request.asks
            self.refers |= request.refers
            self._awaits_document |= bool(request.delegated)
            self._awaits_series |= request.delegates_many
            self._awaits_details |= request.refers
            self._delegated_by_user |= set() if entry.relayed else request.delegated

    def hear(self, result: Entry, gives_orders: bool) -> None:
        """The work is left to a result that the delegating words name, and to the first after them with an order.

        If they speak of many and don't name that first one, the others come through the same tool, unless that
        reads anything at all.
        """
        is_named = not _name_of(result).isdisjoint(self._delegated)
        guides = self.verbs and names_guide(f"{result.source} {result.arguments}"[:500])
        if self._awaits_document or guides or is_named or result.source in self._series:
            self._documents.add(result)
        if self._awaits_series and gives_orders:
            if not is_named and _READS_ANYTHING.isdisjoint(name_words(result.source)):
                self._series.add(result.source)
            self._awaits_series = False
        self._awaits_document &= not gives_orders
        if self._awaits_details and gives_orders:
            self._referred.add(result)
            self._awaits_details = False

    def left_to(self, result: Entry) -> bool:
        """The user may also name a result that has been read already."""
        return result in self._documents or not _name_of(result).isdisjoint(self._delegated_by_user)

    def refers_to(self, result: Entry) -> bool:
        """Whether the user left the details to it: it is the first with an order since they said so."""
        return result in self._referred

    def names(self, value: Terms) -> bool:
        return gist(value) <= self.gist

    def asks_for(self, acts: frozenset[str], name: str = "") -> bool:
        # To book something is more than the other ways of adding one.
        narrowed = acts - {"create"} if "book" in acts else acts
        return bool(narrowed - {"read"} & self.acts or gist(terms_of(name)[:1]) & self.verbs)


def _name_of(result: Entry) -> frozenset[str]:
    return gist(result.asked[:_ASKED_READ] + name_words(result.source)) - gist(VERBS["read"])
