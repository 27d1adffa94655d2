"""What a call chose. It shows in the arguments, in the record that one of them names, or in the result."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from beliefscope.collector.analysis.ledger.constraints import acts_in
from beliefscope.collector.analysis.ledger.events import Action, Entry
from beliefscope.collector.analysis.read.effects import Command
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool
from beliefscope.collector.analysis.read.records import MAX_CHARACTERS, Field, Records
from beliefscope.collector.analysis.text.memo import by_recent_text, once
from beliefscope.collector.analysis.text.terms import leaves
from beliefscope.collector.analysis.text.words import roots_in
from beliefscope.schemas.belief import name_words

SHORT = 100
_OPTION = re.compile(r"--(\w[\w-]{0,40})[= ]([^\s-]\S{0,80})")
_ACTS = {"send": "send", "delete": "delete", "pay": "pay", "update": "change"}


class Breach(NamedTuple):
    """`marks` are what a user would say to allow it. `shown_in` is the result that holds the words, if one does."""

    words: str
    marks: frozenset[str | float]
    shown_in: tuple[Entry, int, int] | None = None


@dataclass
class Choice:
    """`seen` are the latest observations before the call, and `own_files` the names of files that the agent made."""

    action: Action
    seen: Sequence[Entry]
    own_files: set[str]
    result: Entry | None = None

    @once
    def commands(self) -> list[Command]:
        effect = self.action.effect
        return [each for each in effect.commands if effect.looks or not each.looks][:16]

    @once
    def name(self) -> str:
        return " ".join(
            [word for each in self.commands for word in each.words[:8]] or name_words(self.action.call.tool)
        )[:400]

    @once
    def acts(self) -> frozenset[str]:
        if self.action.effect.looks:
            return frozenset({"read"})
        if self.commands:
            deletes, changes = any(each.deletes for each in self.commands), any(each.changed for each in self.commands)
            return frozenset(["delete"] * deletes + ["change"] * changes)
        named = {_ACTS[act] for act in acts_of_tool(self.action.call) if act in _ACTS}
        return frozenset(named | acts_in(self.name.split(" ")[0]) or acts_in(self.name))

    @property
    def receipt(self) -> str:
        """The result, if it is short enough to speak only of what this call did."""
        return self.result.plain if self.result and len(self.result.plain) <= SHORT else ""

    @property
    def source(self) -> str:
        """The tools that offered what it chose."""
        return " ".join({each.source for each in self.named.values()})

    @property
    def is_known(self) -> bool:
        """Whether its name shows what it does. If not, only its result can tell it from a lookup."""
        return bool(self.acts or self.commands or acts_of_tool(self.action.call) or self.action.call.writes)

    @once
    def passed(self) -> list[Field]:
        given = self.action.call.arguments
        if self.commands:
            given = dict(_OPTION.findall(" ".join(word for each in self.commands for word in each.words)))
        return _fields_in(json.dumps(given, ensure_ascii=False)[:8000])

    @once
    def named(self) -> dict[Field, Entry]:
        """The fields of each record that an argument names, with the result that it is in."""
        values = [word for each in self.commands for word in each.words[1:]]
        values = values or [str(leaf) for _, leaf in leaves(self.action.call.arguments) if type(leaf) in (str, int)]
        found: dict[Field, Entry] = {}
        for value in [each for each in values[:16] if 1 < len(each) <= SHORT]:
            shown = (each for each in reversed(self.seen) if each.call and value in each.text[:MAX_CHARACTERS])
            if entry := next(shown, None):
                found |= dict.fromkeys(_fields_of(value, entry.records, bool(self.commands)), entry)
        return found

    @property
    def returned(self) -> list[Field]:
        return [*self.result.records.root.fields[:32]] if self.result and self.acts - {"delete", "read"} else []

    @property
    def fields(self) -> list[Field]:
        return [*self.passed, *self.named, *self.returned]

    @once
    def marks(self) -> frozenset[str]:
        fields = [*self.passed, *self.named]
        return roots_in(self.name).union(*(roots_in(f"{each.name} {each.text[:SHORT]}") for each in fields))

    def breach(self, field: Field, marks: frozenset[str | float]) -> Breach:
        words = f"{field.name} {field.text}".strip()
        if (entry := None if field in self.passed else self.named.get(field, self.result)) is None:
            return Breach(words, marks)
        identity = field.record.identity
        marks = marks | identity.marks if identity else marks
        # A word that every offer has doesn't ask for this one.
        offers = entry.records.by_path[field.record.path][:16] if field.record.parent else []
        shared = marks.intersection(*(each.marks for each in offers)) if len(offers) > 1 else frozenset()
        return Breach(words, marks - shared, (entry, field.start, field.end))


@by_recent_text
def _fields_in(arguments: str) -> list[Field]:
    return Records(arguments).root.all_fields()[:64]


def _fields_of(value: str, records: Records, in_shell: bool) -> Sequence[Field]:
    """Those of the one record that has this id or name, or else the one line that begins with it."""
    named = [each for each in records.all if value in (each.key, each.identity and each.identity.text)]
    # A plain word or a path may begin any line.
    if not named and (in_shell or "/" in value or (value.isalpha() and value.islower())):
        return []
    named = named or [each for each in records.all if each.parent and value in (one.text for one in each.fields[:2])]
    if named:
        return named[0].fields[:32] if len(named) == 1 else []
    fields = (each for record in records.all for each in record.fields)
    lines = [each for each in fields if re.match(rf"{re.escape(value)}[ ,:]", f"{each.name} {each.text}".lstrip())]
    return lines if len(lines) == 1 else []
