"""Edits an erased subject out of the runs that stay, one context at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from beliefscope.collector.engine.frozen import findings_in
from beliefscope.collector.erasure.footprint import END_OF_TIME, named
from beliefscope.collector.erasure.parts import Gone, phrases_only_in, subjects_phrases
from beliefscope.collector.erasure.phrases import Scrubber
from beliefscope.collector.erasure.spans import Received, edited, frozen_row, runs_in
from beliefscope.collector.erasure.verdicts import Editor
from beliefscope.collector.pipeline import AnalysisFailed, Results, Staging
from beliefscope.collector.runs.windows import assembled, windows
from beliefscope.collector.store import Head, RunKey, Store, SubjectKey
from beliefscope.collector.store.erasures import Kind, Mark
from beliefscope.collector.store.rows import origin_of
from beliefscope.collector.store.subjects import LedgerRow
from beliefscope.collector.subjects.ledgers import ENTRY
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ledger import Claim
from beliefscope.schemas.report import Finding, Report
from beliefscope.schemas.run import Run

_RUNS_A_READ = 200


@dataclass(frozen=True, slots=True)
class Edits:
    """What is to change among the runs of one context. It `lost` evidence unless it only quotes what did.

    `later_runs` began no sooner than one that goes or is edited, so their prompts may repeat it.
    """

    context: str
    heads: list[Head]
    scrubber: Scrubber
    editor: Editor
    lost: bool
    edited_runs: list[Head]
    later_runs: list[Head]
    edited_claims: set[tuple[str, str]]
    quarantined: int


@dataclass(frozen=True, slots=True)
class _Loaded:
    context: str
    heads: list[Head]
    rows: list[Received]
    runs: list[Run]
    # The revisions of the claims that its kept runs made, and the digests from earlier erasures or tries.
    claims: list[LedgerRow]
    digests: set[int]


class Editing:
    """For one erasure. Each step can be repeated after a crash."""

    def __init__(self, store: Store, results: Results, staging: Staging, project: str, marks: Collection[Mark]) -> None:
        self._store, self._results, self._staging, self._project = store, results, staging, project
        self._gone = Gone(named(marks, "subject"), named(marks, "run"))
        self._neighbours = named(marks, "neighbour")
        self._near = named(marks, "near")
        self._findings: dict[str, Finding] = {}

    def survey(self) -> list[Edits]:
        """Changes nothing. It follows copies on to other contexts, through hand-overs and other subjects' ledgers."""
        heads, values = self._heads(self._neighbours), self._values()
        waiting = {head.context for head in heads}
        found, followed = dict[str, Edits](), defaultdict[str, set[str]](set)
        while waiting:
            surveyed = [self._survey(loaded, followed[loaded.context], values) for loaded in self._loaded(waiting)]
            found, waiting = found | {edits.context: edits for edits in surveyed}, set()
            for context, phrases in self._reached(surveyed):
                if context not in followed or not phrases <= followed[context]:
                    followed[context] |= phrases
                    waiting.add(context)
        return list(found.values())

    def marks(self, every: Collection[Edits]) -> set[Mark]:
        """Other instrumentations' spans can't be edited, so those of an edited run go, and those that repeat one."""
        runs = {head.run_id for edits in every for head in edits.edited_runs}
        later = {origin for edits in every for head in edits.later_runs if (origin := origin_of(head.run_id))}
        relations = self._store.relations
        traces = relations.traces_of(self._project, runs) | relations.repeating_turns(self._project, later)
        names: dict[Kind, Collection[str]] = {
            "neighbour": _editors(every),
            "frozen": _editors([edits for edits in every if edits.lost]),
            "edited": runs,
            "trace": {*filter(None, map(origin_of, runs)), *traces},
        }
        return {Mark(self._project, kind, name) for kind in names for name in names[kind]}

    def freeze(self, every: Collection[Edits]) -> None:
        """Stores each run's findings with it, while its evidence is still there, and the digests of the phrases."""
        by_context = {edits.context: edits for edits in every if edits.lost}
        self._store.erased_phrases.add(
            self._project, {name: each.scrubber.digests for name, each in by_context.items()}
        )
        for group in self._groups(by_context):
            rows, frozen = defaultdict[str, list[Received]](list), list[Received]()
            for row, received in self._store.edits.spans([head.key for head in group]):
                rows[row.run_id].append((row, received))
            for head, run, report, together in self._judged(group):
                if own := rows.get(head.run_id):
                    editor = by_context[head.context].editor
                    row = frozen_row(run, editor.frozen(run, report, together), own)
                    # As a moment after its last span, so that retention counts from the same time.
                    frozen += [(row, max(at for _, at in own) + 1)] * (row not in (stored for stored, _ in own))
            self._store.edits.add_spans(frozen)

    def _judged(self, heads: list[Head]) -> Iterator[tuple[Head, Run, Report, list[Run]]]:
        """Yield each with the runs that it was analysed with. Their claims are staged too, as they can't be later."""
        found = list(windows(self._store, heads))
        with suppress(AnalysisFailed):  # such a run has no findings to keep
            self._results.catch_up(found)
        runs = assembled(self._store, {head for window in found for head in window.heads})
        reports = self._results.read(heads).reports
        for window in found:
            together = [runs[head][0] for head in window.heads if head in runs]
            for head in (head for head in window.judged if head.key in reports and head in runs):
                yield head, runs[head][0], reports[head.key].report, together

    def edit(self, every: Collection[Edits]) -> tuple[set[Mark], dict[Mark, int]]:
        """Stores a newer version of each row that changes.

        Returns the marks of what is then to be deleted, and for each run that is whole the time of its end.
        """
        by_context, store = {edits.context: edits for edits in every}, self._store
        marks, ends, spans = set[Mark](), dict[Mark, int](), list[Received]()
        for loaded in self._loaded(by_context):
            edits, kept = by_context[loaded.context], self._kept(loaded)
            self._findings |= {each.id: each for run in kept if run.frozen for each in findings_in(run.frozen)}
            spans += [(new, at + 1) for new, at in self._changed(loaded, edits.scrubber)]
            whole = {run.identity.run_id: run.end.ended for run in kept if run.end and not run.gaps}
            if edits.scrubber:
                ends |= {Mark(self._project, "whole", run): ended for run, ended in whole.items()}
            if len(whole) == len(kept):
                marks.add(Mark(self._project, "closed", loaded.context))
        editor_of = _editors(every)
        keys = [RunKey(self._project, run) for run in editor_of]
        for review in store.reviews.of_runs(keys):
            if (new := editor_of[review.run_id].review(review, self._findings)) != review:
                store.reviews.add(new._replace(reviewed_at=review.reviewed_at + 1))
        for replay in store.edits.replays(keys):
            if (body := editor_of[replay.run_id].replay(replay.body)) != replay.body:
                store.replays.add(replay._replace(body=body, written_at=replay.written_at + 1), [])
        # Last, since the notes on a hand-over are found by the link that this cuts.
        store.edits.add_spans(spans)
        return marks | {Mark(self._project, "edited", row.run_id) for row, _ in spans}, ends

    def edit_ledgers(self, every: Collection[Edits]) -> list[LedgerRow]:
        """Adds an edited copy of each revision that changes. Returns the originals."""
        rows = self._ledgers([head for edits in every for head in edits.heads])
        changed = [(row, new) for row, new in self._entries(rows, _editors(every)) if new != row]
        copies = {new._replace(written_at=new.written_at + 1) for _, new in changed}
        self._store.subjects.append(list(copies - set(rows)))
        return [row for row, _ in changed]

    def _survey(self, loaded: _Loaded, inherited: set[str], values: Json) -> Edits:
        kept, gone, place = self._kept(loaded), self._gone, (self._project, loaded.context)
        heads = [head for head in loaded.heads if head.run_id not in gone.runs]
        parents = {head.parent_run_id for head in heads} - {head.run_id for head in loaded.heads}
        erased = [run for run in loaded.runs if run.identity.run_id in gone.runs]
        erased += runs_in(self._store.edits.spans([RunKey(self._project, run) for run in parents if run in gone.runs]))
        rows, places = sorted(loaded.claims, key=lambda row: (row.through, row.written_at)), gone.places_in(kept)
        latest = {row.id: ENTRY.validate_json(row.body) for row in rows}.values()
        planted = [each.value for each in latest if isinstance(each, Claim) and each.quarantine]
        is_near = bool(erased or places or loaded.context in self._near)
        phrases = inherited | (subjects_phrases(kept, erased, gone, values, planted) if is_near else set())
        scrubber, editor = Scrubber(*place, loaded.digests), Editor(Scrubber(*place, loaded.digests), gone, places)
        scrubber.add(phrases)
        editor.scrubber.add(phrases | phrases_only_in(erased, kept))
        changed = {row.run_id for row, _ in self._changed(loaded, scrubber)}
        touched = (head.started_at for head in loaded.heads if head.run_id in changed or head.run_id in gone.runs)
        since = min(touched, default=END_OF_TIME)
        claims = self._entries(rows, {head.run_id: editor for head in heads})
        return Edits(
            loaded.context,
            heads,
            scrubber,
            editor,
            is_near or bool(changed),
            [head for head in heads if head.run_id in changed],
            [head for head in heads if head.started_at >= since],
            {(row.subject, row.id) for row, new in claims if new != row},
            len(planted),
        )

    def _entries(self, rows: list[LedgerRow], editor_of: dict[str, Editor]) -> Iterator[tuple[LedgerRow, LedgerRow]]:
        """The claims of these runs and their subjects' settlements, each as it is and as it is to be."""
        of_subject = defaultdict[str, dict[int, Editor]](dict)
        for row in (row for row in rows if row.run_id in editor_of):
            of_subject[row.subject][id(editor_of[row.run_id])] = editor_of[row.run_id]
        for row in (row for row in rows if row.run_id in editor_of or row.type != "claim"):
            new = entry = ENTRY.validate_json(row.body)
            for editor in [editor_of[row.run_id]] if row.run_id else of_subject[row.subject].values():
                new = editor.entry(new, self._findings)
            yield row, row if new == entry else row._replace(body=ENTRY.dump_json(new).decode())

    def _reached(self, every: Collection[Edits]) -> Iterator[tuple[str, set[str]]]:
        """Other contexts that may have been given what was found in these, with those phrases."""
        relations = self._store.relations
        parents = {head.run_id: edits for edits in every for head in edits.edited_runs}
        given = [(head, parents[head.parent_run_id]) for head in relations.children(self._project, parents)]
        for edits in every:
            for subject in {subject for subject, _ in edits.edited_claims}:
                given += [(head, edits) for head in self._heads(relations.runs_of(self._project, subject))]
        for head, edits in given:
            if head.context != edits.context and head.run_id not in self._gone.runs:
                yield head.context, edits.scrubber.found

    def _values(self) -> list[Json]:
        """What the subject's ledger says of it. A planted value is somebody else's."""
        keys = [SubjectKey(self._project, subject) for subject in self._gone.subjects]
        entries = (each.entry for key in keys for each in self._staging.current(key).latest.values())
        return [each.value for each in entries if isinstance(each, Claim) and not each.quarantine]

    def _changed(self, loaded: _Loaded, scrubber: Scrubber) -> Iterator[Received]:
        for row, received in loaded.rows:
            if row.run_id not in self._gone.runs and (new := edited(row, scrubber, self._gone)) != row:
                yield new, received

    def _kept(self, loaded: _Loaded) -> list[Run]:
        return [run for run in loaded.runs if run.identity.run_id not in self._gone.runs]

    def _loaded(self, contexts: Collection[str]) -> Iterator[_Loaded]:
        for group in self._groups(contexts, with_erased=True):
            heads, rows = defaultdict[str, list[Head]](list), defaultdict[str, list[Received]](list)
            context_of = {head.run_id: head.context for head in group}
            for head in group:
                heads[head.context].append(head)
            for each in self._store.edits.spans([head.key for head in group]):
                rows[context_of[each[0].run_id]].append(each)
            claims, digests = (
                defaultdict[str, list[LedgerRow]](list),
                self._store.erased_phrases.of(self._project, heads),
            )
            for row in self._ledgers([head for head in group if head.run_id not in self._gone.runs]):
                claims[context_of.get(row.run_id, "")].append(row)
            for context, own in heads.items():
                yield _Loaded(context, own, rows[context], runs_in(rows[context]), claims[context], digests[context])

    def _groups(self, contexts: Collection[str], with_erased: bool = False) -> Iterator[list[Head]]:
        """Their runs, as many whole contexts at a time as make one read."""
        heads, group = defaultdict[str, list[Head]](list), list[Head]()
        for head in self._store.heads_in(contexts):
            if head.project == self._project and (with_erased or head.run_id not in self._gone.runs):
                heads[head.context].append(head)
        for context in contexts:
            if len(group := group + heads[context]) >= _RUNS_A_READ:
                yield group
                group = []
        yield from [group] * bool(group)

    def _heads(self, runs: Collection[str]) -> list[Head]:
        return self._store.heads([RunKey(self._project, run) for run in runs])

    def _ledgers(self, heads: Collection[Head]) -> list[LedgerRow]:
        return self._store.subjects.ledgers({SubjectKey(self._project, head.subject) for head in heads if head.subject})


def _editors(every: Collection[Edits]) -> dict[str, Editor]:
    return {head.run_id: edits.editor for edits in every for head in edits.heads}
