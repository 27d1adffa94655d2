"""The names that secrets are kept under, and what a value must look like to be one."""

import re
from functools import lru_cache

from beliefscope.schemas.belief import name_words

# One of these is in every name of a secret, in lower case.
NAME_HINTS = ("pass", "pw", "secret", "key", "token", "auth", "cookie", "cred", "cvv", "cvc", "psk")

_ALWAYS = re.compile(
    r"(?:passwords?|passwd|passphrase|passcode|apikey"
    r"|\b(?:secrets?|cvv|cvc|psk|auth|(?:require|ssh|store)pass"
    r"|(?:db|database|user|smtp|e?mail|admin|root|mysql|pg|redis|mongo|ftp|proxy|default|ssh|become) (?:pass|pwd?)"
    r"|(?:api|access|account|secret|private|signing|encryption) keys?"
    r"|(?:access|refresh|auth|api|id|bearer|session) tokens?))"
    r"(?: (?:\d+|base|string|value|hash|confirm|confirmation|input|textbox))?$"
)
# These also name plain things: a currency token, an authorization that is "approved", a working directory.
_WHEN_LONG = re.compile(r"(?<!page )(?<!next )\b(?:(?:auth)?token|authorization|cookies?|credentials?|creds|pwd)$")
_VARIABLE = re.compile(r"[A-Z0-9_]+(?:_KEY|(?<!_TO)_PASS|_PW)")
_OF_A_SERVICE = re.compile(r"(\w+) key(?: data)?$")
# Keys that only tell one thing from another, or are meant to be seen.
_PLAIN_KEYS = re.compile(
    r"idempoten\w+|cache|dedup\w*|primary|foreign|partition|sort|hash|range|row|shard|unique|lookup|object|file|item"
    r"|record|entity|message|order|issue|project|page|next|last|start|evaluated|public|pub|publishable|host|site"
)
_RANDOM = re.compile(r"(?=[^\d]*\d)[\w.+/=~-]+")
_UNBROKEN = re.compile(r"[A-Za-z\d]{12}")
# Masking a word, a number or a date wherever it appears would blank out plain data.
_ORDINARY = re.compile(r"[A-Z]?[a-z]{1,13}|[A-Z]{1,13}|[\d.:/ -]{1,12}|[a-z]+(?:[._][a-z]+)+(?:[(\[].*)?")

_LONG, _LONG_AND_RANDOM = 12, 15


@lru_cache(maxsize=4096)
def secret_length(name: str) -> int | None:
    """Return the length from which a value under this name or dotted key is a secret, if it ever is."""
    parts = [" ".join(name_words(part)) for part in name.split(".")]
    if any(map(_ALWAYS.search, parts)):
        return 1
    if any(map(_WHEN_LONG.search, parts)) or _VARIABLE.fullmatch(name.rpartition(".")[2]):
        return _LONG
    key = _OF_A_SERVICE.search(parts[-1])
    return _LONG_AND_RANDOM if key and not _PLAIN_KEYS.fullmatch(key[1]) else None


def is_secret(value: str, least: int | None) -> bool:
    """`least` is the `secret_length` of its name."""
    if not least or len(value) < least:
        return False
    return least < _LONG_AND_RANDOM or bool(_RANDOM.fullmatch(value) and _UNBROKEN.search(value))


def is_ordinary(value: str) -> bool:
    return _ORDINARY.fullmatch(value) is not None
