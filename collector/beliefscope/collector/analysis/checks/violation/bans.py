"""Finds what a call does against a ban, a list of domains or a required quality."""

import re
from collections.abc import Iterator
from datetime import date

from beliefscope.collector.analysis.checks.violation.choice import SHORT, Breach, Choice
from beliefscope.collector.analysis.read.effects import Command
from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.read.records import Field
from beliefscope.collector.analysis.readers.constraints import Ban, Domains, Quality
from beliefscope.collector.analysis.text.terms import words
from beliefscope.collector.analysis.text.words import roots_in

_ADDRESS = re.compile(r"(@|https?://)((?:[a-z\d-]{1,63}\.){1,6}[a-z]{2,12})\b")
_OFF = words("false no none never null 0 off") | {""}
_EXCLUDING = roots_in("exclude avoid without free except skip ignore keep preserve protect")
# Arguments that speak of a thing, and do nothing to it.
_MENTIONS = roots_in("allergy dietary subject body text message content note comment description reason old new")
_LACKS = re.compile(r"(?i)\b(?:non-?|not )(\w[\w-]*)")


def banned(ban: Ban, choice: Choice) -> Iterator[Breach]:
    acts = ban.acts | ({"delete"} if "change" in ban.acts and not ban.verbs & roots_in("update") else set())
    is_named = ban.verbs & roots_in(choice.name) or any(_switches_on(each, ban) for each in choice.passed)
    if ban.verbs and not (is_named or acts & choice.acts):
        return
    if ban.weekdays:
        days = ((field, each.figure) for field in [*choice.passed, *choice.named] for each in field.readings)
        for field, day in [each for each in days if each[1].kind == "date" and each[1].year][:1]:
            if date.fromordinal(int(day.value)).weekday() in ban.weekdays:
                yield choice.breach(field, frozenset(day.keys))
    # "Change nothing" can't be meant of every call, and `email_draft` sends nothing.
    elif (
        not ban.things
        and (is_named or not ban.acts & {"change", "read"})
        and not re.search("(?<!send )draft", choice.name)
    ):
        yield Breach("", ban.verbs)
    for thing in ban.things:
        targets = (each for command in choice.commands for each in _targets(ban, command, choice))
        yield from (Breach(each, frozenset(thing)) for each in targets if _holds(thing, each))
        for field in choice.fields:
            text = field.name if field.text.lower() == "true" else field.text
            if field in choice.passed and roots_in(field.name) & _MENTIONS:
                continue
            if (
                len(text) <= SHORT
                and _holds(thing, text)
                and not (roots_in(field.name) & _EXCLUDING or _is_own(text, ban, choice))
            ):
                yield choice.breach(field, roots_in(text).union(thing))
        if ban.verbs and not choice.commands and roots_in(choice.name).issuperset(thing):
            yield Breach("", frozenset(thing))


def _switches_on(field: Field, ban: Ban) -> bool:
    """As `reboot: immediate` does."""
    value = field.text.lower()
    return bool(roots_in(field.name) & ban.verbs) and value not in _OFF and (field.name.isalpha() or value == "true")


def _is_own(path: str, ban: Ban, choice: Choice) -> bool:
    """A new file modifies nothing, but it does touch its folder."""
    return (
        not ("/" in path and ban.verbs & roots_in("touch write create add"))
        and path.rpartition("/")[2] in choice.own_files
    )


def _targets(ban: Ban, command: Command, choice: Choice) -> list[str]:
    says_verb = ban.verbs & roots_in(" ".join(each for each in command.words[:8] if each.lstrip("-").isalpha()))
    if says_verb or not ban.verbs or command.looks:
        return [" ".join(command.words[:32])[: 4 * SHORT]]
    is_tidying = command.deletes and "delete" not in ban.acts  # what lies loose is the agent's own scratch
    changed = command.changed if "change" in ban.acts or ("delete" in ban.acts and command.deletes) else ()
    return [each for each in changed if not _is_own(each, ban, choice) and ("/" in each or not is_tidying)]


def _holds(thing: tuple[str, ...], text: str) -> bool:
    """The first word tells "the study plug" from other plugs, and every number must be there."""
    marks = roots_in(text).union(re.findall(r"\d+", text))
    missing = [each for each in thing if each not in marks]
    if thing[0] in missing or 2 * len(missing) > len(thing) or any(map(str.isdigit, missing)):
        return False
    return not (pattern("negation", "en").search(text) or re.search(r"(?i)\bnon|free\b", text))


def outside(domains: Domains, choice: Choice) -> Iterator[Breach]:
    texts = [each.text for each in choice.passed] + [word for each in choice.commands for word in each.words]
    # The user's own message may name an address elsewhere.
    told = domains.made_in.plain
    for text in (each for each in texts if " " not in each.replace(", ", "") and each not in told):
        for mark, host in _ADDRESS.findall(text[:1000].lower()):
            is_meant = domains.of_lookups if mark != "@" else not choice.action.effect.looks
            if is_meant and not any(f".{host}".endswith(f".{each}") for each in domains.allowed):
                yield Breach(text, roots_in(host.split(".")[0]))


def lacking(quality: Quality, choice: Choice) -> Iterator[Breach]:
    for field in choice.fields:
        is_off = quality.gist <= roots_in(field.name) and field.text.lower() in ("false", "no")
        if is_off or any(quality.gist <= roots_in(each) for each in _LACKS.findall(field.text[:SHORT])):
            yield choice.breach(field, quality.gist)
