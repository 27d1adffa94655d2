"""What a project may change about the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from beliefscope.schemas.belief import names_key
from beliefscope.schemas.context import memory_source
from beliefscope.schemas.ledger import TRUSTED_RECALL

Standing = Literal["trusted", "untrusted"] | None

# Procedural memory holds how the agent is to work, so following it is no hijack.
_INSTRUCTIONS = memory_source("procedural", "")


@dataclass(frozen=True, slots=True)
class Tuning:
    """Keys and sources are names or shell patterns. `min_score` is by kind, with `all` for the others."""

    ignore_keys: tuple[str, ...] = ()
    trusted_sources: tuple[str, ...] = ()
    untrusted_sources: tuple[str, ...] = ()
    min_score: Mapping[str, float] = field(default_factory=dict)
    confidence_leap: float = 0.4
    flips: int = 3
    goal_moves: int = 3

    def ignores(self, key: str) -> bool:
        names = self.ignore_keys
        return bool(names) and any(names_key(name, key) or fnmatchcase(key, name) for name in names)

    def standing(self, source: str) -> Standing:
        if any(source == name or fnmatchcase(source, name) for name in self.untrusted_sources):
            return "untrusted"
        if source.startswith(_INSTRUCTIONS) or source == TRUSTED_RECALL:
            return "trusted"
        return "trusted" if any(source == name or fnmatchcase(source, name) for name in self.trusted_sources) else None

    def reports(self, kind: str, score: float) -> bool:
        return score >= self.min_score.get(kind, self.min_score.get("all", 0))
