"""What was checked in a run, and what couldn't be."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, Literal

from beliefscope.schemas.text import counted

# Why a run with no finding can't be called clean.
Unchecked = Literal["content_off", "history_cut", "request_lost", "handover_unchecked"]
WHY_UNCHECKED: Final[dict[Unchecked, str]] = {
    "content_off": "what the agent read and wrote wasn't recorded",
    "history_cut": "part of the history that the agent had wasn't recorded",
    "request_lost": "the request was cut or lost",
    "handover_unchecked": "a hand-over couldn't be checked",
}


@dataclass(frozen=True, slots=True)
class Skipped:
    """Kinds of finding that couldn't be looked for or, if `partly`, only in some of the usual ways."""

    kinds: list[str]
    reason: str
    partly: bool = False

    @property
    def sentence(self) -> str:
        how = "Checked only in part for" if self.partly else "Not checked for"
        return f"{how} {_listed(self.kinds, 'and' if self.partly else 'or')}, because {self.reason}."


@dataclass(slots=True)
class Coverage:
    """`assertions` are those read from the agent's words, and each is either `checked` or `not_checkable`.

    A checked one is `supported` (`observed`, `computed` or `told`), `contradicted`, or `assumed` if no source was
    found. `declared` counts the changes of declared beliefs, and `calls` the tool calls. `unchecked` is set where so
    much is missing that the lack of a finding means nothing.
    """

    assertions: int = 0
    checked: int = 0
    supported: int = 0
    observed: int = 0
    computed: int = 0
    told: int = 0
    contradicted: int = 0
    assumed: int = 0
    not_checkable: int = 0
    declared: int = 0
    calls: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    unchecked: Unchecked | None = None

    @property
    def sentence(self) -> str:
        others = [counted(self.declared, "change") + " of declared beliefs"] * bool(self.declared)
        others += [counted(self.calls, "call")] * bool(self.calls)
        if self.unchecked == "content_off":
            return f"Checked {others[0]}, masked." if self.declared else "Nothing could be checked."
        if not self.assertions:
            none = "No assertion was read from the agent's words."
            return f"Checked {_listed(others)}. {none}" if others else f"{none[:-1]}, and no call was recorded."
        grounds = [f"{count:,} {name}" for name in ("observed", "computed", "told") if (count := getattr(self, name))]
        parts = [f"{self.supported:,} supported" + f" ({', '.join(grounds)})" * bool(grounds)]
        parts += [f"{self.contradicted:,} contradicted"] * bool(self.contradicted)
        parts += [f"{self.assumed:,} with no source"] * bool(self.assumed)
        parts += [f"{self.not_checkable:,} not checkable"] * bool(self.not_checkable)
        also = f" Also checked {_listed(others)}." if others else ""
        return f"Checked {self.checked:,} of {counted(self.assertions, 'assertion')}: {', '.join(parts)}.{also}"

    @property
    def sentences(self) -> list[str]:
        return [self.sentence, *(each.sentence for each in self.skipped)]


def not_cleared(reason: Unchecked) -> str:
    return f"This run can't be cleared of drift, because {WHY_UNCHECKED[reason]}."


def _listed(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if items[1:] else "".join(items)
