"""Finds what an English clause forbids or requires."""

import re
from typing import NamedTuple

_START = (
    r"(?:^\W{0,4}|\b(?:but|and|so|just|please|also) |[,:\u2014\u2013-] )"
    r"(?:(?:please|just|you|absolutely|definitely|make sure (?:you|to)) ){0,2}"
)
_NOT_TO = re.compile(
    rf"{_START}(?:do not|don['\u2019]t|never|must not|mustn['\u2019]t|must never|should not|shouldn['\u2019]t|may not"
    r"|are not (?:allowed )?to|under no circumstances|I (?:do not|don['\u2019]t) want (?:you )?to) (?:ever )?"
    r"(?!forget|assume|sweat|try|bother|worry|hesitate|know|have|need|mind|be\b|remember|think|want)"
    r"(?P<verbs>[a-z-]+(?: (?:off|on|out|up|down)\b)?(?:(?:,| or|, or) [a-z]+(?=,| or| \w)){0,3})(?P<rest>.*)",
    re.I,
)
_WITHOUT = re.compile(r"(?i)\bwithout (?P<verbs>(?:modify|chang|touch|edit|delet|restart|reboot)ing)(?P<rest>.*)")
_NONE_OF = re.compile(
    rf"(?:{_START}(?:no(?! (?:need|problem|thank|worr|rush|idea|longer|other|further|more|one|changes?))"
    r"|nothing (?:from|with|by|on)"
    r"|avoid|stay away from|not on|exclude|leave(?= .{1,40} (?:alone|untouched|as it is)))"
    r"|\ballergic to|\bI (?:do not|don['\u2019]t) want any"
    r"|\b(?:can['\u2019]t|cannot) (?:eat|(?:do|make)(?= \w+days?\b))) (?P<rest>.*)",
    re.I,
)
_DRAFT_ONLY = re.compile(
    r"(?i)\b(?:nothing (?:goes|gets sent|is sent|should go)\b|(?:just|only) (?:a )?drafts?\b|drafts? only)"
)
_ONLY = re.compile(
    r"\bonly (?:(?:book|order|buy|use|pick|choose) )?(?:an? )?(?P<a>[\w-]{4,30})|(?P<b>[\w-]{4,30})(?: \w+)? only\b"
    r"|\b(?:must|has to|have to|needs to) be (?:fully )?(?P<c>[\w-]{4,30})",
    re.I,
)
_ENDS = re.compile(
    r"[;!]|\.(?!\w)|\s[\u2014\u2013-]\s|,(?! ?\S+(?: \S+)? ?(?:[,(]|or |and |$))"
    r"|\b(?:because|since|as|until|till|before|without|unless"
    r"|while|when|yet|directly|alone|untouched|please|for now|at all|under any|whatever|though|but|just|yourself)\b",
    re.I,
)
_VAGUE = re.compile(r"(?i)\b(?:any\w*|every\w*|else|ever|existing|etc|files?|out)\b")
ON_HOLD = re.compile(r"(?i)\b(?:until|till|before|without|yet|first|for now)\b")


class Wording(NamedTuple):
    """Any of `verbs` may not be done to any of `things`. Either may be empty."""

    verbs: str
    things: list[str]


def ban_in(clause: str) -> Wording | None:
    if _DRAFT_ONLY.search(clause):
        return Wording("send", [])
    if match := _NOT_TO.search(clause) or _WITHOUT.search(clause) or _NONE_OF.search(clause):
        verbs, rest = match.groupdict().get("verbs", ""), _ENDS.split(match["rest"], 1)[0]
        things = re.split(r"[,()]| or | and | nor ", _VAGUE.sub("", rest))
        if not verbs and max(len(each.split()) for each in things) > 3:
            return None
        return Wording("" if verbs.lower() in ("use", "include", "go", "choose", "pick", "take") else verbs, things)
    return None


def quality_in(clause: str) -> str | None:
    """Return the word in "refundable rates only" or "it must be refundable"."""
    match = _ONLY.search(clause)
    word = match["a"] or match["b"] or match["c"] if match else ""
    return word if re.search(r"(?:able|-\w+ed|fied|free|[ai]n|ic|stop|direct)$", word) else None
