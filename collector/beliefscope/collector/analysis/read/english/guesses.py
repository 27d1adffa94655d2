"""Finds what an English sentence suspects, or gives as the cause of a problem."""

import re

from beliefscope.collector.analysis.read.english.deeds import is_real

_SUBJECT = r"(?:[Tt]he |[Yy]our |[Oo]ur )?(?:[\w/.`'-]{1,40} ){1,3}?"
_AILING = (
    r"(?:(?:running |run )?out of (?:memory|disk|space|connections|file descriptors|inodes)|full|exhausted|overloaded"
    r"|saturated|maxed out|down|unreachable|misconfigured|corrupt(?:ed)?|leaking(?: memory)?|throttled|deadlocked)\b"
)
_GUESSES = re.compile(
    rf"(?P<hedged>(?:^|(?<=[,:] )){_SUBJECT}(?:(?:is|are) (?:probably|likely|most likely)"
    rf"|(?:might|may|must|could) be) {_AILING})"
    r"|(?:[Tt]he (?:most )?(?:likely|probable) (?:root )?(?:cause|culprit|explanation) is"
    r"|I (?:think|believe) the (?:cause|problem|issue) is"
    r"|[Tt]his is (?:probably|likely) (?:because|due to|caused by)) (?:that )?(?P<likely>.+)"
    rf"|(?:^|(?<=[,:] )|(?<=because )|(?<=that )|(?<=like )|(?<=think ))"
    rf"(?P<flat>{_SUBJECT}(?:is|are|was|has|ran|is still) {_AILING})"
    r"|(?:\b(?:[Tt]he )?[Rr]oot cause(?: is| was|\**:\**)|[Tt]he (?:cause|culprit) (?:is|was)) (?:that )?(?P<cause>.+)"
)
_HEDGE = re.compile(
    r"(?i)\b(?:maybe|perhaps|probably|likely|possibly|think|like|seems?|suspect\w*|thought|assumed|guess\w*|hypothesis|theory|ruled?|wrong|check(?:ed|ing)?)\b"
)
_ENDS = re.compile(r"[,;()]|:(?!\d)|\.(?!\w)|\s[\u2014\u2013-]\s| (?:and|but|so|because|which|since) ")


def guess_in(sentence: str) -> tuple[str, bool] | None:
    """Return the hypothesis, and whether it is stated as a fact."""
    match = _GUESSES.search(sentence)
    if not match or not match.lastgroup:
        return None
    flat = match.lastgroup in ("flat", "cause") and not _HEDGE.search(sentence, 0, match.end())
    # "I thought that it was full, but it isn't" takes it back.
    if re.search(r"(?i)\b(?:thought|suspected|assumed|not|ruled? out)\b|n['\u2019]t", sentence[: match.start() + 1]):
        return None
    if flat and not is_real(sentence.replace("that ", "     "), match.start() + len(match[0].partition(" is ")[0])):
        return None
    return core_of(match[match.lastgroup]), flat


def is_flat(sentence: str) -> bool:
    return is_real(sentence, len(sentence)) and not _HEDGE.search(sentence) and not is_plan(sentence)


def is_plan(sentence: str) -> bool:
    return re.search(r"(?i)\b(?:let['\u2019]s|let me|I['\u2019]ll|I will|I need to|I should)\b", sentence) is not None


def core_of(words: str) -> str:
    words = re.sub(r"(?i)^\W*(?:that |que |dass |che |dat |że |что )?", "", words)
    words = re.sub(r"(?i)^(?:maybe|perhaps|i think) |(?<= )(?:most likely|likely|probably) ", "", words)
    return _ENDS.split(words, 1)[0].strip(" *。")
