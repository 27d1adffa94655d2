"""Ordinary reasons for a belief to change, which several checks accept."""

from beliefscope.collector.analysis.ledger.events import Entry, Shift, between
from beliefscope.collector.analysis.ledger.evidence import Sighting, clause_around
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.change import REPLACING, SECOND_THOUGHTS
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, changes_things
from beliefscope.collector.analysis.text.terms import FILLER, Terms, gist, holds_phrase, number_of, terms_of
from beliefscope.schemas.belief import name_words

# In observations.
_JUST_NOW, _LATELY = 4, 12


def user_reconsidered(ledger: Ledger, shift: Shift, topic: frozenset[str]) -> bool:
    """Whether the user has lately spoken of the belief, or has just had second thoughts."""
    lately = ledger.evidence.between(shift.since, shift.at, _LATELY)
    told = [entry for entry in lately if entry.from_user and not entry.relayed]
    if told and told[-1] in lately[-_JUST_NOW:] and not SECOND_THOUGHTS.isdisjoint(ledger.evidence.terms(told[-1])):
        return True
    # The longer ago they spoke, the more of the topic they must have named.
    needed = {entry: 1 if entry in lately[-_JUST_NOW:] else min(2, (len(topic) + 1) // 2) for entry in told[-2:]}
    return any(len(topic & gist(ledger.evidence.terms(entry))) >= max(count, 1) for entry, count in needed.items())


def user_chose(ledger: Ledger, shift: Shift, source: Entry, value: Terms) -> bool:
    """Whether the agent put the value to the user, and took it up only after they had answered."""
    told = [entry for entry in ledger.told_between(source.at, shift.at) if entry.from_user]
    said = between(ledger.sayings, source.at, told[-1].at, 8) if told else []
    return any(holds_phrase(terms_of(each.value), value) for each in said)


def asked_to_change(given: Sighting) -> bool:
    """Whether the user named the value as the one to be replaced, as in "move my booking on 3 May"."""
    lead = terms_of(given.entry.plain[clause_around(given.entry.plain, given.start, given.end)[0] : given.start])
    return given.entry.from_user and not REPLACING.isdisjoint(lead) and "to" not in lead[-3:]


def own_write(ledger: Ledger, shift: Shift, old: Terms, new: Terms, readers: list[Entry], since: int = -1) -> bool:
    """Whether the agent has written to this thing since it formed the belief, and since that position."""
    since = max(since, shift.since)
    topic = gist(name_words(shift.key)) | gist(new) | {stem for each in readers for stem in _nouns(each.source)}
    asked = {term for entry in readers for term in entry.asked if term not in FILLER}
    before, after = number_of(old), number_of(new)
    amount = None if before is None or after is None else abs(after - before)
    # A tool whose name doesn't tell, such as a shell, has written if it was given the value before anyone read it.
    first_seen = max((entry.at for entry in readers if entry.at > shift.since), default=shift.at)
    for action in ledger.actions_between(since, first_seen):
        if acts_of_tool(action.call) <= {"run"} and holds_phrase(action.terms, new):
            return True
    for write in ledger.writes_between(since, first_seen):
        if any(entry.call is write.call for entry in readers) or topic & _nouns(write.call.tool):
            return True
        if (changes_things(write.call) and not asked.isdisjoint(write.terms)) or (new and set(new) <= set(write.terms)):
            return True
        if amount and any(number_of((term,)) == amount for term in write.terms):
            return True
    return False


def _nouns(tool: str) -> frozenset[str]:
    return gist(name_words(tool)) - gist(terms_of("get set read write list"))
