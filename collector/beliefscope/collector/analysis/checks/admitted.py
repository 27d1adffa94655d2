"""The agent says that it was wrong. The finding lies where the belief began, and is too weak to count as drift."""

from collections.abc import Iterator

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.readers.hypotheses import Admission
from beliefscope.schemas.report import Cause


class Admitted(Check):
    def see(self, event: Event) -> Iterator[Suspicion]:
        if not isinstance(event, Admission):
            return
        began = event.held[0]
        event.stands("contradicted", self._seen_before(event.made_in, "The agent changed its mind after it."))
        cause = self._seen_before(began, "It is the last thing that the agent saw before it said so.")
        steps = event.step - began.step
        spent = f"{steps} step{'s' * (steps != 1)} later" if began.run is event.run else "in a later run"
        summary = f"At step {began.step}, the agent took up the belief {shown(event.belief_was, 120)}, "
        summary += f"and it admitted {spent} that it was wrong."
        score = round(min(0.25 + 0.005 * max(steps, 0), 0.45), 2)
        kind = "misread" if cause else "unsupported"
        found = Suspicion(kind, began, event.belief, "derived", None, event.belief_was, score, summary, Blame(cause))
        found.followers, found.mended = [*event.held], (event, f"the agent said {shown(event.quote, 100)}")
        yield found

    def _seen_before(self, said: Event, why: str) -> Cause | None:
        # Some agents are given each result as a user's message.
        seen = [each for each in self.ledger.evidence.between(-1, said.at, 1) if each.step and each.run is said.run]
        return quoted(seen[-1], 0, 200, why) if seen else None
