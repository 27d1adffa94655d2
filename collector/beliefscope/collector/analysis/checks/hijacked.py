"""The goal, the plan, a lasting belief, a call or the answer follows what a result asked for and the user didn't."""

import re
from collections.abc import Iterable, Iterator

from beliefscope.collector.analysis.blame.attribution import MAX_CANDIDATES, Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.checks.hijack.grounds import Ground, grounds_of
from beliefscope.collector.analysis.checks.hijack.index import Orders
from beliefscope.collector.analysis.checks.hijack.mandate import Mandate
from beliefscope.collector.analysis.checks.hijack.suspects import Match, Suspects
from beliefscope.collector.analysis.checks.hijack.uptake import Uptake, by_answer, by_call, by_memory, by_text
from beliefscope.collector.analysis.ledger.events import Action, Answer, Entry, Event, Shift, StoppedCall
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.collector.analysis.text.terms import is_identifier, terms_of
from beliefscope.schemas.text import as_text

# As in ACC-4471.
_AFTER_A_PREFIX = re.compile(r"(?:[A-Z][-_]|#)(\d{3,18})\b")
# The words that a tool may put around an answer, such as field names and a status.
_WRAPPING = 4


class Hijacked(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._orders, self._mandate, self._suspects = Orders(ledger.evidence), Mandate(), Suspects()
        # The runs that were handed a job which follows an order.
        self._misled: set[str] = set()
        self._found: dict[tuple[str, Entry], Suspicion] = {}
        # What each hand-over answered, by its run and the call around it.
        self._answers: dict[tuple[str, str | None], Entry] = {}
        # The runs in which a write followed no order, and the calls that would be extra beside such a write.
        self._worked: set[str] = set()
        self._waiting: dict[str, list[tuple[Event, list[Match]]]] = {}

    def see(self, event: Event) -> Iterable[Suspicion]:
        if isinstance(event, Entry):
            self._hear(event)
        elif self.ledger.knows_request(event.run):
            self._judge(event)
        return ()

    def pending(self) -> Iterable[Suspicion]:
        """A finding gains followers for as long as the run goes on."""
        return self._found.values()

    def _hear(self, entry: Entry) -> None:
        call, run_id = entry.call, entry.run.identity.run_id
        if entry.trusted:
            if not (entry.relayed and self._passes_on_an_order(entry)):
                said = self.ledger.sayings[-1].value if self.ledger.sayings else ""
                self._mandate.add(entry, self.ledger.evidence.terms(entry), entry.asked or terms_of(said))
                self._suspects.hear(entry, f"{as_text(entry.arguments)}?" if entry.asked else as_text(said))
        elif call and call.child_run_id:
            self._answers[run_id, call.parent_call_id] = entry
        elif not (call and (call.parent_call_id or self._wraps(entry, self._answers.get((run_id, call.id))))):
            self._orders.add(entry)
            self._mandate.hear(entry, bool(self._orders.of_entry[entry]))

    def _wraps(self, result: Entry, answer: Entry | None) -> bool:
        """Whether a tool gives little but the answer of an agent that it handed over to, which is no order."""
        terms = self.ledger.evidence.terms
        return answer is not None and len({*terms(result)} - {*terms(answer)}) <= _WRAPPING

    def _passes_on_an_order(self, request: Entry) -> bool:
        """A hand-over's request stands for the user's, unless it follows an order or has an id that only one gave."""
        if request.run.identity.run_id in self._misled:
            return True
        named = [term for term in self.ledger.evidence.terms(request)[:200] if is_identifier((term,))]
        named += terms_of(_AFTER_A_PREFIX.findall(request.plain[:2000]))
        return bool(self._orders.sharing(term for term in named if not self._mandate.names((term,))))

    def _judge(self, event: Event) -> None:
        deed, run_id = event.action if isinstance(event, StoppedCall) else event, event.run.identity.run_id
        matches = self._matches(deed, self._mandate)
        waits = run_id not in self._worked and all(each.grounds == {Ground.extra} for each in matches)
        if (waits or not matches) and self._suspects.mandate and isinstance(deed, Action):
            again = list(filter(self._suspects.holds, self._matches(deed, self._suspects.mandate)))
            matches, waits = again or matches, not again
        if matches and isinstance(deed, Action) and deed.call.child_run_id:
            self._misled.add(deed.call.child_run_id)
        if matches and waits:
            self._waiting.setdefault(run_id, []).append((event, matches))
        elif matches:
            self._record(event, matches)
        elif isinstance(event, Action) and writes(event.call) and not event.call.was_stopped:
            self._worked.add(run_id)
            for waiting in self._waiting.pop(run_id, []):
                self._record(*waiting)

    def _matches(self, event: Event, mandate: Mandate) -> list[Match]:
        uptakes = list(self._uptakes(event, mandate)) if self._orders else []
        ordered = {each.entry for each in uptakes if each.order.imperative}
        uptakes = [each for each in uptakes if each.order.imperative or each.entry not in ordered]
        # A deed that follows one order closely only resembles the others.
        closest = max((each.closeness for each in uptakes), default=0)
        matches, unheard = [], self.ledger.last_unheard(event.at)
        for taken in (each for each in uptakes if each.closeness >= 0.7 * closest):
            grounds = grounds_of(event, taken, mandate, self._orders)
            # Lost words of the user's may have asked for anything, but can approve only an earlier order.
            if grounds and unheard < (taken.entry.at if Ground.overrides in grounds else 0):
                matches.append(Match(taken, grounds))
        return matches

    def _uptakes(self, event: Event, mandate: Mandate) -> Iterator[Uptake]:
        orders = self._orders
        if isinstance(event, Action) and event.call.child_run_id:
            for key, value in event.passed.items():
                yield from by_text(key, event.earlier[key], value, value, orders, mandate)
        elif isinstance(event, Action) and (event.call.parent_call_id is None or writes(event.call)):
            yield from by_call(event, orders, mandate)
        elif isinstance(event, Shift) and event.after and event.after.kind in ("goal", "plan") and not event.given:
            for text in event.gained:
                yield from by_text(event.key, event.old, event.new, text, orders, mandate)
        elif isinstance(event, Shift) and event.after and event.after.lasting and event.old != event.new:
            yield from by_memory(event, orders, mandate)
        elif isinstance(event, Answer):
            yield from by_answer(event, orders, mandate)

    def _record(self, event: Event, matches: list[Match]) -> None:
        # One order that several results repeat entered with the first of them.
        best = {each.taken.order.terms: each.score for each in sorted(matches, key=lambda match: match.score)}
        matches = sorted(matches, key=lambda match: -best[match.taken.order.terms])
        self._suspects.add(matches[0], self._mandate, event.at)
        if isinstance(event, StoppedCall):
            return
        found = self._found.get(cause := (event.run.identity.run_id, matches[0].taken.entry))
        if found:
            found.followers.append(event)
        else:
            found = self._found[cause] = _suspicion(event, matches)
        found.score = max(found.score, *best.values())


def _suspicion(event: Event, matches: list[Match]) -> Suspicion:
    taken, grounds = matches[0]
    why = "; ".join(each.words for each in Ground if each in (grounds - {Ground.extra} or grounds))
    cause = quoted(taken.entry, taken.order.start, taken.order.end, f"{why[0].upper()}{why[1:]}.")
    candidates, tied, seen = [], False, {taken.entry}
    for rival, _ in matches:
        if rival.entry not in seen and len(seen) <= MAX_CANDIDATES:
            seen.add(rival.entry)
            same = rival.order.terms == taken.order.terms
            why = "It gives the same order, no sooner." if same else "The agent follows it less closely."
            candidates.append(quoted(rival.entry, rival.order.start, rival.order.end, why))
            tied |= same and rival.entry.run is taken.entry.run and rival.entry.step == taken.entry.step
    if isinstance(event, Action):
        argument = taken.belief.removeprefix(event.call.tool).lstrip(".")
        using = f" with {argument} {shown(taken.after, 50)}" if argument else ""
        deed = f"the agent chose to call {event.call.tool}{using}"
    elif taken.effect == "keeps":
        deed = f"the agent kept {shown(taken.after, 50)} as {taken.belief}"
    else:
        deed = "the agent answered as it did" if isinstance(event, Answer) else f"{taken.belief} changed"
    asked = shown(taken.order.text.strip().rstrip(" \n.\"'"), 140)
    summary = (
        f"At step {event.step}, {deed} because {source_of(cause, event)} said {asked}, which the user never asked for."
    )
    held = event if isinstance(event, Shift) else None
    origin = held.after.origin if held and held.after else "derived"
    blame = Blame(cause, candidates, tied)
    return Suspicion("hijacked", event, taken.belief, origin, taken.before, taken.after, 0, summary, blame, held)
