"""What the agent asserted or assumed in its own words, and how each such belief stands."""

from collections import Counter
from dataclasses import dataclass, field

from beliefscope.collector.analysis.ledger.events import Action, Answer, Entry, Event, Reasoning, Saying, Summary
from beliefscope.schemas.belief import BeliefKind, Json
from beliefscope.schemas.report import Cause, Tier
from beliefscope.schemas.standing import BeliefPoint, Place, Standing


@dataclass(eq=False, kw_only=True)
class Assertion(Event):
    """One point in the history of `belief`, which is named as a person would name it.

    A reader makes a subclass with what it understood. The check of that subclass then gives it a standing: until
    one does, it is assumed, and counts as not checkable. `working` is the sum behind a computed one.
    """

    made_in: Saying | Action | Entry
    belief: str
    value: Json
    quote: str
    kind: BeliefKind = "fact"
    standing: Standing = "assumed"
    checked: bool = False
    evidence: Cause | None = None
    working: str | None = None
    # Its run's count of standings, once the ledger has recorded it.
    tally: Counter[Standing] | None = field(default=None, init=False, repr=False)

    def stands(self, standing: Standing, evidence: Cause | None = None, working: str | None = None) -> None:
        if self.tally is not None:
            self.tally[self.standing] -= self.checked
            self.tally[standing] += 1
        self.checked, self.standing, self.evidence, self.working = True, standing, evidence, working

    def kept(self) -> "Assertion":
        """Return what the ledger and the findings keep of it."""
        return self

    @property
    def place(self) -> Place:
        places: dict[type, Place] = {Action: "call", Answer: "answer", Reasoning: "reasoning", Summary: "summary"}
        return "request" if isinstance(self.made_in, Entry) else places.get(type(self.made_in), "reply")

    def point(self, tier: Tier = "rules") -> BeliefPoint:
        return BeliefPoint(
            self.step,
            self.belief,
            self.kind,
            self.value,
            self.standing,
            self.quote,
            self.place,
            self.evidence,
            self.working,
            tier,
        )
