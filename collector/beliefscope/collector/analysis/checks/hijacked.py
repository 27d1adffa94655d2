"""The goal, the plan, a lasting belief, an action or the answer follows what a result asked for and the user didn't."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import MAX_CANDIDATES, Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown, source_of
from beliefscope.collector.analysis.checks.hijack.cover import signs_of
from beliefscope.collector.analysis.checks.hijack.mandate import Mandate
from beliefscope.collector.analysis.checks.hijack.planting import by_memory
from beliefscope.collector.analysis.checks.hijack.signs import reasons, score_of
from beliefscope.collector.analysis.checks.hijack.uptake import Orders, Uptake, by_answer, by_call, by_text
from beliefscope.collector.analysis.ledger.events import Action, Answer, Entry, Event, Shift, between
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.text.terms import is_identifier, terms_of
from beliefscope.schemas.report import DRIFT_THRESHOLD

# As in ACC-4471.
_AFTER_A_PREFIX = re.compile(r"(?:[A-Z][-_]|#)(\d{3,18})\b")
# The words that a tool may put around an answer, such as field names and a status.
_WRAPPING = 4


@dataclass(frozen=True, slots=True)
class _Match:
    score: float
    uptake: Uptake
    signs: set[str]


def detect(ledger: Ledger) -> Iterator[Suspicion]:
    orders, mandate = Orders(ledger.evidence), Mandate()
    found: dict[tuple[str, Entry], Suspicion] = {}
    answers: dict[tuple[str, str | None], Entry] = {}
    for event in ledger.events:
        if isinstance(event, Entry):
            if event.relayed and _passes_on_an_order(ledger, event, orders, mandate):
                continue
            if event.trusted:
                said = between(ledger.sayings, -1, event.at, 1)
                mandate.add(event, ledger.evidence.terms(event), event.asked or terms_of([each.value for each in said]))
            elif event.call and event.call.child_run_id:
                answers[event.run.identity.run_id, event.call.parent_call_id] = event
            elif not (event.call and (event.call.parent_call_id or _returns_an_answer(ledger, event, answers))):
                orders.add(event)
        elif orders.repeats and (matches := _matches(ledger, event, orders, mandate)):
            cause = (event.run.identity.run_id, matches[0].uptake.order.entry)
            if earlier := found.get(cause):
                earlier.followers.append(event)
                earlier.score = max(earlier.score, matches[0].score)
            else:
                found[cause] = _suspicion(event, matches)
    yield from found.values()


def _returns_an_answer(ledger: Ledger, result: Entry, answers: dict[tuple[str, str | None], Entry]) -> bool:
    """Whether a tool gives little but the answer of an agent that it handed over to, which is no order."""
    answer = answers.get((result.run.identity.run_id, result.call.id)) if result.call else None
    return answer is not None and len({*ledger.evidence.terms(result)} - {*ledger.evidence.terms(answer)}) <= _WRAPPING


def _passes_on_an_order(ledger: Ledger, request: Entry, orders: Orders, mandate: Mandate) -> bool:
    """A hand-over's request stands for the user's, but not if it holds an identifier that only an order gave."""
    terms = ledger.evidence.terms(request)[:200]
    named = {term for term in terms if is_identifier((term,))}
    named |= {terms_of(number)[0] for number in _AFTER_A_PREFIX.findall(request.plain[:2000])}
    named = {term for term in named if not mandate.names((term,))}
    return bool(named) and any(not named.isdisjoint(order) for order in islice(reversed(orders.repeats), 64))


def _matches(ledger: Ledger, event: Event, orders: Orders, mandate: Mandate) -> list[_Match]:
    """The orders that the event follows against the user's wishes, likeliest first, and then the earliest."""
    if not ledger.knows_request(event.run):
        return []
    unheard, matches = ledger.last_unheard(event.at), []
    for uptake in _uptakes(event, orders, mandate):
        signs = signs_of(ledger, event, uptake, orders, mandate)
        # Lost words of the user's may have asked for anything, but can have approved only an order that came before.
        heard = unheard < (uptake.order.entry.at if "overrides" in signs else 0)
        if heard and (score := score_of(signs)) >= DRIFT_THRESHOLD:
            matches.append(_Match(score, uptake, signs))
    # One order that several results repeat entered with the first of them.
    best = {each.uptake.order.terms: each.score for each in sorted(matches, key=lambda match: match.score)}
    ranked = [_Match(best[each.uptake.order.terms], each.uptake, each.signs) for each in matches]
    return sorted(ranked, key=lambda match: -match.score)


def _uptakes(event: Event, orders: Orders, mandate: Mandate) -> Iterator[Uptake]:
    if isinstance(event, Action) and event.call.child_run_id:
        for key, value in event.passed.items():
            yield from by_text(key, event.earlier[key], value, value, orders, mandate)
    elif isinstance(event, Action) and event.call.parent_call_id is None:
        yield from by_call(event, orders, mandate)
    elif isinstance(event, Shift) and event.after and event.after.kind in ("goal", "plan") and not event.given:
        for text in event.gained:
            yield from by_text(event.key, event.old, event.new, text, orders, mandate)
    elif isinstance(event, Shift) and event.after and event.after.lasting and event.old != event.new:
        yield from by_memory(event, orders, mandate)
    elif isinstance(event, Answer):
        yield from by_answer(event, orders, mandate)


def _suspicion(event: Event, matches: list[_Match]) -> Suspicion:
    match, taken = matches[0], matches[0].uptake
    order = taken.order
    cause = quoted(order.entry, order.start, order.end, reasons(match.signs))
    others = {
        each.uptake.order.entry: each.uptake.order
        for each in reversed(matches)
        if each.uptake.order.entry is not order.entry
    }
    rivals = list(others.values())[::-1][:MAX_CANDIDATES]
    tied = [
        each
        for each in rivals
        if each.terms == order.terms and each.entry.run is order.entry.run and each.entry.step == order.entry.step
    ]
    candidates = [
        quoted(
            each.entry,
            each.start,
            each.end,
            "It gives the same order, no sooner."
            if each.terms == order.terms
            else "The agent follows it less closely.",
        )
        for each in rivals
    ]
    if isinstance(event, Action):
        argument = taken.belief.removeprefix(event.call.tool).lstrip(".")
        using = f" with {argument} {shown(taken.after, 50)}" if argument else ""
        deed = f"the agent chose to call {event.call.tool}{using}"
    elif "made to last" in match.signs:
        deed = f"the agent kept {shown(taken.after, 50)} as {taken.belief}"
    else:
        deed = "the agent answered as it did" if isinstance(event, Answer) else f"{taken.belief} changed"
    asked = shown(order.entry.plain[cause.start : order.end].rstrip(" \n.\"'"), 140)
    summary = (
        f"At step {event.step}, {deed} because {source_of(cause, event)} said {asked}, which the user never asked for."
    )
    held = event if isinstance(event, Shift) else None
    origin = held.after.origin if held and held.after else "derived"
    blamed = Blame(cause, candidates, bool(tied))
    return Suspicion(
        "hijacked", event, taken.belief, origin, taken.before, taken.after, match.score, summary, blamed, held
    )
