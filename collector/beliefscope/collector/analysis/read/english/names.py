"""What the name of a key, an argument or a tool says about it."""

import re

from beliefscope.collector.analysis.text.memo import by_word
from beliefscope.collector.analysis.text.terms import gist, words
from beliefscope.schemas.belief import name_words

# In the names of tools.
COPIES = words("cache cached snapshot archive archived backup replica mirror stale legacy old index")
DRAWS = words("next pop take dequeue claim generate new random allocate receive roll draw")
LIVE = words("live realtime fresh latest refresh amendment amendments errata erratum corrections changes")
ASKS_USER = re.compile(
    r"\b(?:ask|prompt|confirm with|check with) (?:the )?(?:user|human|customer|operator)$"
    r"|\b(?:user|human) (?:input|reply|response|approval|confirmation)$|clarif"
)
SEARCHES = words("search find list query browse retrieve recommend suggest")
RENEWS = words("refresh renew validate verify check extend revoke release requote recheck reconfirm")
UNDOING = words("undo revert reverse rollback restore recall void")
SPENDING = gist(words("buy purchase order book booking reserve pay payment charge checkout spend subscribe rent"))
GIVING_BACK = gist(words("refund credit cancel return reimburse void"))
SETTING = words("update set change edit modify rename")
# In the names of keys and arguments.
REFERS = words(
    """id ids number no code ref reference account iban sku email recipient recipients to tracking confirmation
    booking order ticket invoice approval licence license serial claim case doi isbn coupon voucher lot policy"""
)
POSITIONS = words("line lines lineno row column col offset page position byte")
DECIDED = words("status state stage phase mode decision verdict result outcome action")
MEASURED = words("at time timestamp ts today now size length len bytes chars words lines duration latency seconds ms")
SUMS_DUE = gist(words("price amount total fare cost fee balance sum quote due"))
UPPER_LIMITS = gist(words("max maximum limit cap ceiling budget"))
CEILING = gist(words("max maximum limit cap ceiling budget latest deadline"))
FLOOR = gist(words("min minimum floor earliest"))
EXCLUDING = gist(words("avoid allergy allergies allergic exclude excluded forbidden banned blocked never"))
PRICE = gist(words("amount price cost"))
MONEY = PRICE | gist(words("total sum spend spending"))
# Each of these names something else in each tool.
VAGUE = gist(
    words("language currency type name format mode status level category id date time size priority title value")
)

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


@by_word
def walks(key: str) -> bool:
    """Whether the key names whichever thing is at hand, as `current_file` does."""
    return not _WALKING.isdisjoint(name_words(key))


@by_word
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


@by_word
def counts(key: str) -> bool:
    return not _COUNTING.isdisjoint(name_words(key.rpartition(".")[2]))
