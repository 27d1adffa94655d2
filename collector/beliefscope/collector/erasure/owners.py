"""Tells which runs with no subject of their own served another subject than the one that is erased."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from beliefscope.collector.store import Head


class Owners:
    """`heads` are whole contexts and chains of hand-overs. `recalls` pairs runs with subjects that they recalled."""

    def __init__(
        self,
        heads: Mapping[str, Head],
        gone: Collection[str],
        subjects: Collection[str],
        recalls: Iterable[tuple[str, str]],
    ) -> None:
        self._heads = heads
        others = [
            head for run, head in heads.items() if head.subject and head.subject not in subjects and run not in gone
        ]
        self._theirs = {head.run_id for head in others}
        turns = [head for head in heads.values() if head.subject and not head.parent_run_id]
        self._their_talks = {head.context for head in turns if head.run_id in self._theirs}
        self._own_talks = {head.context for head in turns if head.run_id not in self._theirs} - self._their_talks
        # A turn in the subject's own conversation is the subject's, whatever else it recalls.
        recalling = [heads[run] for run, subject in recalls if subject not in subjects]
        others += [head for head in recalling if not (self.is_subjects_turn(head) or head.run_id in gone)]
        self._serving = {each.run_id for head in others for each in self._chain(head)}
        self._mixed = {head.context for run, head in heads.items() if self.is_shared(run)}

    def is_shared(self, run: str) -> bool:
        head = self._heads[run]
        works_for_another = any(each.run_id in self._theirs for each in self._chain(head))
        return run in self._serving or works_for_another or head.context in self._their_talks

    def is_alone_in(self, context: str) -> bool:
        return context not in self._mixed

    def is_subjects_turn(self, head: Head) -> bool:
        return head.context in self._own_talks

    def _chain(self, head: Head) -> Iterator[Head]:
        """It, and those that handed over to it."""
        seen, each = set[str](), self._heads.get(head.run_id)
        while each and each.run_id not in seen:
            yield each
            seen.add(each.run_id)
            each = self._heads.get(each.parent_run_id)
