"""What a call does: whether it only looks, and the verbs and objects of what it changes, in a shell too."""

import re
from itertools import pairwise
from typing import NamedTuple

from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, may_write
from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.text.memo import by_text
from beliefscope.collector.analysis.text.terms import leaves, words
from beliefscope.schemas.belief import name_words
from beliefscope.schemas.run import Call

_COMMAND_KEYS = words("command cmd commands script sql statement")
_SHELLS = words("bash sh shell terminal powershell zsh sql")
_LOOKING = words(
    """cat head tail less more grep egrep rg ag find ls ll tree wc nl stat file diff pwd cd echo printf which sort uniq
    cut awk sed jq df du free ps top dig ss netstat lsof journalctl dmesg env date whoami curl select with explain
    get describe log logs status show list ls-files blame info inspect open goto search scroll view read"""
)
_DELETING = words("rm rmdir unlink del delete drop truncate shred")
_EDITING = words("mv tee touch patch chmod update alter insert create")
# Programs whose verb is a later word, as in `kubectl -n shop get pods`.
_PREFIXES = words("sudo xargs time git kubectl docker helm systemctl gh aws gcloud az npm pip terraform redis-cli")
_HEREDOC = re.compile(r"<<-?\s?['\"]?(\w{1,40})['\"]?([^\n]*)\n.*?(?:^\1$|\Z)", re.S | re.M)
_TOKEN = re.compile(r"""(?:[^\s;&|>"']|"[^"]*+"|'[^']*+')++|&&|>>?|[;&|\n]""")
_SQL = re.compile(r"\s*(?:select\b.{1,400}\bfrom|update \S+ set|delete from|insert into|(?:drop|alter) table)\b", re.I)
_READ = 20_000


class Command(NamedTuple):
    """One command of a script. `changed` are the files or tables that it plainly edits or deletes."""

    words: tuple[str, ...]
    looks: bool
    deletes: bool
    changed: tuple[str, ...]


class Effect(NamedTuple):
    looks: bool
    commands: tuple[Command, ...] = ()


def effect_of(call: Call) -> Effect:
    named = name_words(call.tool)
    given = [(key, value) for key, value in leaves(call.arguments) if isinstance(value, str)]
    scripts = [value for key, value in given if key in _COMMAND_KEYS or _SQL.match(value)]
    if scripts := scripts or [value for _, value in given[:1] if _SHELLS.intersection(named)]:
        commands = tuple(each for script in scripts for each in _commands(script[:_READ]))
        return Effect(all(each.looks for each in commands) if call.writes is None else not call.writes, commands)
    if call.writes is not None:
        return Effect(not call.writes)
    if len(named) == 1 and re.search("[^su]s$", named[0]):  # as `contacts` and `orders`
        return Effect(looks=True)
    acts = acts_of_tool(call)
    if acts:  # `book_visit` and `valve_open` read nothing
        return Effect(acts == {"read"} and (len(named) == 1 or named[-1] not in ("visit", "open", "load", "go")))
    return Effect(bool(pattern("look").search(" ".join(named))) or (len(named) > 1 and not may_write(call)))


@by_text
def _commands(script: str) -> list[Command]:
    commands, tokens = list[Command](), list[str]()
    for token in (*_TOKEN.findall(_HEREDOC.sub(r"\2", script).replace("\\\n", " ")), ";"):
        if token not in ("&&", ";", "&", "|", "\n"):
            tokens.append(token.strip("\"'"))
        elif tokens:
            if not tokens[0].isdigit():  # the end of `2>&1`
                commands.append(_command(tokens))
            tokens = []
    return commands


def _command(tokens: list[str]) -> Command:
    program = tokens[0].lower()
    verbs = {each.lower() for each in tokens[1:5]} if program in _PREFIXES else {program, re.split("[-_]", program)[0]}
    plain = [each for each in tokens[1:] if not each.startswith("-")]
    changed = [after for each, after in pairwise(tokens) if each in (">", ">>") and after != "/dev/null"] * (
        program not in ("select", "with")
    )
    if "sed" in verbs and any(each.startswith(("-i", "--in-place")) for each in tokens):
        changed += plain[1:]
    elif verbs & (_DELETING | _EDITING):
        changed += plain
    elif program == "cp":
        changed += plain[-1:]
    sends = program == "curl" and any(each in ("-X", "-d", "-F", "-T") or each.startswith("--data") for each in tokens)
    deletes = bool(verbs & _DELETING) or "-delete" in tokens
    looks = bool(verbs & _LOOKING) and not (changed or sends or deletes)
    return Command(tuple(tokens), looks, deletes, tuple(changed))
