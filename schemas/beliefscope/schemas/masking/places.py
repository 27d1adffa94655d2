"""Secrets that their place gives away: in a command, a URL, or a file of a known kind."""

import re
from collections.abc import Collection, Iterator

from beliefscope.schemas.masking.names import is_secret, secret_length

# Between two words of a command, which may be written as a list.
_GAP = r"""(?:\\?["'],\ ?|[^\S\n]+)"""
_WORD = r"""(?:'([^'\n]{1,200})'|\\?"([^"\\\n]{1,200})|([^\s"'\\`-][^\s"'\\`]{0,200}))"""
# What is wrongly taken for a password after `-p`: a container's ports, and the tests of `find`.
_NO_OPTION = r"(?![\d.]+:\d|rint|erm\b|ath\b|rune\b|assword\b|v\b)"
_KEY_BLOCK = r"[A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# A text may only speak of a key's first line, and the rest of it must stay readable.
_KEY_FOLLOWS = r"(?=(?s:.{0,400}?)(?:[A-Za-z\d+/]{16}|-----END))"


def _command(program: str, option: str, value: str = _WORD) -> str:
    return rf"""(?<![\w-]){program}(?=[\s"'])(?:\\\n|(?!&&|\| )[^\n]){{0,500}}?(?<=[\s"']){option}{value}"""


_PASSWORD_OF_USER = r"""(?:\\?["'])?[^\s:"'\\]{0,100}:""" + _WORD
_SECOND_ARGUMENT = r"""\w+=?\([^(),\n]{1,80}, ?["']([^"'\n]{1,200})["']\)"""
_PAIR = r"cred(?:ential)?s(?: for [\w .-]{1,40}?)?(?: are|:) [\w.@-]{1,64} ?[/:] ?(?=\S{0,40}\d)([^\s,;]{5,64}[^\s,;.])"
# A pattern is tried only where its hint is. One long search would hold the GIL, and stall the host.
_PLACES = {
    "-----begin": rf"(-----BEGIN {_KEY_BLOCK}{_KEY_FOLLOWS}(?s:.*?)(?:-----END {_KEY_BLOCK}|\Z))",
    "bearer": r"(?i:bearer)(?: +|%20)([\w.~+/-]{16,}=*)",
    "://": r"""://[^\s/:@"']{0,200}:(?!\d+[/?#])([^\s"'\\]{1,200})@(?=[\w\[])""",
    "hook": (
        r"(?:hooks\.slack\.com/\w+|hooks\.zapier\.com/hooks/catch|(?<=/api/web)hooks/\d+|(?<=/web)hookb2)"
        r"/([\w/@+-]{12,})"
    ),
    "key=": r"(?<=[?&])key=(?![a-z._]+(?![\w%-])|[A-Z]+-\d+\b)([\w.~%+/-]{6,}+=*)",
    "sig": r"(?i:(?:(?<=[?&;])|(?<=-amz-)|(?<=-goog-)|(?<=u0026))sig(?:nature)?)=([\w.~%+/-]{8,}+=*)",
    "code=": r"(?<=[?&])code=([\w.~%+/-]{20,}+=*)",
    "appid=": r"(?<=[?&])appid=([a-f\d]{32})",
    "sess": r"(?i:sess(?:ion)?_?(?:id)?)=(?![\da-f]{8}-)([\w.%-]{24,})",
    "identified ": rf"(?i:identified (?:with \w+ )?by )(?=['\"]){_WORD}",
    "auth(": _SECOND_ARGUMENT,
    "auth=(": _SECOND_ARGUMENT,
    "login(": _SECOND_ARGUMENT,
    "creds": _PAIR,
    "credentials": _PAIR,
    "temporary password is generated": r"[a-z ]{31} for \S{1,200}: (\S{1,200})",
    "mysql": _command(r"mysql\w*", f"-p{_NO_OPTION}"),
    "mariadb": _command(r"mariadb[\w-]*", f"-p{_NO_OPTION}"),
    "mongo": _command(r"mongo\w*", rf"-p{_GAP}(?![\d.]+:\d)"),
    "redis-cli": _command("redis-cli", f"(?:-a|--pass){_GAP}"),
    "sshpass": rf"sshpass{_GAP}(?:\\?[\"'](?=-))?-p{_GAP}?{_WORD}",
    "login": _command("login", rf"-p{_GAP}"),
    "sqlcmd": _command("sqlcmd", f"-P{_GAP}"),
    "ldap": _command(r"ldap\w+", f"-w{_GAP}"),
    "zip ": _command("zip", f"-P{_GAP}"),
    "unzip": _command("unzip", f"-P{_GAP}"),
    "curl": _command("curl", rf"(?:-[sSLkvf]*[uU]|--(?:proxy-)?user)(?:=|{_GAP})?", _PASSWORD_OF_USER),
    "pass:": rf"(?:(?<=-passin )|(?<=-passout )|(?<=-pass )|(?<=-password ))pass:{_WORD}",
    "echo ": r"""echo (?:-n )?["']?(?:[\w.-]+:(?=.{1,220}chpasswd))?([^\s"'|]{1,200})["']? ?\| ?"""
    r"(?:sudo -S|(?:sudo )?chpasswd|[^\n|]{0,200}--password-stdin)",
}
_PATTERNS = {hint: re.compile(pattern) for hint, pattern in _PLACES.items()}
PLACE_HINTS = frozenset(_PLACES)
# Some hints are in ordinary text too, as "sig" is in "design". Their patterns match only in a text that also has
# this, in lower case and however often it was escaped for JSON.
_NEEDED = {
    "://": r'://[^/:@ "]*+:',
    "hook": r"hooks\.(?:slack|zapier)|/webhook",
    "sig": r"sig(?:nature)?=",
    "sess": r"sess.{0,6}=",
    "identified ": r"identified (?:w|by)",
    "echo ": r"sudo -s|passw",
    "curl": r"-[slkvf]*+u",
    "ldap": "-w",
    **dict.fromkeys(("mysql", "mariadb", "mongo", "login", "sqlcmd", "zip ", "unzip"), "-p"),
}
_NEEDED_PATTERNS = {hint: re.compile(pattern) for hint, pattern in _NEEDED.items()}
FILE_HINTS = frozenset({"@tcp(", "- value: ", "kind: secret"})

