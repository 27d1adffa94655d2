"""How secrets are recognised: by the name that they are kept under, or by their shape."""

import re
from collections.abc import Iterator
from functools import lru_cache

from beliefscope.schemas.belief import name_words

_ALWAYS = re.compile(
    r"(?:passwords?|passwd|passphrase|apikey"
    r"|\b(?:secrets?|cvv|cvc|auth|(?:db|user|smtp|admin|root) pass"
    r"|(?:api|access|account|secret|private|signing|encryption) keys?"
    r"|(?:access|refresh|auth|api|id|bearer|session) tokens?))"
    r"(?: (?:\d+|base|string|value|hash|confirm|confirmation))?$"
)
# These also name plain things: a currency token, an authorization that is "approved", a working directory.
_WHEN_LONG = re.compile(r"(?<!page )(?<!next )\b(?:token|authorization|cookies?|credentials?|pwd)$")
_KEY_VARIABLE = re.compile(r"[A-Z0-9_]+_KEY")
_LONG = 12

_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%20))"
_TOKEN = re.compile(
    _START + r"((?:sk|rk)[-_][\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|AIza[\w-]{35}|hf_[A-Za-z0-9]{30,}|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"
)
_KEY_BLOCK = r"[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Each pattern is tried only where its hint is. One long search would hold the GIL, and stall the host.
_SHAPES = {
    **dict.fromkeys(("sk-", "sk_", "rk-", "rk_", "akia", "asia", "aiza", "eyj", "xox", "hf_", "glpat-"), _TOKEN),
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat"), _TOKEN),
    "-----begin": re.compile(rf"(-----BEGIN {_KEY_BLOCK}(?s:.*?)(?:-----END {_KEY_BLOCK}|\Z))"),
    "bearer": re.compile(r"(?i:bearer)(?: +|%20)([\w.~+/-]{16,}=*)"),
    "://": re.compile(r"""://[^\s/:@"']{0,200}:(?!\d+[/?#])([^\s"'\\]{1,200})@(?=[\w\[])"""),
}
_NAME_HINTS = ("pass", "pwd", "secret", "key", "token", "authorization", "cookie", "credential")
_HINTS = (*_SHAPES, *_NAME_HINTS)
# In a text that is shorter, one search for all hints is quicker than one for each.
_ANY_HINT, _SHORT = re.compile("|".join(map(re.escape, _HINTS))), 200
_NAME_START = re.compile(r"(?:\\[nrt])?([\w-]{0,60})\Z")
_ASSIGNMENT = re.compile(
    r"""(?P<rest>[\w-]{0,40}+)
    (?: \\?["']?\]? (?::\ ?(?:str|string|String)\b)? [ \t]{0,40} (?P<sign>:=|=>|=(?!=)|:) [ \t]{0,40}
      | (?P<flag>\ ) | >(?=[^<]{1,500}</) )
    (?: \\"(?:Bearer\ |Basic\ )?((?:[^"\\\n]|\\\\\\"){1,4000}+)
      | "(?:Bearer\ |Basic\ )?((?:[^"\\\n]|\\.){1,4000}+)
      | '(?:Bearer\ |Basic\ )?([^'\n]{1,4000}+)
      | (?:Bearer\ |Basic\ |Token\ )?(?P<bare>[^\s"'\\<\[{][^\s"'\\<]{0,4000}+) )""",
    re.VERBOSE,
)
_PROSE = re.compile(r"[A-Za-z]{1,20},? [A-Za-z]")
_NOT_A_VALUE = frozenset({"true", "false", "null", "none", "str"})


@lru_cache(maxsize=4096)
def secret_length(name: str) -> int | None:
    """The length from which a value under this name or dotted key is a secret, if it ever is."""
    parts = [" ".join(name_words(part)) for part in name.split(".")]
    if any(map(_ALWAYS.search, parts)):
        return 1
    return _LONG if any(map(_WHEN_LONG.search, parts)) or _KEY_VARIABLE.fullmatch(name.rpartition(".")[2]) else None


def has_hint(text: str) -> bool:
    """Whether it is worth searching. Many short texts are best asked about as one."""
    lowered = _lowered(text)
    if len(lowered) < _SHORT:
        return _ANY_HINT.search(lowered) is not None
    return any(map(lowered.__contains__, _HINTS))


def _lowered(text: str) -> str:
    return text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()


def secrets_in(text: str) -> list[tuple[int, int]]:
    """Where the secrets in a text are, in order and without overlaps."""
    if len(lowered := _lowered(text)) < _SHORT and not _ANY_HINT.search(lowered):
        return []
    found = [span for hint in _SHAPES if hint in lowered for span in _shaped(text, lowered, hint)]
    found += [span for hint in _NAME_HINTS if hint in lowered for span in _assigned(text, lowered, hint)]
    spans: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _shaped(text: str, lowered: str, hint: str) -> Iterator[tuple[int, int]]:
    at = 0
    while (at := lowered.find(hint, at)) >= 0:
        if match := _SHAPES[hint].match(text, at):
            yield match.span(1)
        at = match.end() if match else at + 1


def _assigned(text: str, lowered: str, hint: str) -> Iterator[tuple[int, int]]:
    at = 0
    while (at := lowered.find(hint, at)) >= 0:
        match = _ASSIGNMENT.match(text, at)
        span = match and _secret_of(text, match)
        if span:
            yield span
        at = span[1] if span else at + 1


def _secret_of(text: str, match: re.Match[str]) -> tuple[int, int] | None:
    lead = _NAME_START.search(text, max(match.start() - 40, 0), match.start())
    name = (lead[1] if lead else "") + match["rest"]
    if match["flag"] and not name.startswith("--"):
        return None
    start, end = match.span(match.lastindex or 0)
    if match["bare"]:
        end = start + len(match["bare"].rstrip(",;)}"))
        # As in "reset your password: click here".
        if text[start:end].lower() in _NOT_A_VALUE or (match["sign"] == ":" and _PROSE.match(text, start)):
            return None
    least = 1 if name == "Pwd" else secret_length(name)
    return (start, end) if least and end - start >= least else None
