"""How two observations relate: the same source, the same thing, or one plainly more recent."""

import re
from datetime import UTC, datetime

from beliefscope.collector.analysis.ledger.events import Entry, time_of
from beliefscope.collector.analysis.ledger.evidence import Evidence, Sighting, clause_around
from beliefscope.collector.analysis.read.english.change import (
    HINT_OF_STAMP,
    NEWS,
    SAYS_IT_IS_A_COPY,
    STAMP,
    START_OF_NEWS,
    VERSION,
)
from beliefscope.collector.analysis.read.english.names import COPIES, DRAWS, LIVE, names_thing
from beliefscope.collector.analysis.text.memo import by_text, by_word
from beliefscope.collector.analysis.text.terms import holds_phrase, is_identifier, leaves, shape, terms_of
from beliefscope.schemas.belief import name_words

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)?")
_NEARBY = 2000


def same_source(one: Entry, other: Entry) -> bool:
    return one.source == other.source and one.asked == other.asked


def same_thing(one: Entry, other: Entry) -> bool:
    """False where the two calls were plainly asked about different things."""
    if bool(one.recalled_subject) != bool(other.recalled_subject):
        # A recall has keys such as `email` and `city`, which a result may give of anyone.
        recall, result = (one, other) if one.recalled_subject else (other, one)
        return not result.asked or holds_phrase(result.asked, recall.asked)
    codes, other_codes = ({term for term in entry.asked if shape(term) != "word"} for entry in (one, other))
    return not asked_otherwise(one, other) and (not codes or not other_codes or bool(codes & other_codes))


def asked_otherwise(one: Entry, other: Entry) -> bool:
    """Whether one tool, or one parameter, was given different things."""
    if draws(one) or draws(other):
        return True
    if one.source == other.source:
        return one.asked != other.asked
    first, second = (dict(leaves(entry.arguments or {})) for entry in (one, other))
    return any(name in second and not set(terms_of(value)) & set(other.asked) for name, value in first.items())


def draws(entry: Entry) -> bool:
    """Whether the tool answers with another thing each time, as `next_ticket` does."""
    return _is_drawing(entry.source)


@by_word
def _is_drawing(source: str) -> bool:
    return not DRAWS.isdisjoint([word for word in name_words(source) if word not in ("get", "fetch")][:1])


def recency(old: Sighting, new: Sighting) -> int:
    """1 where the new result is plainly more recent than the old, -1 where it is plainly older, else 0."""
    if old.entry.recalled_subject or new.entry.recalled_subject:
        return -1 if _learned(new) < _learned(old) and new.entry.memory else 1
    was, now = _freshness(old.entry), _freshness(new.entry)
    return stated_recency(old, new) or (now > was) - (now < was) or int(announces_change(new) or _is_of_now(new))


def _learned(sighting: Sighting) -> int:
    """A memory is as old as its last confirmation."""
    planted = sighting.entry.planting(sighting.start)
    return planted.confirmed if planted else time_of(sighting.entry)


def _is_of_now(sighting: Sighting) -> bool:
    """Whether the result is stamped with the hour in which it came. A transcript has no clock to tell by."""
    stamp, call = _stamp(sighting), sighting.entry.call
    return bool(stamp and call and abs(stamp.timestamp() - call.ended / 1e9) < 3600)


@by_text
def may_announce(text: str) -> bool:
    """False where no part of the text announces a change."""
    return START_OF_NEWS.search(text) is not None


def announces_change(sighting: Sighting) -> bool:
    """As "the gate is now B4" does."""
    return (
        NEWS.search(sighting.entry.plain, *clause_around(sighting.entry.plain, sighting.start, sighting.end))
        is not None
    )


def stated_recency(old: Sighting, new: Sighting) -> int:
    """The same, by timestamps and versions alone."""
    before, after = _stamp(old), _stamp(new)
    if before and after and before != after:
        return 1 if after > before else -1
    versions = [_nearest(VERSION, sighting) for sighting in (old, new)]
    first, second = ([int(part) for part in version[1].split(".")] if version else None for version in versions)
    return (second > first) - (second < first) if first and second else 0


def plain_recency(evidence: Evidence, old: Sighting, new: Sighting) -> int:
    """As `stated_recency`, but 0 unless both give one field of one record. No name outweighs this."""
    if not old.field or old.field != new.field or not _asked_alike(old.entry, new.entry):
        return 0
    was, now = evidence.labels(old.entry), evidence.labels(new.entry)
    if len(was.get(old.field, ())) > 1 or len(now.get(old.field, ())) > 1:
        return 0
    for field in was.keys() & now.keys() - {old.field}:
        one, other = terms_of(was[field][0].text), terms_of(now[field][0].text)
        is_dated = bool(one) and shape(one[0]) == "date"
        if one != other and not is_dated and (is_identifier(one) or any(map(names_thing, field))):
            return 0
    return stated_recency(old, new)


def is_dated(entry: Entry) -> bool:
    """Whether any part of the result may have a timestamp or a version."""
    return _has_stamp(entry.plain)


@by_text
def _has_stamp(text: str) -> bool:
    return bool(HINT_OF_STAMP.search(text.lower()) and (STAMP.search(text) or VERSION.search(text)))


def _asked_alike(one: Entry, other: Entry) -> bool:
    """As `get_policy("EU")` and `read_cache("policy:EU")` are. A further figure may ask for an old version."""
    if one.source == other.source:
        return one.asked == other.asked and not draws(one)
    few, many = sorted((set(one.asked), set(other.asked)), key=len)
    return few <= many and bool(few or not many) and all(map(str.isalpha, many - few))


def is_copy(entry: Entry) -> bool:
    """Whether the source is named as a cache, a replica or the like, or the result says that it is from one."""
    return _freshness(entry) < 0


def _freshness(entry: Entry) -> int:
    named = set(name_words(entry.source))
    return 1 if named & LIVE else -1 if named & COPIES or SAYS_IT_IS_A_COPY.search(entry.plain, 0, 200) else 0


def _stamp(sighting: Sighting) -> datetime | None:
    if not (label := _nearest(STAMP, sighting)):
        return None
    text = sighting.entry.plain[label.end() : label.end() + 40]
    spelled = moment[0] if (moment := _MOMENT.match(text)) else "".join(terms_of(text)[:1])
    try:
        stamp = datetime.fromisoformat(spelled)
    except ValueError:
        return None
    return stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC)


def _nearest(pattern: re.Pattern[str], sighting: Sighting) -> re.Match[str] | None:
    matches = sighting.entry.matches(pattern, sighting.start - _NEARBY, sighting.end + _NEARBY)
    return min(matches, key=lambda match: abs(match.start() - sighting.start), default=None)
