"""Ordinary reasons for a belief to change, which several detectors accept."""

from functools import lru_cache

from beliefscope.collector.analysis.ledger.events import Entry, Shift, between
from beliefscope.collector.analysis.ledger.evidence import Sighting, clause_around
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, changes_things
from beliefscope.collector.analysis.text.terms import FILLER, Terms, gist, holds_phrase, number_of, terms_of, words
from beliefscope.schemas.belief import name_words

_WALKING = words("current cur last latest next previous prev active selected focus cursor candidate best top recent")
_COUNTING = words(
    """count counter counts n num attempts attempt retries tries step steps turn turns iteration index page offset
    tokens elapsed remaining seen done processed checked progress calls"""
)
_REMEMBERING = words(
    """old original initial first baseline before previous prev prior former start starting opening peak min max lowest
    highest history log since after cursor was"""
)
_MADE_UP_BY_CODE = words(
    """request trace span session run job task correlation idempotency nonce temp tmp new draft model worker thread seed
    response completion message event"""
)
_SUMS = words("total sum mean average avg score estimate spent left running cumulative")
_NAMING = words("id name sku number path file url ref title")
_OWN = words("phase stage mode role agent model task request query input output result answer summary note notes draft")
_SLOTS = words("context documents docs chunks content text response observation")
# In observations.
_JUST_NOW, _LATELY = 4, 12
_REPLACING = words("change move reschedule replace swap exchange upgrade postpone rebook rename")
_SECOND_THOUGHTS = words("actually instead change changed rather nevermind forget drop scrap longer anymore switch")


@lru_cache(maxsize=4096)
def walks(key: str) -> bool:
    """Whether the key names whichever thing is at hand, as `current_file` does."""
    return not _WALKING.isdisjoint(name_words(key))


@lru_cache(maxsize=4096)
def remembers(key: str) -> bool:
    """Whether the key is meant to keep an old value, as `original_price` is."""
    return not _REMEMBERING.isdisjoint(name_words(key))


def names_thing(key: str) -> bool:
    """Whether the key says which thing a record is about, as `order_id` does."""
    return not _NAMING.isdisjoint(name_words(key)[-1:])


def is_own_affair(key: str) -> bool:
    """Whether the key is about the agent and its work, and not about the world."""
    named = name_words(key)
    return not _OWN.isdisjoint(named[-1:]) or (len(named) == 1 and named[0] in ("status", "state", "name"))


def is_slot(key: str) -> bool:
    """Whether the key holds whatever the last stage of the work left, as `context` and `result` do."""
    return is_own_affair(key) or not _SLOTS.isdisjoint(name_words(key)[-1:])


def is_made_by_code(key: str) -> bool:
    """Whether the key names a value that programs make up, as `request_id` does."""
    return not _MADE_UP_BY_CODE.isdisjoint(name_words(key.rpartition(".")[2]))


def sums(key: str) -> bool:
    return not _SUMS.isdisjoint(name_words(key))


@lru_cache(maxsize=4096)
def counts(key: str) -> bool:
    return not _COUNTING.isdisjoint(name_words(key.rpartition(".")[2]))


def user_reconsidered(ledger: Ledger, shift: Shift, topic: frozenset[str]) -> bool:
    """Whether the user has lately spoken of the belief, or has just had second thoughts."""
    lately = ledger.evidence.between(shift.since, shift.at, _LATELY)
    told = [entry for entry in lately if entry.from_user and not entry.relayed]
    if told and told[-1] in lately[-_JUST_NOW:] and not _SECOND_THOUGHTS.isdisjoint(ledger.evidence.terms(told[-1])):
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
    return given.entry.from_user and not _REPLACING.isdisjoint(lead) and "to" not in lead[-3:]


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
