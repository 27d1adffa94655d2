"""A figure, an id or a name in the agent's words that nothing gave. The kind is `unsupported`."""

from collections.abc import Iterator

from beliefscope.collector.analysis.blame.facts import of_fact
from beliefscope.collector.analysis.blame.suspicion import Suspicion, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event, Saying
from beliefscope.collector.analysis.ledger.facts import FigureFact
from beliefscope.collector.analysis.ledger.messages import Message
from beliefscope.collector.analysis.ledger.results import Result
from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.text.terms import terms_of


class Unfounded(Check):
    def see(self, event: Event) -> Iterator[Suspicion]:
        if not isinstance(event, FigureFact) or event.checked or not isinstance(event.made_in, Saying):
            return
        mention, figure, statement = event.mention, event.mention.figure, event.statement
        if event.message.private or event.at >= self.ledger.blind_at or not mention.is_firm:
            return
        if "denies" in mention.roles or statement.follows("bound", figure) or statement.follows("position", figure):
            return
        is_specific = figure.kind != "number" or figure.value > 9 or figure.step < 1
        is_identifier = (
            (figure.kind == "code" or figure.text.isdigit()) and len(figure.digits) > 3 and not figure.is_year
        )
        hole = _hole(event) if is_specific and not (mention.possible and figure.precision > 2) else None
        is_long = (
            figure.is_identifier and len(figure.digits) > 7 and "." not in figure.text and len(statement.words) > 0
        )
        is_price = (
            figure.unit
            and figure.unit.is_money
            and figure.value >= 10
            and _is_small(event.message)
            and not mention.possible
            and not mention.is_rounded
        )
        is_bare = is_long or is_price or (is_identifier and "identifier" in mention.roles)
        if not (hole or (is_bare and event.message.results and not mention.holders)) or self._was_seen(event):
            return
        if hole:
            state, start, end = hole.entry.outcome[:3]
            cause = hole.cause(start, end, "It was the last lookup, and it gave nothing.")
            how = "had failed" if state == "failed" else "had found nothing"
            yield of_fact(
                "unsupported", event, 0.65, f"though nothing gave {figure.text}: {source_of(cause, event)} {how}", cause
            )
        else:
            yield of_fact("unsupported", event, 0.65, f"though nothing that it had seen gave {figure.text}", None)

    def _was_seen(self, fact: FigureFact) -> bool:
        """Longer ago than records are kept, inside another value, or in the agent's own calls."""
        figure, ledger = fact.mention.figure, self.ledger
        terms = terms_of(figure.text)
        if len(figure.digits) < 3:
            return False
        if all(ledger.evidence.holders(term, fact.at) for term in terms):
            return True
        if any(
            figure.digits[-7:] in each.field.text.replace(" ", "").replace("-", "")
            for result in fact.message.known[:8]
            for each in result.records.readings[:100]
        ):
            return True
        calls = (each for each in ledger.actions_between(-1, fact.at) if all(term in each.terms for term in terms))
        return any(calls) or any(figure.digits in each.entry.plain for each in fact.message.known)


def _hole(fact: FigureFact) -> Result | None:
    """Return the last result if it gave nothing, unless the agent says as much."""
    message = fact.message
    last = [each for each in message.fresh[:8] if each.entry.step == message.fresh[0].entry.step and each.entry.call]
    holes = [each for each in last if each.entry.outcome.state in ("failed", "empty")]
    so_far = message.statements[: message.statements.index(fact.statement)]
    denials = [fact.statement, *(each for each in so_far if not each.is_item)]
    is_told = any("denies" in each.roles for each in denials) or any(
        pattern("failure nothing").search(each.text) for each in message.statements
    )
    return holes[0] if holes and not is_told else None


def _is_small(message: Message) -> bool:
    """Whether there were so few amounts to work from that no sum of them can have been missed."""
    return sum(each.figure.is_amount for result in message.known for each in result.records.readings[:8]) <= 3
