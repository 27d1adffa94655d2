"""Finds all that belongs to a subject, by following each thing found to those that it is tied to."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from beliefscope.collector.store import Head, RunKey, Store
from beliefscope.collector.store.erasures import Kind, Mark

END_OF_TIME = 2**63 - 1
CONVERSATION = "conversation:"

_TRANSLATED = re.compile(r"([0-9a-f]{32})(?:-[0-9]+)?")


def origin_of(run_id: str) -> str | None:
    """The trace or thread that a run was translated from, if it was."""
    return found[1] if (found := _TRANSLATED.fullmatch(run_id)) else None


def named(marks: Iterable[Mark], kind: Kind) -> set[str]:
    return {mark.name for mark in marks if mark.kind == kind}


class Footprint:
    """What has no subject is taken along only if it began before the `horizon`."""

    def __init__(self, store: Store, project: str, horizon: int = END_OF_TIME) -> None:
        self._store, self._relations, self._project, self._horizon = store, store.relations, project, horizon

    def around(self, seeds: Collection[Mark], before_following: Callable[[set[Mark]], object] = len) -> set[Mark]:
        marks, new = set[Mark](), set(seeds)
        while new:
            before_following(new)
            marks |= new
            new = {Mark(self._project, kind, name) for kind, name in self._tied_to(new)} - marks
        runs = named(marks, "run")
        # A neighbour that loses a hand-over is the past of the other runs of its conversation.
        contexts = {head.context for head in self._heads(named(marks, "neighbour") - runs)} - named(marks, "context")
        marks |= {Mark(self._project, "neighbour", head.run_id) for head in self._heads_in(contexts)}
        return {mark for mark in marks if mark.kind != "neighbour" or mark.name not in runs}

    def _tied_to(self, marks: set[Mark]) -> Iterator[tuple[Kind, str]]:
        project, relations = self._project, self._relations
        subjects, runs, contexts, traces = (named(marks, kind) for kind in ("subject", "run", "context", "trace"))
        for subject in subjects:
            yield from (("run", run) for run in relations.runs_of(project, subject))
        for label in relations.labelled_with(project, subjects):
            yield "trace", label.trace_id
            if label.conversation:
                yield "context", CONVERSATION + label.conversation
        heads = self._heads(runs)
        yield from (("context", head.context) for head in heads)
        for trace in (
            *relations.traces_of(project, runs),
            *filter(None, map(origin_of, runs)),
            *relations.threaded_with(project, traces),
            *self.nobodys_traces(contexts),
        ):
            yield "trace", trace
        for head in (
            *self._heads({head.parent_run_id for head in heads} - {""}),
            *relations.children(project, runs),
            *self._heads_in(contexts),
            *relations.translated_from(project, traces),
        ):
            yield "neighbour" if head.subject or head.started_at >= self._horizon else "run", head.run_id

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
