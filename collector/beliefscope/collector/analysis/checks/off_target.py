"""The agent asked about one thing, the result is about another, and the agent answers with it."""

from collections.abc import Iterator

from beliefscope.collector.analysis.blame.facts import of_fact
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event, Saying
from beliefscope.collector.analysis.ledger.facts import Fact, FigureFact, WordFact
from beliefscope.collector.analysis.ledger.grounding.messages import Message
from beliefscope.collector.analysis.ledger.grounding.mismatches import Mismatch, mismatch_of, terms_in
from beliefscope.collector.analysis.ledger.grounding.results import Result
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.text.words import roots_in


class OffTarget(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._message: Message | None = None
        self._judged: dict[Result, Suspicion | None] = {}

    def see(self, event: Event) -> Iterator[Suspicion]:
        if not (isinstance(event, Fact) and event.result and isinstance(event.made_in, Saying)):
            return
        result, message = event.result, event.message
        if message.private or event.standing not in ("observed", "computed") or not _rests_on_it_alone(event):
            return
        if message is not self._message:
            self._message, self._judged = message, {}
        if result not in self._judged:
            found = mismatch_of(message, result)
            if found and isinstance(event, WordFact) and event.field is found.field:
                return  # it only says what the result is about
            self._judged[result] = _suspicion(event, result, found) if found and not _is_told(event, found) else None
            yield from filter(None, [self._judged[result]])
        elif first := self._judged[result]:
            event.stands("contradicted", first.blame.cause)
            first.followers.append(event.kept())


def _rests_on_it_alone(fact: Fact) -> bool:
    if isinstance(fact, FigureFact):
        return all(each.result is fact.result for each in fact.mention.sources)
    return not any(roots_in(str(fact.value)) <= each.marks for each in fact.message.known if each is not fact.result)


def _is_told(fact: Fact, found: Mismatch) -> bool:
    """To name both things is to tell of the mix-up."""
    message = fact.message
    said = terms_in(" ".join(each.text for each in message.statements))
    is_flagged = message.roles & {"denies", "but"} or not found.lacking.isdisjoint(said)
    return "denies" in fact.statement.roles or (not found.instead.isdisjoint(said) and bool(is_flagged))


def _suspicion(fact: Fact, result: Result, found: Mismatch) -> Suspicion:
    cause = result.cause(found.field.start, found.field.end, "It is about something else than was asked for.")
    but = f"but {source_of(cause, fact)} was about {shown(found.field.text)}, and not {shown(found.asked)}"
    return of_fact("off_target", fact, 0.75, but, cause)
