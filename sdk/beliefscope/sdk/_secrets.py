"""How secrets are recognised: by the name that they are kept under, or by their shape."""

import re
from functools import lru_cache

from beliefscope.schemas.belief import name_words

_ALWAYS = re.compile(
    r"(?:^| )(?:password|passwords|passwd|passphrase|secret|secrets|apikey|cvv|cvc"
    r"|(?:api|access|secret|private|signing|encryption) keys?|(?:access|refresh|auth|api|id|bearer|session) tokens?)$"
)
# These also name plain things: a currency token, an authorization that is "approved".
_WHEN_LONG = re.compile(r"(?:^| )(?<!page )(?<!next )(?:token|authorization|cookies?|credentials?|pwd)$")
_LONG = 12

# Each alternative has one group, which is the secret.
SECRET_TEXT = re.compile(
    r"""
    (-----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY-----(?s:.*?)(?:-----END\ [A-Z ]{0,20}PRIVATE\ KEY-----|\Z))
    | (?<![\w-])(
        (?:sk|rk)[-_][\w-]{20,} | (?:AKIA|ASIA)[A-Z0-9]{16}\b | gh[pousr]_\w{30,} | github_pat_\w{30,}
        | glpat-[\w-]{20,} | xox[abeprs]-[\w-]{10,} | AIza[\w-]{35} | hf_[A-Za-z0-9]{30,}
        | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*
      )
    | \b[Bb]earer\ +([\w.~+/-]{16,}=*)
    | \b(?i:authorization)["']?:\ *["']?Basic\ +([\w+/]{8,}=*)
    | ://[^\s/:@]{0,200}:([^\s/@]{1,200})@
    | (?i:passw(?:or)?d|passphrase|secret|(?:api|access|secret|private)[-_]?key|(?:access|refresh|auth|api)[-_]?token)
      \\?["']?\ {0,3}[:=]\ {0,3}
      (?:\\?"([^"\\\n]{1,500}) | '([^'\n]{1,500})
        # A plain word with more words after it is prose: "reset your password: click here".
        | (?!(?<=:\ )[A-Za-z]{1,20}\ [A-Za-z])([^\s"'\\,;&\[{]{4,500}))
    | (?i:(?<!page_)(?<!page)(?<!next_)(?<!next)token)["']?\ {0,3}[:=]\ {0,3}["']?([\w.~+/-]{16,500})
    """,
    re.VERBOSE,
)
# Far cheaper than the pattern, which can't match without one of these.
_HINTS = (
    *("key", "token", "secret", "passw", "passphrase", "bearer", "basic", "://", "eyj", "akia", "asia", "aiza"),
    *("sk-", "sk_", "rk-", "rk_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat", "glpat-", "xox", "hf_"),
)


def may_hold_secret(text: str) -> bool:
    lowered = text.lower()
    return any(hint in lowered for hint in _HINTS)


@lru_cache(maxsize=4096)
def secret_length(name: str) -> int | None:
    """The length from which a value under this name or dotted key is a secret, if it ever is."""
    parts = [" ".join(name_words(part)) for part in name.split(".")]
    if any(map(_ALWAYS.search, parts)):
        return 1
    return _LONG if any(map(_WHEN_LONG.search, parts)) else None
