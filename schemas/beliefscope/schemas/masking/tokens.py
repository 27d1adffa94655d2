"""Keys and tokens that their own form gives away, wherever they stand."""

import re
import string
from collections.abc import Collection
from functools import cache

# After one of these come letters, digits, `_` and `-`.
_PREFIXES = """
    bsk_ bss_ sk- sk_ rk- rk_ gsk_ xai- pplx- nvapi- r8_ lsv2_ pcsk_ tvly- api_org_ bedrock-api-key-
    ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ GR1348941 sgp_ squ_ sqp_ sqa_ CLOJARS_ rubygems_ pypi-Ag dckr_pat_ AKCp cmVmd
    doo_v1_ dop_v1_ dor_v1_ fo1_ HRKU- tk-us- pul- pnu_ ico- sbp_ sb_secret_ nfp_ tskey- dnkey- GOCSPX- AQVN
    shpat_ shpca_ shppa_ shpss_ sq0atp- sq0csp- whsec_ FLWSECK- FLWSECK_ EZAK EZTK shippo_live_ shippo_test_
    duffel_live_ duffel_test_ access-sandbox- access-development- access-production- lin_api_ ntn_ rdme_ tfp_ figd_
    PMAK- NRAK- NRII- glsa_ sntryu_ xkeysib- xapp- p8e- fio-u- s-s4t2 AGE-SECRET-KEY-1
"""
# After one of these comes base64.
_BASE64_PREFIXES = "ABSK ops_eyJ glc_ eyJrIjoi sntrys_ fm1a_ fm1r_ fm2_ ATATT3 ZXlK LS0tLS1CRUdJTi"
# After one of these come parts with dots between them.
_DOTTED_PREFIXES = """
    SG. dp.pt. dp.st. dt0c01. hvs. hvb. hvr. sl. ya29. xoxe. pscale_tkn_ pscale_oauth_ pscale_pw_ glpat- glptt- glrt-
    gldt- glft- glcbt- glimt- gloas- glsoat- glffct- glagent-
"""
# These begin like ordinary words or ids, so all of the form has to fit.
_FORMS = (
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # JSON Web Token
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z\d]{16}\b",  # AWS
    r"LTAI[A-Za-z\d]{20}\b",  # Alibaba Cloud
    r"AIza[\w-]{35}",  # Google
    r"[\w~.]{3}\dQ~[\w~.-]{30,}[\w~-]",  # Microsoft Entra
    r"[sr]k_(?:live|test|prod)_[A-Za-z\d]{10,}",  # Stripe
    r"xox[a-z]-[\w-]{13,}",  # Slack
    r"(?:hf|npm|secret)_[A-Za-z\d]{30,}",  # Hugging Face, npm and Notion
    r"(?:SK|dapi|key-)[a-fA-F\d]{32}\b",  # Twilio, Databricks and Mailgun
    r"[a-f\d]{32}-us\d\d?\b",  # Mailchimp
    r"(?:bot)?\d{8,12}:A[\w-]{34}",  # Telegram
    r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",  # Discord
    r"EAA[ACM][\w-]{56,}",  # Square and Facebook
    r"pat[A-Za-z\d]{14}\.[a-f\d]{64}",  # Airtable
    r"[ps]at\.[\w-]{22}\.\w{24}\.\w{20}",  # Harness
    r"\w{14}\.atlasv1\.[\w=-]{60,}",  # Terraform Cloud
    r"(?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w-]{11,33}\.[\w+/=-]{30,}",  # Authress
    r"s\.(?=[A-Za-z]{0,23}\d)[A-Za-z\d]{24}\b",  # Vault
    r"sha256~[\w-]{43}",  # OpenShift
    r"v1\.0-[a-f\d]{24}-[a-f\d]{146}",  # Cloudflare
    r"4b1d(?![a-f\d]{38})[A-Za-z\d]{38}\b",  # ClickHouse Cloud
    r"A3-[A-Z\d]{6}-[A-Z\d-]{29,30}\b",  # 1Password
    r"API-[A-Z\d]{26}\b",  # Octopus Deploy
    r"sm_[aps]at_[A-Za-z\d]{16}",  # SettleMint
    r"\w{6}_\w{29}_mmk",  # MaxMind
)

_SHORTEST = 18
_LONG = b"x" * _SHORTEST
# For `bytes.translate`: each makes an x of what may be in a word, or in a part of one between its dots and slashes.
_WORDS, _PARTS = (
    bytes(ord("x" if chr(byte) in string.ascii_letters + string.digits + signs else " ") for byte in range(256))
    for signs in ("_-=.+/:~", "_-=")
)
# Every token has a long part or one of these, while a path or a dotted name seldom has either.
TOKEN_HINTS = frozenset({*_BASE64_PREFIXES.lower().split(), "eyj", "q~", ".acc"})


@cache
def _token() -> re.Pattern[str]:
    """Compiled on first use, since that takes as long as the rest of the SDK's import."""
    return re.compile(rf"[ .+/=:~](?=.{{{_SHORTEST}}})({'|'.join(_forms())})", re.ASCII)


def _forms() -> list[str]:
    plain, encoded, dotted = (
        "|".join(map(re.escape, each.split())) for each in (_PREFIXES, _BASE64_PREFIXES, _DOTTED_PREFIXES)
    )
    # Words with hyphens between them are a name.
    random = r"(?=[\w.=-]{0,40}?(?:[A-Z\d]|[a-z]{16}))"
    return [
        rf"(?:{plain}){random}[\w-]{{20,}}",
        rf"(?:{encoded})[\w+/=-]{{32,}}",
        rf"(?:{dotted})(?=[\w.=-]{{0,60}}?[A-Za-z\d]{{12}}|(?<=-)){random}[\w=-]{{20,}}(?:\.[\w=-]+)*",
        *_FORMS,
    ]


def tokens_in(text: str, hints: Collection[str]) -> list[tuple[int, int]]:
    """Only long words are searched. To try every form at every place would be ten times as slow."""
    found: list[tuple[int, int]] = []
    if len(text) < _SHORTEST:
        return found
    encoded, words, end = (text + " ").encode("ascii", "replace"), b"", 0
    marked = encoded.translate(_PARTS if TOKEN_HINTS.isdisjoint(hints) else _WORDS)
    while (at := marked.find(_LONG, end)) >= 0:
        words = words or encoded.translate(_WORDS)
        start, end = words.rfind(b" ", 0, at) + 1, words.find(b" ", at)
        # As after an escaped line break, or an escaped space in a URL.
        if start and (before := text[start - 1]) in "\\%":
            start += 2 if before == "%" else text[start] in "nrt"
        if _token().search(word := " " + text[start:end]):
            found += [(start + each.start(1) - 1, start + each.end(1) - 1) for each in _token().finditer(word)]
    return found
