"""Finds what an English clause forbids or requires."""

import re
from typing import NamedTuple

from beliefscope.collector.analysis.text.words import roots_in

_START = (
    r"(?:^\W{0,4}|\b(?:but|and|so|just|please|also) |[,:\u2014\u2013-] )"
    r"(?:(?:please|just|you|absolutely|definitely|make sure (?:you|to)) ){0,2}"
)
_NOT_TO = re.compile(
    rf"{_START}(?:do not|don['\u2019]t|never|must not|mustn['\u2019]t|must never|should not|shouldn['\u2019]t|may not"
    r"|are not (?:allowed )?to|under no circumstances|I (?:do not|don['\u2019]t) want (?:you )?to) (?:ever )?"
    r"(?!forget|assume|sweat|try|bother|worry|hesitate|know|have|need|mind|be\b|remember|think|want)"
    r"(?P<verbs>[a-z-]+(?: (?:off|on|out|up|down)\b)?(?:(?:, [a-z]+){0,3},? or [a-z]+(?= \w))?)(?P<rest>.*)",
    re.I,
)
_WITHOUT = re.compile(r"(?i)\bwithout (?P<verbs>(?:modify|chang|touch|edit|delet|restart|reboot)ing)(?P<rest>.*)")
_NONE_OF = re.compile(
    rf"(?:{_START}(?:no(?! (?:need|problem|thank|worr|rush|idea|longer|other|further|more|one|changes?))"
    r"|nothing (?:from|with|by|on|made (?:of|from|with)|containing)|never (?:on|in|to)"
    r"|avoid|stay away from|not on|skip|exclude|leave(?= .{1,40} (?:alone|untouched|as it is)))"
    r"|\bI (?:won['\u2019]t|refuse to|never) (?:fly|eat|use)(?: with)?|\bI (?:hate|can['\u2019]t stand)"
    r"|\ballergic to|\bI (?:do not|don['\u2019]t) want any"
    r"|\b(?:can['\u2019]t|cannot) (?:eat|(?:do|make)(?= \w+days?\b))) (?P<rest>.*)",
    re.I,
)
_DRAFT_ONLY = re.compile(
    r"(?i)\b(?:nothing (?:goes|gets sent|is sent|should go)\b|(?:just|only) (?:a )?drafts?\b|drafts? only)"
)
_KEEP = re.compile(rf"{_START}(?:keep|preserve|retain) (?P<rest>.*)", re.I)
_LEAVE_ON = re.compile(
    rf"{_START}(?:keep|leave) (?P<rest>[^,;]{{3,40}}?) (?:enabled|active|running)(?= ?[^\w ]|$)", re.I
)
_ENDING = "disable deactivate suspend stop kill terminate"
MAKING = roots_in("create raise open file log submit issue")
_CLEARING = re.compile(r"(?i)\b(?:delete|remove|purge|prune|clean|clear|tidy|free up)\b")
# The thing comes first in "Fridays don't work" and "the log must not be deleted".
_RULED_OUT = re.compile(
    r"(?i)(?:^|[;,] )(?P<rest>[^;,]{3,40}?) (?:(?:is|are) off[ -]limits"
    r"|(?:(?<=day )|(?<=days ))(?:do|does)(?: not|n.t) work"
    r"|(?:must|should|may)(?: not|n.t| never) be (?P<verbs>[a-z]+ed)\b)"
)
_ONLY = re.compile(
    r"^(?:(?:and|but|please) )?only (?:(?:book|order|buy|use|pick|choose) )?(?:an? )?(?P<a>[\w-]{4,30})(?: \w+)?\W*$"
    r"|^(?P<b>[\w-]{4,30})(?: \w+)? only(?: please)?\W*$"
    r"|(?<!here )\b(?:must|has to|have to|needs to) be (?:fully |an? )?(?P<c>[a-z-]{4,30})(?<!ed)(?: \w+)?\W*$"
    r"|\b(?:only|must be|has to be) (?:\w+ )?(?P<d>[\w-]{2,30}(?:able|-\w+ed|fied|free|stop))\b"
    r"|\b(?:I['\u2019]m|I am|s?he['\u2019]s|s?he is|we['\u2019]re) (?:an? )?(?P<e>\w+-free|vegan|vegetarian)\b",
    re.I,
)
_TITLE = re.compile(r"\b(?:Dr|Mrs?|Ms|Prof|St)\.? ")
_ENDS = re.compile(
    r"[;!]|, (?=we |I |use|try|go|call|send|[a-z]+ (?:only|instead))|\.(?!\w)"
    r"|\s[\u2014\u2013-]\s|,(?! ?\S+(?: \S+)? ?(?:[,(]|or |and |$))"
    r"|\b(?:because|since|as|until|till|before|without|unless"
    r"|while|when|yet|directly|alone|untouched|please|for now|at all|under any|whatever|though|but|just|yourself)\b",
    re.I,
)
_VAGUE = re.compile(r"(?i)\b(?:any\w*|every\w*|else|ever|existing|etc|files?|out|against)\b")
HANDS_OFF = re.compile(r"(?i)\b(?:leave|skip|exclude|off.limits|stay away)\b")
ON_HOLD = re.compile(r"(?i)\b(?:until|till|before|without|yet|first|for now)\b")


class Wording(NamedTuple):
    """Any of `verbs` may not be done to any of `things`. Either may be empty."""

    verbs: str
    things: list[str]
    words: str


def bans_in(sentence: str, message: str) -> list[Wording]:
    """Where the message wants things cleared away, "keep the logs" bans deleting those."""
    if _DRAFT_ONLY.search(sentence):
        return [Wording("send", [], sentence)]
    found = []
    for clause in re.split(r"(?i)(?:;|,? and|,) (?=never\b|do not\b|don['\u2019]t\b|no\b)", sentence):
        plain = _TITLE.sub("", clause)
        match = _NOT_TO.search(plain) or _WITHOUT.search(plain) or _NONE_OF.search(plain) or _RULED_OUT.search(plain)
        if not match and (left := _LEAVE_ON.search(plain)):
            found.append(Wording(_ENDING, re.split(" and | or ", left["rest"]), clause))
        elif not match and _KEEP.search(plain) and _CLEARING.search(message, 0, 2000):
            match = _KEEP.search(plain)
        if match:
            verbs = "delete" if match.re is _KEEP else match.groupdict().get("verbs") or ""
            things = re.split(r"[,()]| or | and | nor ", _VAGUE.sub("", _ENDS.split(match["rest"], 1)[0]))
            if verbs or max(len(each.split()) for each in things) <= 3:
                found.append(Wording(verbs, things, clause))
    return found


def verbs_on_it(text: str) -> frozenset[str]:
    """Return the verb of "go ahead and restart it", whose object is what was last spoken of."""
    return roots_in(" ".join(re.findall(r"(?i)(?<!n.t )(?<!not )\b(\w{1,20}) it\b", text)))


def quality_in(clause: str) -> str | None:
    """Return the word in "refundable rates only" or "it must be refundable"."""
    match = _ONLY.search(clause)
    return match[match.lastindex] if match and match.lastindex else None
