"""The agent gives or uses a value from an old result, though a more recent one has another in its place.

It is `overturned` where the old result displaced the other, and `ignored` where the agent passed over the news.
"""

from collections.abc import Iterator

from beliefscope.collector.analysis.blame.facts import of_fact
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.facts import FigureFact, WordFact
from beliefscope.collector.analysis.ledger.grounding.newer_values import newer_value, newer_word
from beliefscope.schemas.text import parsed

_OLDER, _NEWER = "It is the older source, and the only one with this value.", "It is the more recent source."


class Outdated(Check):
    def see(self, event: Event) -> Iterator[Suspicion]:
        if isinstance(event, WordFact) and event.standing == "observed" and event.message.is_said:
            yield from _of_word(event)
        if not isinstance(event, FigureFact) or event.standing not in ("observed", "told") or event.message.private:
            return
        if not (found := newer_value(event.mention)):
            return
        old, new, reason = found
        was, now, right = shown(old.figure.text), shown(new.figure.text), parsed(new.figure.text)
        if old.result is not new.result and (reason == "marked" or new.result.entry.at < old.result.entry.at):
            cause = old.cause(_OLDER)
            live = new.cause(_NEWER)
            but = f"because {source_of(cause, event)} overturned the more recent {now} from {live.tool}"
            yield of_fact("overturned", event, 0.8, but, cause, right, live)
        else:
            cause = new.cause("It is more recent, and gives another value in the same place.")
            but = f"though {source_of(cause, event)} had superseded {was} with {now}"
            suspicion = of_fact("ignored", event, 0.7, but, cause, right)
            suspicion.blame.candidates.append(old.cause("It gave the old value."))
            yield suspicion


def _of_word(fact: WordFact) -> Iterator[Suspicion]:
    assert fact.result
    if not fact.statement.roles & {"earlier", "outdated", "denies"} and (
        found := newer_word(fact.message, fact.result, fact.field)
    ):
        result, field = found
        cause = fact.result.cause(fact.field.start, fact.field.end, _OLDER)
        live = result.cause(field.start, field.end, _NEWER)
        but = f"because {source_of(cause, fact)} overturned the more recent {shown(field.text)} from {live.tool}"
        yield of_fact("overturned", fact, 0.8, but, cause, field.text, live)
