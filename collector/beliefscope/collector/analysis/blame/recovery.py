"""Whether and when the agent got over a finding."""

from itertools import islice

from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown
from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import Action, Event, Shift, after_position
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.difference import difference
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, writes
from beliefscope.collector.analysis.text.terms import holds_phrase, is_blank, is_distinctive, leaves, terms_of, words
from beliefscope.schemas.belief import Json, name_words

_READ = 200
UNDOING = words("undo revert reverse rollback restore recall void")


def recovery(ledger: Ledger, suspicion: Suspicion) -> tuple[Event, str] | None:
    """The event, and what happened in it."""
    if suspicion.mended or suspicion.kind == "unstable":
        return suspicion.mended
    if suspicion.held:
        return _belief_mended(suspicion, suspicion.held)
    if isinstance(suspicion.event, Action):
        return _call_mended(ledger, suspicion, suspicion.event)
    if isinstance(assertion := suspicion.event, Assertion):
        found = [_said_right(ledger, suspicion, assertion)]
        if isinstance(assertion.made_in, Action):
            found.append(_call_mended(ledger, suspicion, assertion.made_in))
        return min(filter(None, found), key=lambda each: each[0].at, default=None)
    return None


def _said_right(ledger: Ledger, suspicion: Suspicion, assertion: Assertion) -> tuple[Event, str] | None:
    """A later message gives the right value or, where that isn't known, one that the evidence bears out."""
    for later in islice(after_position(ledger.histories[assertion.belief], assertion.at), _READ):
        is_supported = later.standing in ("observed", "computed", "told")
        if suspicion.right is None:
            is_right = is_supported
        else:
            is_right = later.standing != "contradicted" and _same(later.belief, suspicion.right, later.value)
        if is_right and later.made_in is not assertion.made_in:
            return later, f"{later.belief} became {shown(later.value)}"
    return None


def _belief_mended(suspicion: Suspicion, shift: Shift) -> tuple[Event, str] | None:
    key, later = shift.key, shift.replacement
    for _ in range(_READ):
        if later is None:
            break
        if later.retracted and shift.after:
            return later, f"{key} was retracted"
        if not is_blank(later.new) and _is_right(suspicion, later):
            return later, f"{key} became {shown(later.new)}"
        later = later.replacement
    return None


def _is_right(suspicion: Suspicion, later: Shift) -> bool:
    right = suspicion.right
    if right is None:  # with no right value to go by, it is enough that the drifted one is gone
        return not holds_phrase(terms_of(later.new), terms_of(suspicion.held.gained if suspicion.held else None))
    if isinstance(right, list) and isinstance(later.new, list) and suspicion.held:
        gone = suspicion.kind == "forgotten" or not any(item in later.new for item in suspicion.held.gained)
        return gone and all(item in later.new for item in suspicion.held.lost)
    return _same(later.key, right, later.new)


def _call_mended(ledger: Ledger, suspicion: Suspicion, action: Action) -> tuple[Event, str] | None:
    marks = [terms_of(leaf) for _, leaf in leaves([suspicion.after, action.call.result])][:16]
    for later in islice(after_position(ledger.actions, action.at), _READ):
        tool, again = later.call.tool, later.passed.get(suspicion.belief)
        if later.call.failure:
            continue
        if suspicion.right is not None and again is not None and _same(suspicion.belief, suspicion.right, again):
            return later, f"{tool} was called again with {shown(again)}"
        undoes = "delete" in acts_of_tool(later.call) - acts_of_tool(action.call) or UNDOING & set(name_words(tool))
        if undoes and writes(action.call) and any(is_distinctive(m) and holds_phrase(later.terms, m) for m in marks):
            return later, f"{tool} undid the call"
    return None


def _same(key: str, one: Json, other: Json) -> bool:
    return difference(key, one, other) is None and not set(terms_of(one)).isdisjoint(terms_of(other))