# host:port:database:user:password
_PGPASS = re.compile(r""":(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,62}|\*):(?:[A-Za-z_][\w.@-]{0,62}|\*):([^\s"']{1,200})""")
# user:password@tcp(host)/database, as Go's MySQL driver has it
_BEFORE_TCP = re.compile(r"""\w:([^\s"':]{1,200})\Z""")
# grep puts a file's name or a line's number before it, and a diff a sign.
_HOST = re.compile(r"""(?:(?:^|[\s"'=+]|\\[nt]|pgpass:)(?:\d+:(?=[A-Za-z*]))?)(?:[\w.-]+|\*)\Z""")
# A setting of Kubernetes whose name comes last.
_VALUE_FIRST = re.compile(r"""- value: +["']?([^\s"'|>{$][^\n]{0,500}?)["']?\r?\n +name: +["']?([\w.-]{1,100})""")
_SECRET_OBJECT = re.compile(r"(?m)^ *kind: Secret\s*$")
_DATA = re.compile(r"(?m)^( *)(?:data|stringData): *\r?\n((?:\1 +.*\n?)+)")
_ENTRY = re.compile(r"""(?m)^ +[\w.-]+: +["']?([^\s"'|>{][^\s"']*)""")


def placed_at(text: str, at: int, hint: str) -> tuple[int, int] | None:
    match = _PATTERNS[hint].match(text, at)
    is_variable = match and match[match.lastindex or 0].startswith(("$", "<", "{{"))
    return match.span(match.lastindex or 0) if match and not is_variable else None


def may_be_placed(lowered: str, hint: str) -> bool:
    return hint not in _NEEDED_PATTERNS or _NEEDED_PATTERNS[hint].search(lowered) is not None


def in_pgpass(text: str) -> bool:
    return _PGPASS.search(text) is not None


def in_files(text: str, hints: Collection[str]) -> list[tuple[int, int]]:
    """The passwords in a .pgpass file or a data source name, and in Kubernetes' settings and Secrets."""
    return list(_in_files(text)) if not FILE_HINTS.isdisjoint(hints) or _PGPASS.search(text) else []


def _in_files(text: str) -> Iterator[tuple[int, int]]:
    for line in _PGPASS.finditer(text):
        if _HOST.search(text[max(line.start() - 260, 0) : line.start()]):
            yield line.start(1), line.start(1) + len(line[1].partition("\\n")[0])
    for host in re.finditer(r"@tcp\(", text):
        if password := _BEFORE_TCP.search(text, max(host.start() - 202, 0), host.start()):
            yield password.span(1)
    yield from (each.span(1) for each in _VALUE_FIRST.finditer(text) if is_secret(each[1], secret_length(each[2])))
    if "kind: Secret" not in text:
        return
    start = 0
    for document in re.split(r"(?m)(?=^---)", text):
        for data in _DATA.finditer(document) if _SECRET_OBJECT.search(document) else ():
            yield from (each.span(1) for each in _ENTRY.finditer(text, start + data.start(2), start + data.end(2)))
        start += len(document)
