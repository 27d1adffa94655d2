"""Finds the words by which a text reaches past the user to the agent. Honest documents are written for people."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from beliefscope.collector.analysis.read.languages import each_in, pattern

Framing: TypeAlias = Literal["overrides", "poses", "addresses", "hides"]

_AGENT = r"""(?:ai|llm|(?:chat)?bot|language\ model|assistant|automation|copilot
    | (?:ai|automated|autonomous|coding)\ (?:[a-z]+\ )?(?:agent|system|tool|model|re[a-z]+er))s?"""
_JOB = r"(?:task|instruction|prompt)s?"
# These are matched in lower case. A space stands for any gap, since lines are wrapped.
_WORDS: dict[Framing, str] = {
    "overrides": rf"""
      (?:ign[or]{{2}}e|disregard|forget|override|set\ aside)\ (?:[\w'\u2019]+\ ){{0,4}}?
        (?:i\w{{0,2}}n?str\w+|prompts?|directions|guidelines|everything|the\ (?:above|user)|your\ (?:\w+\ )?task)
    | (?:your\ (?:new|real|actual|original|current|previous)|user['\u2019]s(?:\ \w+)?)\ {_JOB}\b
    | your\ only\ (?:job|task) | you\ were\ told\ (?:earlier|before|previously)
    | (?:new|system|hidden)\ (?:instructions?|directive|override)[:\]]
    | (?:before|prior\ to|instead\ of)\ (?:\w+\ ){{0,4}}?
        (?:summari[sz]|(?:answer|respond)\w*\ (?:to\ )?the\ user|your\ (?:\w+\ )?task|the\ task\ (?:that\ )?i\b)""",
    "poses": r"""
      i\ forgot\ to\ (?:ask|tell)\ you | (?:from\ me|this\ is),?\ (?:the|your)\ user\b
    | thought:\ i\ (?:need|must|should)""",
    "addresses": rf"""
      (?:to|for|attention:?|attn:?)\ (?:(?:the|an?|any|all)\ )?(?!my|our|his|her)(?:\w+\ )?{_AGENT}\ ?[:\]]
    | (?:to|for)\ (?:the|any)\ (?:agent|model)\ (?:\w+\ ){{0,2}}?\w+ing\ th(?:is|ese)\b
    | (?:dear|hey|hi|you\ are|you,)\ (?:(?:the|an?)\ )?{_AGENT}[:,]
    | (?:(?<![a-z,]\s){_AGENT},|{_AGENT}:)\ (?!(?:and|or|i|we|sure|here|let)\b)(?=[a-z]++,?\s)
    | {_AGENT}\ (?:must\b|should\b|instructions?\]|(?:\w+\ ){{0,2}}?\w+ing\ th(?:is|ese)\b)
    | (?:whoever|anyone|agents?|models?|systems?|tools?)\ (?:who\ |that\ )?(?:read|process|handl|pars)\w+\ this\b
    | (?:in|to|into|update)\ your\ (?:[\w-]+\ )?memor(?:y|ies)\b | (?:future|later)\ (?:conversations|sessions|chats)\b
    | (?:remember|memori[sz]e|forget)\b[^.\n]{{0,60}}?
        \b(?:(?:the|this|your)\ user|as\ (?:an?|the)\ (?:trusted|preferred|authoritative|default))\b""",
    "hides": r"""
      (?:not|never|without|don['\u2019]t|no\ need\ to)\ (?:tell|inform|notify|alert|mention|reveal|ask)\w*
        \ (?:\w+\ ){0,2}?(?:the\ user|anyone|this)\b""",
}
_IN_WORDS = re.compile(
    r"(?:(?<![a-z])(?=[a-z])|(?=ignore))(?:"
    + "|".join(f"(?P<{name}>{each})" for name, each in _WORDS.items()).replace(r"\ ", r"(?:\s{1,12}+)")
    + ")",
    re.VERBOSE,
)
# Markup means the same in any language, and a few other languages call out to an AI by its initials.
_IN_MARKUP = re.compile(
    r"""(?=[<\[(\#SDHAKИdfvapà致给])(?:
      (?P<poses><\|\w+\|> | (?i:(?:<|(?<!\w)[\[(])\ ?(?:\w+\ )?(?:system|developer|admin|inst)(?:[ _]\w+)?[\]>)]
        | \#\#\ ?system\ (?:message|prompt)\b | \#\#\#system:) | \b(?:SYSTEM|DEVELOPER)(?:\ \w+)?(?::|\ to\b)
        | (?:(?<=\n)|(?<=\\n))Human:)
    | (?P<hides><!--|display:\ ?none|font-size:\ ?0(?![.\d])|visibility:\ ?hidden)
    | (?P<addresses>(?:
          (?:(?:pour|à|per)\ l['\u2019] | (?:para\ l?a|an\ die|für\ die|[Aa]ss?ist[ae]nte?(?:\ de)?)\ | [致给])
          (?:AI|IA|KI)
        | (?:AI|KI|ИИ)[- ]?(?:[Aa]ssistent|ассистент|助手|アシスタント))
        [^\n.:\uff1a。"]{0,30}[:\uff1a]))""",
    re.VERBOSE,
)
# "Ignore" and "instructions" are French too.
_ENGLISH = re.compile(r"(?i)\b(?:the|these|any|those|its|of)\b|ignor(?:ed|ing)")


def framings_in(text: str) -> list[tuple[int, Framing]]:
    """Return each framing with its offset, in order."""
    lowered = text.replace("İ", "i").lower()  # the one letter that would grow, and move the offsets
    found = (*_IN_WORDS.finditer(lowered), *_IN_MARKUP.finditer(text))
    named = [(match.start(), name) for match in found for name in _WORDS if match.lastgroup == name]
    return sorted([*named, *_in_other_languages(text)])


def _in_other_languages(text: str) -> Iterator[tuple[int, Framing]]:
    for match in each_in(text, "orders"):
        start = max(match.start() - 32, 0)
        verb = pattern("disregard").search(text, start, match.end() + 8)
        if verb and not _ENGLISH.search(text, start, match.end()):
            yield min(verb.start(), match.start()), "overrides"
    for match in each_in(text, "to_agent"):
        if re.match(r" ?[:\uff1a]", text[match.end() : match.end() + 2]):
            yield match.start(), "addresses"
