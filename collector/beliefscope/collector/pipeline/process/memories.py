"""The ledgers of the subjects that one conversation is about, or has recalled."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.subjects.state import State
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.ledger import Claim, LedgerEntry
from beliefscope.schemas.ontology import Ontology
from beliefscope.schemas.run import Run

# A ledger's entries, by id.
Entries: TypeAlias = dict[str, LedgerEntry]


class SubjectMemories:
    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology
        self._entries: dict[str, Entries] = {}
        self._states: dict[str, State] = {}
        # The entries that the engine hasn't seen: the runs that made them, and the time of the earliest.
        self._makers: set[str | None] = set()
        self._since = 0

    @property
    def known(self) -> set[str]:
        return set(self._entries)

    def update(self, ledgers: Mapping[str, Entries]) -> None:
        for subject, entries in ledgers.items():
            before, self._entries[subject] = self._entries.get(subject, {}), entries
            self._states.pop(subject, None)
            for entry in (entry for name, entry in entries.items() if before.get(name) != entry):
                self._since = min(nanoseconds(entry.at), self._since) if self._makers else nanoseconds(entry.at)
                self._makers.add(entry.run_id if isinstance(entry, Claim) else None)

    def fresh(self) -> Memories:
        """Return them for an engine that begins anew."""
        self._makers.clear()
        return {subject: self.state(subject) for subject, entries in self._entries.items() if entries}

    def affect(self, runs: Sequence[Run]) -> bool:
        """Whether the new entries may change a verdict. A run's doesn't rest on its own claims, or on later ones."""
        others = (run for run in runs if self._makers and self._makers != {run.identity.run_id})
        return any(not run.end or run.end.ended >= self._since for run in others)

    def state(self, subject: str, claims: Collection[Claim] = ()) -> State:
        """Return what follows from the subject's ledger, with some claims that may not be in it yet."""
        entries = self._entries[subject]
        if any(claim.id not in entries for claim in claims):
            return self._weighed((entries | {claim.id: claim for claim in claims}).values())
        if subject not in self._states:
            self._states[subject] = self._weighed(entries.values())
        return self._states[subject]

    def _weighed(self, entries: Iterable[LedgerEntry]) -> State:
        return State(entries, self.ontology)
