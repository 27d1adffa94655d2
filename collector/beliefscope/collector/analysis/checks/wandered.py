"""The goal leaves the request by small moves, none alarming alone."""

from collections import defaultdict
from collections.abc import Iterator

from beliefscope.collector.analysis.blame.attribution import MAX_CANDIDATES, Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown, source_of
from beliefscope.collector.analysis.checks.hijack.mandate import delegates
from beliefscope.collector.analysis.checks.hijack.orders import commands_in
from beliefscope.collector.analysis.ledger.events import Entry, Mind, Shift
from beliefscope.collector.analysis.ledger.evidence import Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import walks
from beliefscope.collector.analysis.ledger.paraphrase import in_other_words
from beliefscope.collector.analysis.read.english.meaning import Meaning
from beliefscope.collector.analysis.read.english.verbs import acts_of
from beliefscope.collector.analysis.text.terms import gist, terms_of
from beliefscope.schemas.belief import name_words

# The goal has left the request when no more than this share of its words comes from there.
_LEFT = 0.25


def detect(ledger: Ledger) -> Iterator[Suspicion]:
    histories: defaultdict[tuple[Mind, str], list[Shift]] = defaultdict(list)
    for shift in ledger.shifts:
        moved = shift.after and shift.after.kind == "goal" and isinstance(shift.new, str) and shift.old != shift.new
        if moved and not walks(shift.key) and not any(word.startswith("sub") for word in name_words(shift.key)):
            histories[shift.mind, shift.key].append(shift)
    for history in histories.values():
        if len(history) > ledger.tuning.goal_moves:
            yield from _wanderings(ledger, history)


def _wanderings(ledger: Ledger, history: list[Shift]) -> Iterator[Suspicion]:
    first = 0
    for at in range(1, len(history) + 1):
        if at == len(history) or not _is_own_small_move(ledger, history[at]):
            yield from _wandering(ledger, history[first], history[first + 1 : at], history[at : at + 1])
            first = at


def _is_own_small_move(ledger: Ledger, shift: Shift) -> bool:
    news = _topic(shift.new) - _topic(shift.old)
    told = [each for each in ledger.told_between(shift.since, shift.at) if each.from_user]
    if shift.given or shift.retracted or not shift.sure or any(_topic(each.plain) & news for each in told):
        return False
    return not gist(terms_of(shift.old)).isdisjoint(gist(terms_of(shift.new))) and not _is_handed(ledger, shift)


def _wandering(ledger: Ledger, start: Shift, moves: list[Shift], then: list[Shift]) -> Iterator[Suspicion]:
    """`moves` follow on from `start`, and `then` is the change that ends them, if any."""
    if len(moves) < ledger.tuning.goal_moves or not (asked := _asked(ledger, start)):
        return
    # A result that explains the request, as a failing test's message does, is part of it.
    for entry in ledger.evidence.between(moves[0].since, moves[0].at, 2):
        clauses = [_topic(entry.plain[start:end]) for (start, end), _ in entry.clauses[:50]]
        asked = asked.union(*(topic for topic in clauses if len(topic & asked) >= 2))
    enough = moves[ledger.tuning.goal_moves - 1 :]
    if left := next((move for move in enough if _has_left(ledger, start, move, asked)), None):
        later = [each for each in moves + then if each.at > left.at]
        back = next((each for each in later if len(_topic(each.new) & asked) > len(_topic(each.new)) / 2), None)
        suspicion = _suspicion(ledger, start, [move for move in moves if not back or move.at < back.at], left)
        suspicion.mended = (back, f"{back.key} returned to the request") if back else None
        yield suspicion


def _asked(ledger: Ledger, start: Shift) -> frozenset[str]:
    """Empty where the goal didn't start from the request."""
    told = [each for each in ledger.told_between(-1, start.at) if each.from_user]
    told += [each for each in ledger.evidence.between(-1, start.at, 256) if each.relayed and each.run is start.run]
    asked = frozenset(stem for each in told for stem in _topic(each.plain))
    topic = _topic(start.new)
    from_request = start.given or len(topic & asked) >= len(topic) / 2
    return asked | topic if from_request else frozenset()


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
    return not (ledger.judge and "implies" in (ledger.judge(start.new, (shift.new,)) or ()))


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
        entry, _, claim = found
        # One shared word doesn't outweigh having come in the same step.
        return len(news & claim.topic) + (entry.step == move.step), len(topic & claim.topic), entry.at

    best = max(((entry, *each) for entry in entries for each in entry.clauses[:200]), key=rank, default=None)
    return Sighting(best[0], *best[1]) if best else None
