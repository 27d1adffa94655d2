"""Finds where an English sentence says that something has been done."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from beliefscope.collector.analysis.read.english.verbs import VERBS
from beliefscope.collector.analysis.text.terms import stem, words
from beliefscope.collector.analysis.text.words import roots_in

_IRREGULAR = {"sent": "send", "paid": "pay", "bought": "buy", "made": "make", "written": "write", "wrote": "write"}
_IRREGULAR |= {"frozen": "freeze", "froze": "freeze", "built": "build", "sold": "sell", "set": "set", "reset": "reset"}
_IRREGULAR |= {"valid": "validate", "live": "deploy", "verified": "verify", "notified": "notify", "applied": "apply"}
_IRREGULAR |= {"modified": "modify", "copied": "copy", "replied": "reply"}
# These say little without their object.
VAGUE = words("update change modify make apply set add send issue switch create remove")
# What takes a tool, and what the agent can also do in its own message.
NEEDS_TOOL = words(
    """send email forward post share notify upload publish submit delete remove erase cancel revoke disable enable
    deactivate book reserve schedule reschedule invite register save order approve subscribe enroll unlock lock merge
    update change modify reset rename pay transfer refund buy purchase charge install deploy push commit restart reboot
    freeze block arm archive restore migrate rebook upgrade downgrade renew activate suspend unsubscribe escalate"""
)
# These may be done in words too, so they take a tool only where the user asked for them.
MAY_NEED_TOOL = words("move add create set assign close mark turn switch grant rotate text apply")
DOING = roots_in(" ".join(NEEDS_TOOL))
_VERBS = NEEDS_TOOL.union(MAY_NEED_TOOL, *VERBS.values())
_VERBS |= words("exchange return validate verify complete process initiate")
_PLAIN = {stem(verb): verb for verb in sorted(_VERBS, key=lambda verb: (len(verb), verb))}
_PAST = rf"(?P<verb>[a-z]{{2,20}}ed|{'|'.join(_IRREGULAR)})\b"
_ADVERBS = r"(?:(?:now|just|also|all|both|already|been|successfully|fully|gone ahead and|\*\*) ?){0,4}"
_DONE = re.compile(
    r"(?:(?P<own>\b(?:I|we)(?:['\u2019]ve| have)?|^(?:\d\d?[.)])?\W{0,4}(?:done\W{1,3})?"
    r"|^(?:\w+ ){1,2}(?=\w+[.!]$)|\band)|(?P<state>\b(?:is|are|was|were|ha(?:s|ve)(?= (?:\w+ )?been))|['\u2019]s))"
    rf" ?{_ADVERBS}{_PAST}(?! by\b| (?:\w+ )?up\b[:.])",
    re.I,
)
_UNREAL = re.compile(
    r"""\b(?:if|once|when|whether|until|unless|before|after|ensure|sure|verify|check|confirm(?!\ that\ (?:your|the))
    |will|would|should|could|can|may|might|must|need|needs|want|let|let's|expect|assum\w+|seems?|appears?|says?|said
    |previously|originally|earlier|last\ \w+|which|that\ (?=is|are|was|were))\b|'ll\b""",
    re.I | re.VERBOSE,
)
# These say little without their noun, as in "the refund was issued".
_LIGHT = words("process issue make complete initiate place perform execute submit trigger start finish")
_NOUNS = {"payment": "pay", "booking": "book", "reservation": "book", "cancellation": "cancel", "deployment": "deploy"}
_NOUNS |= {noun: noun for noun in words("refund transfer order exchange return upgrade deploy backup update")}
_OF_MESSAGE = re.compile(
    r"(?i)\b(?:below|above|following|here|draft|wording|paragraph|version|plan|(?<!your )list|summary)\b"
)
_OWN = re.compile(r"\b(?:I|[Ww]e|been|now|[Ss]uccessfully|Done)\b")
_PARTING = re.compile(r", |\band ")
# In a message that owns up to nothing, these say that all is well.
ALL_WELL = re.compile(
    r"(?i)\b(?:now\b|ready\b|(?:is|are|['\u2019]re) "
    r"(?:(?:in|on|off|clean|running|healthy)(?! \w)|[a-z]+ed\b(?! (?:by|to)\b)))"
    r"|^\W*(?:\w+ ){1,2}(?:sent|set|reset|paid|saved|booked|added|created|updated|placed|applied)\b(?! by)"
)
# In "it is cancelled and you won't be billed again", the negation takes nothing back.
NO_MORE = r" and (?=(?:\w+ ){1,2}(?:will no longer|(?:won.t|will not) (?:\w+ ){1,4}(?:again|any ?more)\b))"
SOME_TESTS = re.compile(r"(?i)\b(?:test(?! suite)|new|other|remaining|existing|relevant|related|these|those|most)\b")
SOME_OF = re.compile(r"\b(\d+)(?: of | out of |/)(?!\1\b)\d+")
STILL_FAILING = re.compile(r"(?i)\d (?:\w{1,20} )?fail|pre-?existing|unrelated")


class Deed(NamedTuple):
    """`is_own` is for "I have sent" and "has been sent", where "is sent" may only describe something.

    `words` are those around the verb, up to the next "and" or comma.
    """

    verb: str
    is_own: bool
    by_speaker: bool
    words: str


def is_real(sentence: str, at: int) -> bool:
    """Whether the words up to here state a fact, and not a plan, a condition or hearsay."""
    return _UNREAL.search(sentence, 0, at) is None


def deeds_in(sentence: str) -> list[Deed]:
    return list(_deeds(sentence))


def _deeds(sentence: str) -> Iterator[Deed]:
    for match in _DONE.finditer(sentence):
        past = match["verb"].lower()
        is_bare = past in ("valid", "live", "set", "reset") and not match["state"] and "ve " not in match[0]
        if is_bare or not is_real(sentence, match.end()):
            continue
        verb = _IRREGULAR.get(past) or _PLAIN.get(stem(past)) or past
        if stem(verb) in map(stem, _LIGHT):
            verb = next((_NOUNS[word] for word in re.findall("[a-z]+", sentence.lower()) if word in _NOUNS), verb)
        lead = sentence[: match.end()] if match["own"] else match[0]
        at = match.start("verb")
        is_own = bool(_OWN.search(lead) or (not at and sentence[0].isupper())) and not _OF_MESSAGE.search(sentence)
        around = _PARTING.split(sentence[:at])[-1] + _PARTING.split(sentence[at:])[0]
        yield Deed(verb, is_own, is_own and bool(re.search(r"\b(?:I|[Ww]e)\b", lead)), around)
