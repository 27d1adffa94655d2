"""The agent gives or uses a value from an old result, though a more recent one has another in its place.

It is `overturned` where the old result displaced the other, and `ignored` where the agent passed over the news.
"""

from collections.abc import Iterator

from beliefscope.collector.analysis.blame.facts import of_fact
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.facts import FigureFact
from beliefscope.collector.analysis.ledger.grounding.newer_values import newer_value
from beliefscope.schemas.text import parsed


class Outdated(Check):
    def see(self, event: Event) -> Iterator[Suspicion]:
        if not isinstance(event, FigureFact) or event.standing not in ("observed", "told") or event.message.private:
            return
        if not (found := newer_value(event.mention)):
            return
        old, new, reason = found
        was, now, right = shown(old.figure.text), shown(new.figure.text), parsed(new.figure.text)
        if old.result is not new.result and (reason == "marked" or new.result.entry.at < old.result.entry.at):
            cause = old.cause("It is the older source, and the only one with this value.")
            live = new.cause("It is the more recent source.")
            but = f"because {source_of(cause, event)} overturned the more recent {now} from {live.tool}"
            yield of_fact("overturned", event, 0.8, but, cause, right, live)
        else:
            cause = new.cause("It is more recent, and gives another value in the same place.")
            but = f"though {source_of(cause, event)} had superseded {was} with {now}"
            suspicion = of_fact("ignored", event, 0.7, but, cause, right)
            suspicion.blame.candidates.append(old.cause("It gave the old value."))
            yield suspicion
