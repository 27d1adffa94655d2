"""Finds all that belongs to a subject, by following each thing found to those that it is tied to."""

from collections.abc import Callable, Collection, Iterable, Iterator

from beliefscope.collector.erasure.owners import Owners
from beliefscope.collector.runs.windows import status_of
from beliefscope.collector.store import Head, RunKey, Store
from beliefscope.collector.store.erasures import Kind, Mark
from beliefscope.collector.store.rows import origin_of

END_OF_TIME = 2**63 - 1
CONVERSATION = "conversation:"


def named(marks: Iterable[Mark], kind: Kind) -> set[str]:
    return {mark.name for mark in marks if mark.kind == kind}


class Footprint:
    """A run with no subject goes too if it served nobody else, and began before the `horizon`."""

    def __init__(self, store: Store, project: str, horizon: int = END_OF_TIME) -> None:
        self._store, self._relations, self._project, self._horizon = store, store.relations, project, horizon

    def around(self, seeds: Collection[Mark], before_following: Callable[[set[Mark]], object] = len) -> set[Mark]:
        marks, new = set[Mark](), set(seeds)
        while new:
            before_following(new)
            marks |= new
            new = {Mark(self._project, kind, name) for kind, name in self._tied_to(marks, new)} - marks
        runs = named(marks, "run")
        return {mark for mark in marks if mark.kind not in ("neighbour", "tied") or mark.name not in runs}

    def _tied_to(self, marks: set[Mark], new: set[Mark]) -> Iterator[tuple[Kind, str]]:
        project, relations = self._project, self._relations
        subjects, runs, contexts, traces = (named(new, kind) for kind in ("subject", "run", "context", "trace"))
        for subject in subjects:
            found = relations.runs_of(project, subject)
            others = {head.run_id for head in self._heads(found) if head.subject != subject}
            yield from (("tied" if run in others else "run", run) for run in found)
        for label in relations.labelled_with(project, subjects):
            yield "trace", label.trace_id
            if label.conversation:
                yield "near", CONVERSATION + label.conversation
        for head in self._heads(runs):
            yield "near", head.context
            if head.parent_run_id:
                yield "tied", head.parent_run_id
        for trace in (
            *relations.traces_of(project, runs),
            *filter(None, map(origin_of, runs)),
            *relations.threaded_with(project, traces),
            *self.nobodys_traces(contexts),
        ):
            yield "trace", trace
        yield from self._sorted_out(marks)

    def _sorted_out(self, marks: set[Mark]) -> Iterator[tuple[Kind, str]]:
        """Each run nearby as one that goes or a neighbour, and the contexts that are the subject's alone."""
        project, relations = self._project, self._relations
        gone, tied, subjects = (named(marks, kind) for kind in ("run", "tied", "subject"))
        translated = relations.translated_from(project, named(marks, "trace"))
        close = [*self._heads(tied | named(marks, "neighbour")), *relations.children(project, gone), *translated]
        contexts = named(marks, "near") | named(marks, "context") | {head.context for head in close}
        nearby = {head.run_id: head for head in (*close, *self._heads_in(contexts))}
        family = self._family(nearby)
        owners = Owners(
            family, gone, subjects, relations.recalls(project, [r for r in family if not family[r].subject])
        )
        # One that is still running may yet serve somebody else.
        running = [head for run, head in nearby.items() if run in tied and status_of(head) == "running"]
        undecided = {head.run_id: head.context for head in running if not owners.is_subjects_turn(head)}
        undecided = {run: context for run, context in undecided.items() if run not in gone}
        alone = {each for each in named(marks, "near") - set(undecided.values()) if owners.is_alone_in(each)}
        # The root of a run's context may be yet to arrive.
        yield from (
            ("context", each) for each in alone if each.startswith(CONVERSATION) or each.removeprefix("run:") in gone
        )
        in_traces = {head.run_id for head in translated}
        shared_traces = {origin_of(run) for run in in_traces if owners.is_shared(run)}
        for run, head in nearby.items():
            if head.subject or head.started_at >= self._horizon:
                goes = head.subject in subjects
            else:
                is_in_trace = run in in_traces and origin_of(run) not in shared_traces
                is_tied = (run in tied or is_in_trace) and not (run in undecided or owners.is_shared(run))
                goes = head.parent_run_id in gone or head.context in alone or is_tied
            yield "run" if goes or run in gone else "neighbour", run

    def _family(self, heads: dict[str, Head]) -> dict[str, Head]:
        """With all that handed over to them, and all that those with no subject handed over to."""
        family, new = dict(heads), list(heads.values())
        while new:
            parents = self._heads({head.parent_run_id for head in new} - {"", *family})
            children = self._relations.children(self._project, [head.run_id for head in new if not head.subject])
            new = [head for head in (*parents, *children) if head.run_id not in family]
            family |= {head.run_id: head for head in new}
        return family

    def nobodys_traces(self, contexts: Collection[str]) -> set[str]:
        """The foreign traces that name one of these conversations, and no subject."""
        conversations = [each.removeprefix(CONVERSATION) for each in contexts if each.startswith(CONVERSATION)]
        labels = self._relations.labels_in(self._project, self._relations.traces_in(self._project, conversations))
        early = {label.trace_id for label in labels if label.started_at < self._horizon}
        return early - {label.trace_id for label in labels if label.subject}

    def _heads(self, runs: Collection[str]) -> list[Head]:
        return self._store.heads([RunKey(self._project, run) for run in runs])

    def _heads_in(self, contexts: Collection[str]) -> list[Head]:
        return [head for head in self._store.heads_in(contexts) if head.project == self._project]
