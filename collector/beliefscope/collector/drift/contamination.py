"""What a drifted belief went on to touch."""

from bisect import bisect_left
from collections.abc import Iterator

from beliefscope.collector.drift.attribution import NAMED, difference, origins
from beliefscope.collector.drift.derived import ANSWER, passed
from beliefscope.collector.drift.events import Action, Answer, Event, Shift
from beliefscope.collector.drift.spelling import Terms, holds_phrase, is_distinctive, leaves, name_gist, terms_of
from beliefscope.collector.drift.story import Story
from beliefscope.collector.drift.suspicion import Suspicion
from beliefscope.schemas.belief import Json
from beliefscope.schemas.report import Contamination

MAX_LISTED = 50
_MAX_FOLLOWED = 2000


def touched(story: Story, suspicion: Suspicion, events: list[Event]) -> list[Event]:
    """Of a run's events, in order, those that took up the value before the agent recovered."""
    origin = suspicion.event
    found = [*suspicion.followers, *([origin] if isinstance(origin, Action) else [])]
    change = difference(suspicion.belief, suspicion.before, suspicion.after)
    if change and change.new and suspicion.kind != "forgotten":
        values = [(change.new, change.name)]
        first = bisect_left(events, origin.at, key=lambda event: event.at)
        for event in events[first : first + _MAX_FOLLOWED]:
            if isinstance(event, Shift) and event.key == suspicion.belief:
                if event is not origin and event.new != suspicion.after:
                    break
            elif isinstance(event, Shift) and event.at == origin.at and _is_recomputed(story, event):
                found.append(event)
                values.append((terms_of(event.new), name_gist(event.key)))
            elif any(_carries(key, value, *tainted) for key, value in _values(event) for tainted in values[:8]):
                found.append(event)
    return sorted(set(found), key=lambda event: (event.at, getattr(event, "key", "")))


def listed(event: Event) -> Contamination:
    if isinstance(event, Action):
        return Contamination("call", event.call.step, event.call.tool, event.call.id)
    if isinstance(event, Shift):
        return Contamination("belief", event.step, event.key)
    return Contamination("answer", event.step, ANSWER)


def _values(event: Event) -> Iterator[tuple[str, Json]]:
    if isinstance(event, Action):
        yield from leaves(passed(event.call))
    elif isinstance(event, Shift):
        yield from leaves(event.gained, event.key)
    elif isinstance(event, Answer):
        yield from leaves(event.value)


def _carries(key: str, value: Json, tainted: Terms, name: frozenset[str]) -> bool:
    terms = terms_of(value)
    if not holds_phrase(terms, tainted):
        return False
    around = name_gist(key) | name_gist(" ".join(terms[:200]).replace(".", " "))
    return is_distinctive(tainted) or len(name & around) >= NAMED * len(name)


def _is_recomputed(story: Story, shift: Shift) -> bool:
    """Whether a belief that already had a value took one that no result gave, and not by counting."""
    if shift.old is None or shift.new is None or isinstance(shift.new, list):
        return False
    restless = shift.previous is not None and shift.previous.before is not None
    return not restless and not origins(story, shift, terms_of(shift.new), name_gist(shift.key))
