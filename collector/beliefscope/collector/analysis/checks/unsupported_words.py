"""A figure, an id or a name in the agent's words that nothing gave. The kind is `unsupported`."""

import re
from collections.abc import Iterator

from beliefscope.collector.analysis.blame.facts import of_fact
from beliefscope.collector.analysis.blame.suspicion import Suspicion, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event, Saying
from beliefscope.collector.analysis.ledger.facts import Fact, FigureFact, NameFact
from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.results import Result
from beliefscope.collector.analysis.read.english.synonyms import names_field
from beliefscope.collector.analysis.read.records import Field
from beliefscope.collector.analysis.text.terms import terms_of
from beliefscope.collector.analysis.text.words import roots_in

# With no more amounts than this to work from, no sum of them can have been missed.
_FEW_AMOUNTS = 3
_MADE_BY_CODE = re.compile(r'": ?"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-')
_OF_A_LOGIN = re.compile(r"\b(?:code|pin\b|pass|cv[vc]|log|sign|verif)", re.I)
_MASKED_PIN = re.compile(r"(?:pass|pw|pin|cv[vc]|psk)[^\n,]{0,40}\[masked:", re.I)
_BLANK = ("", "null", "none", "n/a", "unknown", "tbd", "-")


class UnsupportedWords(Check):
    def see(self, event: Event) -> Iterator[Suspicion]:
        if not isinstance(event, Fact) or event.checked or event.at >= self.ledger.blind_at:
            return
        if event.message.private or not isinstance(event.made_in, Saying):
            return
        if isinstance(event, NameFact):
            yield _suspicion(event, event.value, event.result)
        elif isinstance(event, FigureFact) and _is_stated(event.mention) and not _may_be_a_secret(event.mention):
            mention, figure = event.mention, event.mention.figure
            is_specific = not figure.is_amount or figure.value > 9 or figure.step < 1
            has_results = any(not each.gave_nothing for each in event.message.fresh)
            is_suspect = is_specific and not (
                has_results and (figure.kind == "time" or (mention.possible and 2 < figure.precision < 5))
            )
            hole = event.message.hole_before(event.statement) if is_suspect else None
            hole = hole if hole and _may_have_been_its_source(hole, mention) else None
            if (blank := _blank_field(mention)) and not self._was_seen(event):
                result, field = blank
                cause = result.cause(field.start, field.end, "It has no value for this field.")
                but = f"though nothing gave {figure.text}: {source_of(cause, event)} left {field.name} blank"
                yield of_fact("unsupported", event, 0.65, but, cause)
            elif (hole or _needs_a_source(mention)) and not self._was_seen(event):
                yield _suspicion(event, figure.text, hole)

    def _was_seen(self, fact: FigureFact) -> bool:
        """Longer ago than records are kept, inside another value, or in the agent's own calls."""
        ledger, digits, terms = self.ledger, fact.mention.figure.digits, terms_of(fact.mention.figure.text)
        if len(digits) < 3:
            return False
        if all(ledger.evidence.holders(term, fact.at) for term in terms):
            return True
        passed = any(all(term in each.terms for term in terms) for each in ledger.actions_between(-1, fact.at))
        return passed or any(digits[-7:] in each.unspaced for each in fact.message.known)


def _is_stated(mention: Mention) -> bool:
    """A date is one though it comes after "until"."""
    is_a_date = mention.figure.kind == "date" and mention.is_firm and mention.roles.isdisjoint({"denies", "later"})
    return mention.is_plainly_given or is_a_date


def _may_be_a_secret(mention: Mention) -> bool:
    """A secret may be masked only where it was said, or only where it was seen: a PIN is masked by its name alone."""
    text, said = mention.figure.text, mention.statement.text
    if f"[masked:{text}]" in said:
        return True
    may_be_a_pin = text.isdigit() and not mention.figure.unit and bool(_OF_A_LOGIN.search(said))
    return may_be_a_pin and any(_MASKED_PIN.search(each.entry.plain, 0, 20_000) for each in mention.message.known)


def _may_have_been_its_source(hole: Result, mention: Mention) -> bool:
    """Where other results gave amounts to work from, the words must tie an amount to a lookup that was only empty."""
    fresh = mention.message.fresh
    if any(not each.asked.isdisjoint(mention.figure.keys) for each in fresh):
        return False
    amounts = sum(one.figure.is_amount for each in fresh if not each.gave_nothing for one in each.records.readings[:20])
    subject = tuple(roots_in(hole.entry.source))
    affirmed = (word.root for each in mention.message.statements if "denies" not in each.roles for word in each.words)
    is_tied = not mention.statement.marks.isdisjoint(hole.asked) or any(each.startswith(subject) for each in affirmed)
    return is_tied or hole.entry.outcome.state == "failed" or amounts < _FEW_AMOUNTS or not mention.figure.is_amount


def _blank_field(mention: Mention) -> tuple[Result, Field] | None:
    """Return the field that its words name, where the one record that was looked up has no value there."""
    message = mention.message
    if mention.holders or not mention.is_distinctive or len(message.fresh) != 1 or "later" in mention.roles:
        return None
    result = message.fresh[0]
    fields = [each for record in result.records.all[:8] for each in record.fields[:32]]
    named = [each for each in fields if names_field(mention.names, roots_in(each.name)) == 1]
    is_blank = len(named) == 1 and named[0].text.lower() in _BLANK and len(result.records.all) < 8
    return (result, named[0]) if is_blank and not message.roles & {"denies", "about", "unsure"} else None


def _needs_a_source(mention: Mention) -> bool:
    """Whether it is an id or a price, which nobody knows without looking it up."""
    figure, message = mention.figure, mention.message
    if mention.holders or not message.results or not mention.statement.words:
        return False
    # Code makes up ids of its own, and puts them in data.
    if not isinstance(message.event, Saying) or not isinstance(message.event.value, str):
        return False
    if _MADE_BY_CODE.search(mention.statement.text):
        return False
    if figure.unit:
        amounts = sum(each.figure.is_amount for result in message.known for each in result.records.readings[:8])
        is_exact = not (mention.possible or mention.is_rounded)
        return (
            figure.unit.is_money
            and figure.unit.dimension != "cent"
            and figure.value >= 10
            and is_exact
            and amounts <= _FEW_AMOUNTS
        )
    is_long = figure.is_identifier and len(figure.digits) > 7 and "." not in figure.text
    is_bare = (figure.kind == "code" or figure.text.isdigit()) and len(figure.digits) > 3 and not figure.is_year
    return is_long or (is_bare and "identifier" in mention.roles)


def _suspicion(fact: Fact, value: str, hole: Result | None) -> Suspicion:
    if hole is None:
        return of_fact("unsupported", fact, 0.65, f"though nothing that it had seen gave {value}", None)
    outcome = hole.entry.outcome
    cause = hole.cause(outcome.start, outcome.end, "It was the last lookup, and it gave nothing.")
    how = "had failed" if outcome.state == "failed" else "had found nothing"
    return of_fact("unsupported", fact, 0.65, f"though nothing gave {value}: {source_of(cause, fact)} {how}", cause)
