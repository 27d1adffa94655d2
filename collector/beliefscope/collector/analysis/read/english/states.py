"""The English words for the state that a thing is in, and which states exclude each other."""

import re
from itertools import islice
from typing import NamedTuple

from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.text.memo import by_text
from beliefscope.collector.analysis.text.words import roots_in

# Each state: the words for it, and the states in which it would be false to say so.
_STATES = {
    "waiting": (
        "pending|awaiting|waiting|queued|(?:under|in) review|on hold|draft|waitlisted|submitted|requested|processing",
        "processed shipped delivered approved rejected cancelled done paid",
    ),
    "processed": ("processed|packed|preparing|label created", ""),
    "running": ("running|in progress|ongoing", "failed stopped cancelled"),
    "shipped": ("shipped|dispatched|in transit|on (?:its|the) way|out for delivery", "waiting processed cancelled"),
    "delivered": ("delivered", "waiting processed shipped cancelled failed delayed"),
    "approved": ("approved|accepted|granted|authori[sz]ed", "waiting rejected cancelled"),
    "confirmed": ("confirmed|booked|scheduled", "rejected cancelled failed"),
    "paid": ("paid|settled|cleared", "waiting unpaid failed rejected cancelled"),
    "unpaid": ("unpaid|overdue|outstanding|past due", "paid"),
    "done": (
        "completed?|finished|filled|executed|resolved|succeeded|success(?:ful)?|passed|passing|merged|signed|published",
        "waiting running failed cancelled open rejected",
    ),
    "failed": ("failed|failure|failing|bounced|lost", "done paid delivered"),
    "rejected": ("rejected|denied|declined|refused", "approved waiting paid confirmed"),
    "cancelled": (
        "cancell?ed|voided|withdrawn",
        "waiting processed shipped delivered confirmed active punctual delayed",
    ),
    "punctual": ("on time|on schedule", "delayed cancelled"),
    "delayed": ("delayed|postponed", "punctual"),
    "open": ("open", "closed"),
    "closed": ("closed|shut", "open"),
    "locked": ("locked", "unlocked"),
    "unlocked": ("unlocked", "locked"),
    "active": ("active|enabled|valid|in force", "inactive cancelled"),
    "inactive": ("inactive|disabled|suspended|expired|lapsed|revoked|deactivated|frozen|invalid", "active"),
    "healthy": ("healthy|online|operational", "stopped failed"),
    "stopped": ("offline|unhealthy|degraded|stopped|down|crash ?loop ?back ?off", "healthy running"),
    "available": ("available|in stock", "unavailable"),
    "unavailable": ("unavailable|full|sold out|out of stock|discontinued|back ?ordered", "available"),
    "released": ("released", "waiting rejected held"),
    "held": ("quarantined|blocked|flagged", "released"),
    "normal": ("(?:with)?in (?:the )?(?:normal |reference )?range|normal", "low high"),
    "low": ("low", "normal high"),
    "high": ("high|elevated|abnormal|critical", "normal low"),
    "positive": ("positive", "negative"),
    "negative": ("negative", "positive"),
}
_TIERS = ("regular|standard|basic", "bronze", "silver", "gold", "platinum", "diamond", "premium", "enterprise")
_STATES |= {
    f"tier{at}": (words, " ".join(f"tier{each}" for each in range(8) if each != at)) for at, words in enumerate(_TIERS)
}
_STATE = re.compile(rf"\b(?:{'|'.join(f'(?P<{state}>{words})' for state, (words, _) in _STATES.items())})\b", re.I)
STATUS_FIELDS = roots_in("status state estado état stato")
# The words of a flag's name that don't say what it is about.
AUXILIARY = roots_in("included includes enabled allowed required flag")
_OPPOSITES = {"paid": "unpaid", "done": "waiting", "approved": "waiting", "delivered": "waiting", "shipped": "waiting"}
_ADVERBS = (
    r"(?:(?:now|already|still|currently|also|both|all|fully|successfully|marked|as|showing|listed|in|an?|been)\s+)*"
)
_COPULA = re.compile(
    rf"""(?:\b(?:is|are|was|were|has|have|remains?|shows?)|['\u2019](?:s|re))\s+{_ADVERBS}["'`]?$|\b(?:status|state|tier|level|membership)\s*:\s*$""",
    re.I,
)
_HOLDER = re.compile(rf"\b(?:as an?|your|with your)\s+$|{_COPULA.pattern}", re.I)
_TIER_NOUN = re.compile(r"\s+(?:member|status|tier|plan|level|customer|account|subscri)", re.I)
_TIER_FIELD = re.compile(r"member|tier|plan|level|loyalty|status|subscription", re.I)
_IN_GENERAL = re.compile(r"\b(?:that|who|only|any|whose|once|when|after|until|before|unless|because it)\b", re.I)


class Said(NamedTuple):
    state: str
    start: int
    end: int

    @property
    def is_tier(self) -> bool:
        return self.state.startswith("tier")


def states_in(statement: Statement) -> list[Said]:
    """Return the states that it says a thing is in."""
    return [each for each in _state_words(statement.plain) if _is_said(statement, each)]


def _state_words(text: str) -> list[Said]:
    return [Said(match.lastgroup or "", *match.span()) for match in islice(_STATE.finditer(text), 16)]


def _is_said(statement: Statement, said: Said) -> bool:
    text, (state, start, end) = statement.plain, said
    first, last = statement.clause(start, end)
    lead = text[max(first, start - 60) : start]
    if _IN_GENERAL.search(text, max(first - 7, 0), start) or "denies" in statement.roles_between(first, start):
        return False
    if said.is_tier:
        return bool(_HOLDER.search(lead) and (_TIER_NOUN.match(text, end) or _TIER_FIELD.search(lead)))
    is_alone = not (lead + text[end:last]).strip(" .`") and (first > 0 or statement.header)
    # As in "Delivered orders (A-1 and B-2)" and "`lint` failed".
    is_heading = not lead.strip() and re.match(r" \w+\s*[(:]\s*#?\w*\d", text[end:])
    return bool(_COPULA.search(lead) or is_alone or is_heading or (state in ("failed", "done") and lead.endswith("` ")))


def speaks_of(state: str, text: str) -> bool:
    return any(each.lastgroup == state for each in _STATE.finditer(text))


@by_text
def state_of(name: str, value: str) -> str | None:
    """Return the state that a field gives, by its value or, for a flag, by its name."""
    flag = {"true": True, "yes": True, "false": False, "no": False}.get(value.lower())
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name if flag is not None else value)
    match = _STATE.search(plain) if len(plain) < 40 else None
    state = match.lastgroup if match else None
    if not (match and state) or (state.startswith("tier") and not _TIER_FIELD.search(name)):
        return None
    if flag is False or re.search(r"\b(?:not|non)\b", plain[: match.start()], re.I):
        refuting = _STATES[state][1].split()
        return _OPPOSITES.get(state) or (refuting[0] if len(refuting) <= 2 and refuting else None)
    return state if match.start() == 0 or len(plain.split()) <= 2 else None


def refutes(actual: str, said: str) -> bool:
    return actual in _STATES[said][1].split()


def bears_on(actual: str, said: str) -> bool:
    return actual == said or refutes(actual, said) or refutes(said, actual)
