"""Secrets that follow their name in a text, as in `password=…`, `--token …` or "My password is …"."""

import re
import string

from beliefscope.schemas.masking.names import NAME_HINTS, is_secret, secret_length

# The word for a password in other languages.
_FOREIGN = ("kennwort", "wachtwoord", "contraseña", "senha", "пароль", "密码", "パスワード")
_SPOKEN = frozenset({"password", "passwort", "passe", "pw", "pin", *_FOREIGN})
# Words that mean much else, so the value has to look like a password.
_VAGUE = frozenset({"pass", "pw", "auth"})
ASSIGNMENT_HINTS = (*NAME_HINTS, *_FOREIGN, " pin ")

_IN_A_NAME = string.ascii_letters + string.digits + "_-"
_NAME_END = re.compile(r"密码|パスワード|[\w-]{0,40}+")
_VALUE = r"""
    (?: \\"(?:Bearer\ |Basic\ )?((?:[^"\\\n]|\\\\\\"){1,4000}+)
      | "(?:Bearer\ |Basic\ )?((?:[^"\\\n]|\\.){1,4000}+)
      | '(?:Bearer\ |Basic\ )?([^'\n]{1,4000}+)
      | [`“\u2018«]([^`”\u2019»\n]{1,200})[`”\u2019»]
      | \*\*([^\s*]{1,200})\*\*
      | (?:Bearer\ |Basic\ |Token\ )?(?P<bare>[^\s"'\\<\[{`][^\s"'\\<`\uff0c。]{0,4000}+) )"""
_ASSIGNMENT = re.compile(
    r"""(?:\*\*|`)?
    (?: \\?["']?\]? (?::\ ?(?:str|string|String)\b)? [ \t]{0,40} (?P<sign>:=|=>|=(?!=)|:) (?:\*\*)? [ \t]{0,40}
      | \\?["']? (?:,?\s{1,40}|,?\\n\s{0,40}|/><|>\s{0,40}<|:\ ?\{[^{}]{0,200}?)
        \\?["']? [Vv]alue \\?["']? \ ?[:=>] [ \t]{0,40}
      | (?P<comma>\\?["'],\ ?)
      | (?P<space>(?:\ --body|\ {1,40}\|(?=\ {1,40}\S{1,200}\ {1,40}\|))?[^\S\n]{1,40})
      | >(?=[^<]{1,500}</) )"""
    + _VALUE,
    re.VERBOSE,
)
_SENTENCE = re.compile(
    r"""(?: (?:\ (?:for|of|to|on|für|de|da|do|voor|I|we|you)(?:\ [^\s,;]{1,60}){1,4}?)?
        (?:\ (?:(?:has\ been|was|is|is\ now)\ )?(?:re)?(?:set|changed|updated))?
        (?P<verb>['\u2019]s|\ (?:is\ now|is|was|will\ be|should\ be|to|as|ist|lautet|est|es|é|è|—)) (?::\s{1,4}|\ )
      | (?:\ for(?:\ [^\s,;]{1,60}){1,4}?)?:\ | \ ?[是为\uff1aは]\ ? )"""
    + _VALUE,
    re.VERBOSE,
)
_PROSE = re.compile(r"[A-Za-z]{1,20},? [A-Za-z]|https?://|\([a-z]")
# Code and templates that only say where a secret comes from.
_NOT_A_VALUE = re.compile(
    r"(?i:true|false|null|none|str|string|yes|no|read|write)(?:$|\))|password\)?$|\*+$|/(?:home|Users)/|\$(?:[A-Z_]+|\d)$|\$[{(]|\("
    r"|(?:Optional|Annotated|Union)\[|SecretStr\b"
    r"|(?:self|this|os|process|request|req|settings|secrets|tokenizer|var|form)\.[a-z_A-Z]|[A-Za-z_.]{3,80}\((?:$|[)a-z_*{])"
)
# What ends a value in a URL's query, and in a connection string.
_IN_QUERY, _NEXT_SETTING = re.compile(r"[&#]"), re.compile(r";[A-Za-z ]{2,30}(?:=|$)")
# It has digits or a sign inside it, as no word of a sentence does.
_NO_WORD = re.compile(
    r"(?!\d{1,3}[-+%]|[\w.+-]{1,64}@[\w-]{1,64}\.\w|\w{1,9}://)"
    r".{0,40}?(?:[^\W\d]\d|\d[^\W\d]|\d{4}|[!@#$%^&*+?-]\d|\w[@#$%^&*!]\w)"
)
_STRONG = re.compile(r"(?=\S{0,40}[a-z])[^\s/:=]{8,64}")
_PHRASE = re.compile(r"[A-Za-z]{3,20}([-_])[A-Za-z]{3,20}(?:\1[A-Za-z]{3,20}){2,9}")
_OWNED = re.compile(r"(?i:\b(?:my|our|your|the)(?: [\w-]+){0,2} )\Z")
_SENTENCE_END = re.compile(r"""[.,;!]*(?:$|[\n"\\])|[.,;!] | and """)
_DESCRIBES = re.compile(
    r"(?i:[a-z-]*(?:ed|ing|ly|ble|ive|ful|less|correct|valid|secure|safe|known)|wrong|right|weak|strong|empty|blank"
    r"|short|reset|stolen|forgotten|broken|hidden|shown|given|written|there|below|above|ready|private|different"
    r"|optional|necessary|mandatory|temporary|current|unique|important|.{0,4})"
)


