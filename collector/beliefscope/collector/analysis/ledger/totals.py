"""What a report says of a run as a whole, counted as the steps come so that no report reads them again."""

from collections import Counter
from dataclasses import dataclass, field

from beliefscope.schemas.run import Call, End, Incomplete, Start, Step
from beliefscope.schemas.standing import Standing

_REPLIES_KEPT = 4


@dataclass(slots=True)
class Totals:
    """`standings` counts the assertions that have been checked, and `replies` holds only the first few."""

    gaps: list[int] = field(default_factory=list)
    incomplete: set[Incomplete] = field(default_factory=set)
    standings: Counter[Standing] = field(default_factory=Counter)
    replies: list[str] = field(default_factory=list)
    declared: int = 0
    calls: int = 0
    has_arguments: bool = False
    history_cut: bool = False

    def add(self, step: Step) -> None:
        self.note(step, *step.calls)
        self.replies += step.replies[: _REPLIES_KEPT - len(self.replies)]
        self.declared += len(step.diff)
        self.calls += len(step.calls)
        self.has_arguments = self.has_arguments or any(call.arguments for call in step.calls)
        self.history_cut = self.history_cut or bool(step.history_cut)

    def note(self, *parts: Start | Step | Call | End | None) -> None:
        self.incomplete.update(part.incomplete for part in parts if part and part.incomplete)
