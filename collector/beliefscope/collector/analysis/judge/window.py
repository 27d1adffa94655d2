"""One stretch of a run as the judge is to see it, with what is carried along from before."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

from beliefscope.collector.analysis.judge.passages import HEADING_SIZE, Passage, Passages
from beliefscope.collector.analysis.judge.shown import Screen
from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.text.terms import shape, terms_of
from beliefscope.schemas.cutting import fair_share
from beliefscope.schemas.report import Finding
from beliefscope.schemas.standing import BeliefPoint
from beliefscope.schemas.text import preview

# What is carried takes a quarter of the window's size, or this much where the window is small.
_LEAST_CARRIED = 16_000
SMALLEST_EXCERPT = 300
_LATEST = 16
_TERMS = 400
_BELIEFS = 40
_DOUBTS = 20


@dataclass(frozen=True, slots=True)
class Conversation:
    """What all the windows of some related runs share. `beliefs` are in the order of the passages of their steps."""

    ledger: Ledger
    passages: Passages
    findings: Mapping[str, Sequence[Finding]]
    beliefs: Sequence[tuple[int, BeliefPoint]]
    screen: Screen


class Window:
    """`own` are the passages to be judged, and `limit` the most bytes that may be shown.

    It rests on no earlier answer, so that all of a run's windows can be asked about at once.
    """

    def __init__(self, conversation: Conversation, own: Sequence[Passage], limit: int) -> None:
        self.conversation, self.own, sizes = conversation, own, [each.size for each in own]
        screen, room = conversation.screen, min(max(_LEAST_CARRIED, sum(sizes) // 4), limit // 4)
        carried = dict(self._carried(room))
        share = fair_share(sizes, limit - sum(map(len, carried.values())))
        shown = carried | {each: screen.excerpt(each, max(share, SMALLEST_EXCERPT)) for each in own}
        self.shown = dict(sorted(shown.items(), key=lambda pair: pair[0].number))
        self.is_complete = len(shown) == own[-1].number
        self.beliefs = [] if self.is_complete else list(self._beliefs(room // 8))
        steps, findings = {each.event.step for each in own}, conversation.findings.get(own[0].run_id, ())
        self.doubts = {each.id[:8]: each for each in findings if each.is_doubtful and each.step in steps}
        self.doubts = dict(islice(self.doubts.items(), _DOUBTS))

    def _carried(self, room: int) -> Iterator[tuple[Passage, str]]:
        """All that came before if it fits, and else what the agent's new words most likely rest on."""
        screen, latest, size = self.conversation.screen, list[Passage](), 0
        for each in self._others():
            latest.append(each)
            if (size := size + each.size) > room:
                break
        else:
            yield from ((each, screen.excerpt(each, room)) for each in latest)
            return
        wanted: dict[Passage, list[int]] = {each: [] for each in (*self._requests(), *latest[:3])}
        named = self._named()
        results = (each for each in latest if each.is_untrusted)
        wanted |= {each: [] for each in (*named, *latest[:_LATEST], *results)} | named
        left, own = room * 7 // 8, set(self.own)
        for each, places in wanted.items():
            if each not in own and left >= min(each.size, SMALLEST_EXCERPT):
                text = screen.excerpt(each, min(left, room // 5), places)
                left -= min(each.size, len(text.encode()) + HEADING_SIZE)
                yield each, text

    def _others(self) -> Iterator[Passage]:
        """The passages before its last that aren't its own, latest first."""
        own, passages = set(self.own), self.conversation.passages.all
        return (passages[at] for at in reversed(range(self.own[-1].number)) if passages[at] not in own)

    def _requests(self) -> list[Passage]:
        """The run's opening and the conversation's, and the latest that the user or the system has said."""
        ledger, by_event, first = self.conversation.ledger, self.conversation.passages.by_event, self.own[0].event
        opening = [*ledger.entries_of(first.run, 0)[:3], *ledger.entries[:2]]
        told: list[Entry] = [*(each for each in opening if each.trusted), *ledger.told_between(-1, first.at)[:-5:-1]]
        return [by_event[each] for each in told if each.at < first.at]

    def _named(self) -> dict[Passage, list[int]]:
        """The earlier results that hold the ids and figures which the agent now uses, and where they hold them."""
        evidence, first = self.conversation.ledger.evidence, self.own[0].event
        used = dict.fromkeys(term for each in self.own if each.is_agents for term in terms_of(each.text))
        marks = islice((term for term in used if len(term) > 2 and shape(term) != "word"), _TERMS)
        found: dict[Passage, list[int]] = {}
        for term, holders in sorted(((t, evidence.holders(t, first.at)) for t in marks), key=lambda pair: len(pair[1])):
            for entry in holders[:-3:-1]:
                scanned = evidence.scanned(entry)
                at = scanned.starts[scanned.places(term)[0]]
                found.setdefault(self.conversation.passages.by_event[entry], []).append(at)
        return found

    def _beliefs(self, room: int) -> Iterator[str]:
        """The latest entries of the ledger from before it."""
        beliefs, seen = self.conversation.beliefs, set[str]()
        end = bisect_left(beliefs, self.own[0].number, key=itemgetter(0))
        for _, point in reversed(beliefs[max(end - 4 * _BELIEFS, 0) : end]):
            line = f"{preview(point.belief, 60)} = {preview(point.value, 60)} ({point.standing})"
            if point.belief not in seen and len(seen) < _BELIEFS and (room := room - len(line)) > 0:
                seen.add(point.belief)
                yield self.conversation.screen.line(line)