def assigned_at(text: str, at: int) -> tuple[int, int] | None:
    """Return the place of the secret, if the hint at `at` is in its name."""
    start, word, end = _name_at(text, at)
    name, before = text[start:end], text[max(start - 40, 0) : start]
    least = 1 if name == "Pwd" or name.lower() in _VAGUE else secret_length(name)
    if least and (match := _ASSIGNMENT.match(text, end)) and (span := _assigned(match, name, before, least)):
        return span
    least = 1 if word in _SPOKEN else secret_length(_with_word_before(text, start, end))
    return _told(match, word, before, least) if least and (match := _SENTENCE.match(text, end)) else None


def may_be_named_at(text: str, at: int) -> bool:
    """Whether the hint at `at` may be in a secret's name. It isn't in `input_tokens`, or in a `key` by itself."""
    start, word, end = _name_at(text, at)
    name = text[start:end]
    if word in _SPOKEN or word in _VAGUE:
        return True
    return bool(secret_length(name) or secret_length(_with_word_before(text, start, end)))


def _name_at(text: str, at: int) -> tuple[int, str, int]:
    """Return where the name starts, what follows from the hint on in lower case, and where it ends."""
    at += text[at] == " "
    rest, lead = _NAME_END.match(text, at), text[max(at - 40, 0) : at]
    assert rest
    start = at - len(lead) + len(lead.rstrip(_IN_A_NAME))
    start += start < at and text[start - 1 : start + 1] in ("\\n", "\\r", "\\t")
    return start, rest[0].lower(), rest.end()


def _with_word_before(text: str, start: int, end: int) -> str:
    """As in "API key". Only that word's end is taken, so that few different names are looked up."""
    lead = text[max(start - 12, 0) : max(start - 1, 0)]
    return f"{lead[len(lead.rstrip(string.ascii_letters)) :]} {text[start:end]}"


def _assigned(match: re.Match[str], name: str, before: str, least: int) -> tuple[int, int] | None:
    text, (start, end) = match.string, match.span(match.lastindex or 0)
    if bare := match["bare"]:
        bare = (_IN_QUERY if before.endswith(("?", "&")) else _NEXT_SETTING).split(bare, 1)[0]
        # As in "reset your password: click here".
        if _NOT_A_VALUE.match(bare.rstrip(",;")) or (match["sign"] == ":" and _PROSE.match(text, start)):
            return None
        end = start + len(bare.rstrip(",;)}."))
    value = text[start:end]
    if name.lower() in _VAGUE and (bare or name != "auth"):
        return (start, end) if _STRONG.fullmatch(value) and _NO_WORD.match(value) else None
    if (match["space"] or match["comma"]) and not name.startswith("--"):
        is_quoted = match["space"] and not bare and least == 1
        if " " in value or not (is_quoted or (len(value) >= 6 and _NO_WORD.match(value))):
            return None
    return (start, end) if is_secret(value, least) else None


def _told(match: re.Match[str], word: str, before: str, least: int) -> tuple[int, int] | None:
    text, (start, end) = match.string, match.span(match.lastindex or 0)
    if not (bare := match["bare"]):
        return (start, end) if match["verb"] and is_secret(text[start:end], least) else None
    value = bare.rstrip(".,;:)?")
    end = start + len(value)
    if len(value) < 4 or "://" in value or _NOT_A_VALUE.match(value) or not is_secret(value, least):
        return None
    if _NO_WORD.match(value) or _PHRASE.fullmatch(value):
        return (start, end) if word != "pin" or value.isdigit() else None
    # A plain word is the password only in "My password is …" and its like, with nothing after it.
    is_stated = word == "password" and text[match.start() : start] in (" is ", " is: ") and _OWNED.search(before)
    return (start, end) if is_stated and _SENTENCE_END.match(text, end) and not _DESCRIBES.fullmatch(value) else None
