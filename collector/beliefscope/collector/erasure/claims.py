"""Keeps an erased run's words out of the ledgers, other subjects' too."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from beliefscope.collector.store import RunKey, SubjectKey
from beliefscope.collector.store.subjects import LedgerRow, Subjects
from beliefscope.collector.subjects.ledgers import ENTRY, Ledgers, Revision
from beliefscope.collector.subjects.ontology_file import Ontologies
from beliefscope.schemas.ledger import Claim, LedgerEntry


class ScreenedLedgers(Ledgers):
    """The pipeline may have read a run just before it was erased, and stage its claims afterwards."""

    def __init__(
        self, store: Subjects, ontologies: Ontologies, shared: bool, is_erased: Callable[[RunKey], bool]
    ) -> None:
        super().__init__(store, ontologies, shared)
        self._is_erased = is_erased

    def append(self, revisions: Mapping[SubjectKey, Sequence[Revision]]) -> None:
        with self.lock:
            super().append({key: self._screened(key.project, each) for key, each in revisions.items()})

    def _screened(self, project: str, revisions: Sequence[Revision]) -> list[Revision]:
        def is_erased(run_id: str | None) -> bool:
            return run_id is not None and self._is_erased(RunKey(project, run_id))

        kept = (each for each in revisions if not (isinstance(each.entry, Claim) and is_erased(each.entry.run_id)))
        return [each._replace(entry=_unquoted(each.entry, is_erased)) for each in kept]


def without_quotes(row: LedgerRow, runs: set[str], is_near: bool) -> LedgerRow:
    """It weighs the same, but has none of these runs' text. If it was judged with them, it `is_near`."""
    entry = _unquoted(ENTRY.validate_json(row.body), runs.__contains__, is_near)
    return row._replace(body=ENTRY.dump_json(entry).decode())


def _unquoted(entry: LedgerEntry, is_barred: Callable[[str], bool], is_near: bool = False) -> LedgerEntry:
    if not isinstance(entry, Claim):
        return entry
    if entry.cause and is_barred(entry.cause.run_id):
        entry, is_near = replace(entry, cause=replace(entry.cause, quote="", start=0, end=0, why="")), True
    if entry.quarantine and (is_near or is_barred(entry.quarantine.run_id)):
        entry = replace(entry, quarantine=replace(entry.quarantine, summary=""))
    return entry
