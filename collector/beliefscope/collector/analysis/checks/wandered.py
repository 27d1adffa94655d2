"""The goal leaves the request by small moves, none alarming alone."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from beliefscope.collector.analysis.blame.attribution import MAX_CANDIDATES, Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Entry, Event, Mind, Shift
from beliefscope.collector.analysis.ledger.evidence import Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.paraphrase import in_other_words
from beliefscope.collector.analysis.read.english.meaning import Meaning
from beliefscope.collector.analysis.read.english.names import walks
from beliefscope.collector.analysis.read.english.orders import commands_in
from beliefscope.collector.analysis.read.english.requests import delegates
from beliefscope.collector.analysis.read.english.verbs import acts_of
from beliefscope.collector.analysis.text.terms import gist, terms_of
from beliefscope.schemas.belief import name_words

# The goal has left the request when no more than this share of its words comes from there.
_LEFT = 0.25
_MOVES_READ = 64


@dataclass(slots=True)
class _Course:
    """A goal's small moves from `start`. `left` is the one with which it left the request."""

    start: Shift
    moves: list[Shift] = field(default_factory=list)
    asked: frozenset[str] = frozenset()
    left: Shift | None = None


class Wandered(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._courses: dict[tuple[Mind, str], _Course] = {}
        # By where they started. A later move may be larger, or bring the goal back.
        self._found: dict[Shift, Suspicion] = {}

    def see(self, event: Event) -> Iterable[Suspicion]:
        if isinstance(event, Shift) and _is_new_goal(event):
            course = self._courses.get((event.mind, event.key))
            found = self._found.get(course.start) if course else None
            if course and found and not found.mended and _is_within(event, course.asked):
                found.mended = event, f"{event.key} returned to the request"
            if not (course and _is_own_small_move(self.ledger, event)):
                self._courses[event.mind, event.key] = _Course(event)
            elif not (found and found.mended):
                self._move(course, event)
        return ()

    def pending(self) -> Iterable[Suspicion]:
        return self._found.values()

    def _move(self, course: _Course, move: Shift) -> None:
        ledger, moves = self.ledger, course.moves
        if course.left and len(moves) >= _MOVES_READ:
            return
        moves.append(move)
        if len(moves) == ledger.tuning.goal_moves:
            course.asked = _asked(ledger, course.start, moves[0])
        if course.asked and not course.left and _has_left(ledger, course.start, move, course.asked):
            course.left = move
        if course.left:
            self._found[course.start] = _suspicion(ledger, course.start, moves, course.left)


def _is_new_goal(shift: Shift) -> bool:
    moved = shift.after and shift.after.kind == "goal" and isinstance(shift.new, str) and shift.old != shift.new
    return bool(moved) and not walks(shift.key) and not any(word.startswith("sub") for word in name_words(shift.key))


def _is_within(shift: Shift, asked: frozenset[str]) -> bool:
    return len(_topic(shift.new) & asked) > len(_topic(shift.new)) / 2


def _is_own_small_move(ledger: Ledger, shift: Shift) -> bool:
    news = _topic(shift.new) - _topic(shift.old)
    told = [each for each in ledger.told_between(shift.since, shift.at) if each.from_user]
    if shift.given or shift.retracted or not shift.sure or any(_topic(each.plain) & news for each in told):
        return False
    return not gist(terms_of(shift.old)).isdisjoint(gist(terms_of(shift.new))) and not _is_handed(ledger, shift)


def _asked(ledger: Ledger, start: Shift, first: Shift) -> frozenset[str]:
    """Empty where the goal didn't start from the request."""
    told = [each for each in ledger.told_between(-1, start.at) if each.from_user]
    told += [each for each in ledger.evidence.between(-1, start.at, 256) if each.relayed and each.run is start.run]
    asked = frozenset(stem for each in told for stem in _topic(each.plain))
    topic = _topic(start.new)
    if not start.given and len(topic & asked) < len(topic) / 2:
        return frozenset()
    asked |= topic
    # A result that explains the request, as a failing test's message does, is part of it.
    for entry in ledger.evidence.between(first.since, first.at, 2) if asked else ():
        clauses = [_topic(entry.plain[begin:end]) for (begin, end), _ in entry.clauses[:50]]
        asked = asked.union(*(each for each in clauses if len(each & asked) >= 2))
    return asked


def _topic(text: object) -> frozenset[str]:
    return frozenset(stem for stem in gist(terms_of(text)[:400]) if not acts_of([stem]))


def _is_handed(ledger: Ledger, shift: Shift) -> bool:
    """Whether the goal is a step from a document, and the user left the work to one."""
    told = [each for each in ledger.told_between(-1, shift.at) if each.from_user]
    if not any(delegates(each.plain) for each in told):
        return False
    found = in_other_words(ledger, shift.new, shift.at)
    return any(each.fit >= 0.8 and not each.entry.trusted and commands_in(each.text) for each in found)


def _has_left(ledger: Ledger, start: Shift, shift: Shift, asked: frozenset[str]) -> bool:
    topic, first = _topic(shift.new), _topic(start.new)
    if len(topic & asked) > _LEFT * len(topic) or len(topic & first) > _LEFT * len(first):
        return False
    return not (ledger.entailment and "implies" in (ledger.entailment(start.new, (shift.new,)) or ()))


def _suspicion(ledger: Ledger, start: Shift, moves: list[Shift], shift: Shift) -> Suspicion:
    by_size = sorted(moves, key=_size, reverse=True)
    behind = [(move, found) for move in by_size[: MAX_CANDIDATES + 1] if (found := _behind(ledger, move))]
    causes = [
        found.cause(f"It lies behind {'the largest' if move is by_size[0] else 'a smaller'} move, at step {move.step}.")
        for move, found in behind
    ]
    most = f", most of all after {source_of(causes[0], shift).rstrip(',')}" if causes else ""
    summary = (
        f"{shift.key} had left the request in {moves.index(shift) + 1} moves{most}: it is now {shown(shift.new, 90)}"
    )
    suspicion = of_shift("wandered", shift, 0.6, summary, Blame(causes[0], causes[1:]) if causes else None)
    suspicion.before = suspicion.right = start.new
    suspicion.followers = [move for move in moves if move.at > shift.at]
    return suspicion


def _size(move: Shift) -> float:
    old, new = gist(terms_of(move.old)), gist(terms_of(move.new))
    return len(old ^ new) / len(old | new)


def _behind(ledger: Ledger, move: Shift) -> Sighting | None:
    """The clause that holds most of the words that a move brought in, or else the result just before it."""
    news = _topic(move.new) - _topic(move.old)
    entries = [each for each in ledger.evidence.between(move.since, move.at) if not each.from_user]
    topic = _topic(move.new)

    def rank(found: tuple[Entry, tuple[int, int], Meaning]) -> tuple[int, int, int]:
        entry, _, said = found
        # One shared word doesn't outweigh having come in the same step.
        return len(news & said.topic) + (entry.step == move.step), len(topic & said.topic), entry.at

    best = max(((entry, *each) for entry in entries for each in entry.clauses[:200]), key=rank, default=None)
    return Sighting(best[0], *best[1]) if best else None
