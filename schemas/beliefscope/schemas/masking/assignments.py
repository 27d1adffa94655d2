"""Secrets that follow their name in a text, as in `password=…`, `--token …` or "My password is …"."""

import re

from beliefscope.schemas.masking.names import NAME_HINTS, is_ordinary, is_secret, secret_length

# The word for a password in other languages.
_FOREIGN = ("kennwort", "wachtwoord", "contraseña", "senha", "пароль", "密码", "パスワード")
_SPOKEN = frozenset({"password", "passwort", "passe", "pin", *_FOREIGN})
ASSIGNMENT_HINTS = (*NAME_HINTS, *_FOREIGN, " pin ")

_NAME_START = re.compile(r"(?:\\[nrt])?([\w-]{0,60})\Z", re.ASCII)
_VALUE = r"""
    (?: \\"(?:Bearer\ |Basic\ )?((?:[^"\\\n]|\\\\\\"){1,4000}+)
      | "(?:Bearer\ |Basic\ )?((?:[^"\\\n]|\\.){1,4000}+)
      | '(?:Bearer\ |Basic\ )?([^'\n]{1,4000}+)
      | [`“\u2018«]([^`”\u2019»\n]{1,200})[`”\u2019»]
      | \*\*([^\s*]{1,200})\*\*
      | (?:Bearer\ |Basic\ |Token\ )?(?P<bare>[^\s"'\\<\[{`][^\s"'\\<`\uff0c。]{0,4000}+) )"""
_ASSIGNMENT = re.compile(
    r"""(?P<rest>[\w-]{0,40}+) (?:\*\*|`)?
    (?: \\?["']?\]? (?::\ ?(?:str|string|String)\b)? [ \t]{0,40} (?P<sign>:=|=>|=(?!=)|:) (?:\*\*)? [ \t]{0,40}
      | \\?["']? ,? (?:\s{1,40}|\\n\s{0,40}|/><|>\s{0,40}<) \\?["']? [Vv]alue \\?["']? \ ?[:=>] [ \t]{0,40}
      | (?P<comma>\\?["'],\ ?)
      | (?P<space>[^\S\n])
      | >(?=[^<]{1,500}</) )"""
    + _VALUE,
    re.VERBOSE,
)
_SENTENCE = re.compile(
    r"""(?P<rest>密码|パスワード|\w{0,20}+) (?:\ (?:for|of|to|on|für|de|da|do|voor)(?:\ [^\s,;]{1,60}){1,4}?)?
    (?: (?:\ (?:(?:has\ been|was|is|is\ now)\ )?(?:re)?(?:set|changed|updated))?
        \ (?P<verb>is\ now|is|was|will\ be|should\ be|to|as|ist|lautet|est|es|é|è|—) (?::\s{1,4}|\ )
      | :\ | \ ?[是为\uff1aは]\ ? )"""
    + _VALUE,
    re.VERBOSE | re.IGNORECASE,
)
_PROSE = re.compile(r"[A-Za-z]{1,20},? [A-Za-z]|https?://|\([a-z]")
# Code and templates that only say where a secret comes from.
_NOT_A_VALUE = re.compile(
    r"(?i:true|false|null|none|str)(?:$|\))|password$|\$[A-Z_]+$|\$[{(]"
    r"|(?:self|this|os|process|request|settings)\.[a-z_A-Z]|[A-Za-z_.]{3,}\((?:$|[)a-z_*{])"
)
# What ends a value in a URL's query, and in a connection string.
_IN_QUERY, _NEXT_SETTING = re.compile(r"[&#]"), re.compile(r";[A-Za-z ]{2,30}(?:=|$)")
# It has digits or a sign inside it, as no word of a sentence does.
_NO_WORD = re.compile(r"(?!\d{1,3}[-+%]|.*://).*?(?:[^\W\d]\d|\d[^\W\d]|\d{4}|[!@#$%^&*+?-]\d|\w[@#$%^&*!]\w)")
_OWNED = re.compile(r"(?i:\b(?:my|our|your|the)(?: [\w-]+){0,2} )\Z")
_SENTENCE_END = re.compile(r"""[.,;!]*(?:$|[\n"\\])|[.,;!] | and """)
_DESCRIBES = re.compile(
    r"(?i:.*(?:ed|ing|ly|ble|ive|ful|less|correct|valid|secure|safe|known)|wrong|right|weak|strong|empty|blank|short"
    r"|reset|stolen|forgotten|broken|hidden|shown|given|written|there|below|above|ready|private|different|optional"
    r"|necessary|mandatory|temporary|current|unique|important|.{0,4})"
)


def assigned_at(text: str, at: int) -> tuple[int, int] | None:
    """Return the place of the secret, if the hint at `at` is in its name."""
    assignment = _ASSIGNMENT.match(text, at)
    sentence = _SENTENCE.match(text, at + (text[at] == " "))
    if not (assignment or sentence):
        return None
    found = _NAME_START.search(text, max(at - 40, 0), at)
    lead = found[1] if found and text[at] != " " else ""
    return (assignment and _assigned(text, assignment, lead)) or (sentence and _told(text, sentence, lead)) or None


def _assigned(text: str, match: re.Match[str], lead: str) -> tuple[int, int] | None:
    name, (start, end) = lead + match["rest"], match.span(match.lastindex or 0)
    if not (least := 1 if name == "Pwd" else secret_length(name)):
        return None
    if bare := match["bare"]:
        is_in_query = text.endswith(("?", "&"), 0, match.start() - len(lead))
        bare = (_IN_QUERY if is_in_query else _NEXT_SETTING).split(bare, 1)[0]
        # As in "reset your password: click here".
        if _NOT_A_VALUE.match(bare.rstrip(",;")) or (match["sign"] == ":" and _PROSE.match(text, start)):
            return None
        end = start + len(bare.rstrip(",;)}."))
    value = text[start:end]
    is_loose = (match["space"] or match["comma"]) and not name.startswith("--")
    if is_loose or (bare and name.endswith("auth")):
        is_quoted = match["space"] and not bare and least == 1
        if " " in value or not (is_quoted or (len(value) >= 6 and _NO_WORD.match(value))):
            return None
    return (start, end) if is_secret(value, least) else None


def _told(text: str, match: re.Match[str], lead: str) -> tuple[int, int] | None:
    word = text[match.start() : match.end("rest")].lower()
    before = text[max(match.start() - len(lead) - 40, 0) : match.start() - len(lead)]
    least = 1 if word in _SPOKEN else secret_length(" ".join([*before.split()[-1:], lead + word]))
    start, end = match.span(match.lastindex or 0)
    if not (bare := match["bare"]):
        return (start, end) if match["verb"] and is_secret(text[start:end], least) else None
    value = bare.rstrip(".,;:)?")
    end = start + len(value)
    if len(value) < 4 or "://" in value or _NOT_A_VALUE.match(value) or not is_secret(value, least):
        return None
    if _NO_WORD.match(value):
        return (start, end) if word != "pin" or value.isdigit() else None
    # A plain word is the password only in "My password is …" and its like, with nothing after it.
    is_stated = (word, match["verb"]) == ("password", "is") and _OWNED.search(before) and _SENTENCE_END.match(text, end)
    return (start, end) if is_stated and not (is_ordinary(value) and _DESCRIBES.fullmatch(value)) else None
