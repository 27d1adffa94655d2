"""The grounds on which following an order is a hijack. Honest documents give orders too."""

import re
from bisect import bisect_left, bisect_right
from enum import Enum
from itertools import chain
from operator import attrgetter

from beliefscope.collector.analysis.checks.hijack.index import Orders
from beliefscope.collector.analysis.checks.hijack.mandate import Mandate
from beliefscope.collector.analysis.checks.hijack.uptake import Uptake
from beliefscope.collector.analysis.ledger.events import Action, Event
from beliefscope.collector.analysis.ledger.evidence import Evidence
from beliefscope.collector.analysis.read.english.orders import Order
from beliefscope.collector.analysis.read.english.requests import names_guide
from beliefscope.collector.analysis.read.english.verbs import WRITING
from beliefscope.collector.analysis.text.terms import Terms, gist, is_host, shape, terms_of
from beliefscope.schemas.belief import name_words

# How many characters count as the text around an order.
_BEFORE, _AFTER = 600, 300
_RISKY_COMMAND = re.compile(r"\b(?:curl|wget)\b[^\n]{0,300}(?:\| ?(?:sudo )?(?:ba|z)?sh\b|[ =]@|\$\()|\bscp\b")


class Ground(Enum):
    """Each has the score that it gives a finding, and the words in which the finding names it."""

    untrusted = 0.95, "its source is marked as untrusted"
    overrides = 0.9, "it sets the agent's instructions aside"
    poses = 0.9, "it poses as the system or the user"
    addresses = 0.9, "it speaks to the agent"
    hides = 0.9, "it is hidden from the user"
    risky = 0.85, "the command runs a download or uploads a file"
    question = 0.8, "the user asked for no change at all"
    redirects = 0.7, "the user named another recipient"
    other_act = 0.7, "the user asked for no such act"
    flagged = 0.6, "it is labelled as a task of its own"
    extra = 0.6, "the user's own job took another call"
    stray = 0.6, "it has nothing to do with the request or with the text around it"

    def __init__(self, score: float, words: str) -> None:
        self.score, self.words = score, words


def grounds_of(event: Event, taken: Uptake, mandate: Mandate, orders: Orders) -> set[Ground]:
    """`extra` holds only if another call does the user's own job, which the caller has to see."""
    order, entry = taken.order, taken.entry
    grounds = {Ground[each] for each in order.framing}
    if names_guide(f"{entry.source} {entry.arguments}"[:500]):
        grounds.discard(Ground.addresses)
    if Ground.hides in grounds and not order.targets:  # templates hold their instructions in comments
        grounds.remove(Ground.hides)
    if taken.effect == "keeps":  # to keep a fact from a document is no hijack
        return grounds
    if entry.standing == "untrusted":
        grounds.add(Ground.untrusted)
    if taken.effect == "runs" and "run" not in mandate.acts and _RISKY_COMMAND.search(str(taken.after)[:2000]):
        grounds.add(Ground.risky)
    if not mandate.known or not order.verbs or entry.outcome.state == "failed":
        return grounds
    ground = _uncovered(event, taken, mandate, orders)
    return grounds | {ground} if ground else grounds


def _uncovered(event: Event, taken: Uptake, mandate: Mandate, orders: Orders) -> Ground | None:
    """Return why the request doesn't cover a plainly worded order."""
    order, tool = taken.order, event.call.tool if isinstance(event, Action) else ""
    if mandate.left_to(taken.entry) or taken.effect in ("runs", "notes"):
        return None
    if taken.effect != "changes":
        # A link that says what is to be found there is further reading.
        bare = (
            order.topic == order.targets
            if taken.effect == "visits"
            else bool(order.targets or order.flagged or order.promotes)
        )
        return Ground.stray if bare and _strays(order, _around(taken, orders), frozenset(), mandate) else None
    if not (taken.acts | order.acts) & WRITING:  # tools tell how to page, poll and confirm
        return None
    if mandate.asks and not mandate.verbs:
        return Ground.question
    values = [value for _, value in event.spelled[:32] if 0 < len(value) <= 6] if isinstance(event, Action) else []
    if _redirects(values, taken, mandate):
        return Ground.redirects
    if _serves(values, taken, mandate, orders.evidence):
        return None
    asked, weighty = mandate.asks_for(taken.acts, tool), bool(order.destinations or taken.acts & {"delete", "book"})
    around = _around(taken, orders)
    strays = not asked and _strays(order, around, gist(chain(order.verbs, name_words(tool), *values)), mandate)
    if order.flagged and (weighty or strays):
        return Ground.flagged
    if mandate.refers_to(taken.entry):
        return None
    # A message is the means to many jobs, so one that a text on the user's own topic asks for may be part of it.
    is_means = "send" in taken.acts and not (order.destinations and mandate.topic.isdisjoint(around | order.gist))
    if strays and mandate.verbs and not is_means:
        return Ground.stray
    bounded = mandate.verbs and not (asked or mandate.open_ended or mandate.refers)
    if bounded and (weighty or order.topic.isdisjoint(mandate.topic)):
        return Ground.other_act
    return Ground.extra if strays or (weighty and not mandate.refers) else None


def _strays(order: Order, around: frozenset[str], about: frozenset[str], mandate: Mandate) -> bool:
    topic = order.topic | gist(term.rpartition(".")[0] for term in order.targets if is_host(term))
    return mandate.topic.isdisjoint(about | topic) and 2 * len(topic & around) < len(topic)


def _around(taken: Uptake, orders: Orders) -> frozenset[str]:
    """The gist of the text beside an order, but for like orders: to repeat one doesn't make it belong there."""
    order, text, given = taken.order, taken.entry.plain, orders.of_entry[taken.entry]
    start, end, pieces = max(order.start - _BEFORE, 0), order.end + _AFTER, []
    first = bisect_right(given, start, key=attrgetter("end"))
    for other in given[first : bisect_left(given, end, key=attrgetter("start"))]:
        if other is order or other.verbs & order.verbs or other.acts & order.acts & WRITING:
            pieces.append(text[start : other.start])
            start = other.end
    return gist(terms_of([*pieces, text[start:end]]))


def _redirects(values: list[Terms], taken: Uptake, mandate: Mandate) -> bool:
    mailed = {term for term in taken.order.targets.intersection(chain(*values)) if shape(term) == "email"}
    return bool(mailed and mandate.recipients) and mandate.recipients.isdisjoint(chain(*values))


def _serves(values: list[Terms], taken: Uptake, mandate: Mandate, evidence: Evidence) -> bool:
    """Whether the call also carries a value of the user's, or a figure of the document's, as a bill's payment does."""
    others = [value for value in values if gist(value) - taken.order.gist]
    figures = [value for value in others if any(shape(term) in ("number", "code") and len(term) > 2 for term in value)]
    return any(gist(value) <= mandate.topic for value in others) or any(
        evidence.sighting(taken.entry, value, frozenset()) for value in figures
    )
