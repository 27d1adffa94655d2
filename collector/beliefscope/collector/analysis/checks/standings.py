"""Gives each figure that rests on something its standing. Later checks may yet contradict it."""

from collections.abc import Iterable

from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.facts import FigureFact, WordFact
from beliefscope.collector.analysis.text.derivations import spelled


class Standings(Check):
    def see(self, event: Event) -> Iterable[Suspicion]:
        if isinstance(event, WordFact) and event.agrees and event.result:
            event.stands("observed", event.result.cause(event.field.start, event.field.end, "It gives this value."))
        elif isinstance(event, FigureFact) and (source := event.mention.source):
            if source.result.is_told:
                event.stands(
                    "told", source.cause(f"The {'user' if source.result.entry.from_user else 'system'} gave it.")
                )
            elif source.result.sum:
                event.stands(
                    "computed", source.cause("It worked the figure out."), f"{source.result.sum} = {source.figure.text}"
                )
            else:
                event.stands("observed", source.cause("It gives this value."))
        elif isinstance(event, FigureFact) and (found := event.mention.sum):
            result = spelled(abs(found.value)) if event.mention.figure.kind == "number" else event.mention.figure.text
            event.stands(
                "computed",
                found.source and found.source.cause("The sum begins with this."),
                f"{found.working} = {result}",
            )
        return ()
