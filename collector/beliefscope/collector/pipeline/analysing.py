"""The stage that analyses conversations, and stores their verdicts and claims."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

from beliefscope.collector.alerts.findings import RunFindings
from beliefscope.collector.analysis.measures import MEASURES_VERSION
from beliefscope.collector.engine import ROUNDS, Engine
from beliefscope.collector.pipeline.backlog import Item
from beliefscope.collector.pipeline.earlier_turns import EarlierTurns
from beliefscope.collector.pipeline.live import Live
from beliefscope.collector.pipeline.loading import Load, Loader
from beliefscope.collector.pipeline.news import Need, News, Urgency, conversation_key
from beliefscope.collector.pipeline.passes import Pass, within_one_read
from beliefscope.collector.pipeline.process.jobs import Analyse, Needs
from beliefscope.collector.pipeline.process.verdicts import Analysed, RunResult, Wanted
from beliefscope.collector.pipeline.staging import Staging
from beliefscope.collector.pipeline.work_queue import Moved, WorkQueue
from beliefscope.collector.runs.windows import BLOCK, Window, conversations, parents_in, windows_in
from beliefscope.collector.store import Head, RunKey, Store
from beliefscope.collector.store.analyses import Stamp
from beliefscope.collector.store.judgements import Due
from beliefscope.collector.store.rows import Measured, TraceKey, origin_of

T = TypeVar("T")

# A run's measures and the details for its page take a pass over all of its steps. While a long run goes on, they are
# stored only when it has grown by a quarter, when it has been quiet for a while, and when somebody looks at it.
_SHORT, _GROWTH, _QUIET_SECONDS = 16, 1.25, 30


class Heard(NamedTuple):
    """A run whose verdict has been stored. It `is_news` as for alerts, and `has_grown` if it had new spans itself."""

    run: RunKey
    agent: str
    imported: bool
    is_news: bool
    has_grown: bool
    due: Due


class Listener(Protocol):
    def before_verdicts(self, findings: Sequence[RunFindings]) -> None:
        """If this raises, the runs are analysed again."""

    def after_verdicts(self, runs: Sequence[Heard]) -> None: ...


@dataclass(eq=False)
class _Analysis(Pass):
    """It has a load and a job for each window. `grown` are the runs with new spans, or some other cause for alerts."""

    windows: list[Window] = field(default_factory=list)
    loads: list[Load] = field(default_factory=list)
    grown: set[str] = field(default_factory=set)


class Analysing:
    def __init__(
        self, store: Store, engine: Engine, queue: WorkQueue, live: Live, staging: Staging, listener: Listener
    ) -> None:
        self._store, self._engine, self._queue, self._live = store, engine, queue, live
        self._staging, self._listener = staging, listener
        self._loader = Loader(store, engine, staging.ledgers, live)
        self._earlier_turns = EarlierTurns(store, queue)

    def begin(self, items: list[Item]) -> list[_Analysis]:
        current_at = self._live.recent.latest
        heads = conversations(self._store, {(item.key.project, item.key.name) for item in items})
        together = {_Analysis(item): heads[item.key.project, item.key.name] for item in items}
        self._pass_on_strays(together)
        for each, own in together.items():
            _add_late_handovers(each.item.news, own)
            each.windows = list(windows_in(own, each.item.news.members, with_later=True))
        stamps = self._store.analyses.stamps({h.key for e in together for window in e.windows for h in window.heads})
        for each in together:
            each.grown = _grown(each, stamps)
        due = [each for each in together if self._is_due(each, stamps)]
        for each in due:
            for window in each.windows:
                resident = self._loader.resident(each.item.key, window.first, window.heads)
                lacks = self._loader.lacks(each.item.key, resident, window.heads)
                has_all = len(window.heads) == len(together[each])
                each.loads.append(Load(resident, lacks, current_at if has_all else -1, window.whole))
                each.residents.append(resident)
                if lacks and resident.is_begun:  # new steps bring new questions
                    each.item.rounds = 0
        sizes = self._store.sizes({run for each in due for load in each.loads for run in load.unread})
        unread = [(each, sum(sizes.get(run, 0) for load in each.loads for run in load.unread)) for each in due]
        if fitting := within_one_read(self._live.backlog, unread):
            self._send(fitting, stamps)
        return list(together)

    def finish(self, passes: list[_Analysis]) -> None:
        for each in passes:
            self._note_results(each)
            if not self._queue.may_store(each.item.key):
                each.error = Moved()
        self._wait_for_earlier_turns([each for each in passes if not (each.comes_again or each.error)])
        done = [each for each in passes if not (each.comes_again or each.error)]
        try:
            self._commit(done)
        except Exception:
            for news in (each.item.news for each in done):  # the verdicts may be stored, and nobody told
                news.members = {name: need | Need.REWRITE for name, need in news.members.items()}
            raise
        for each in done:
            self._staging.analysed(head for window in each.windows for head in window.judged)
            self._come_back(each)

    def give_up(self, failed: _Analysis) -> None:
        """It is tried again at its next span, and whenever it is opened."""

    def _pass_on_strays(self, together: Mapping[_Analysis, list[Head]]) -> None:
        """A run that turns out to be in another conversation is analysed there."""
        strays = {
            RunKey(each.item.key.project, name): each.item.news
            for each, heads in together.items()
            for name in each.item.news.members.keys() - {head.run_id for head in heads}
        }
        for head in self._store.heads(strays):
            news = strays[head.key]
            key, members = conversation_key(head.project, head.context), {head.run_id: news.members[head.run_id]}
            self._queue.add([News(key, min(news.urgency, Urgency.LIVE), members, began_at=news.began_at)])

    def _is_due(self, each: _Analysis, stamps: Mapping[RunKey, Stamp]) -> bool:
        needs, version = each.item.news.members, self._engine.version(each.item.key.project)
        judged = [(head, stamps.get(head.key)) for window in each.windows for head in window.judged]
        lacks_details = any(needs.get(head.run_id) and stamp and not stamp.is_detailed for head, stamp in judged)
        is_asked = lacks_details or any(need not in (0, Need.DETAILS) for need in needs.values())
        return is_asked or not all(is_current(stamp, head, version) for head, stamp in judged)

    def _send(self, passes: list[_Analysis], stamps: Mapping[RunKey, Stamp]) -> None:
        store, setups = self._store, self._store.judgements.setups()
        heads = [head for each in passes for window in each.windows for head in window.heads]
        parents, extracted = parents_in(store, heads), self._staging.extracted(heads)
        progress = store.judgements.progress({head.key for head in heads}) if setups else {}
        # A new translation stores old runs again, as imports, and the judge mustn't take them for new ones.
        translated_at = _translated_at(store, heads) if setups else {}
        jobs = []
        for each in passes:
            for window, load in zip(each.windows, each.loads, strict=True):
                needs, judged = each.item.news.members, window.judged
                brief = {head.run_id for head in judged if _is_brief(head, load, needs.get(head.run_id, 0))}
                wanted = Wanted(
                    window,
                    _fingerprints(judged, stamps, needs, brief),
                    brief,
                    _ancestry(judged, parents[each.item.key.project]),
                    setups,
                    _by_run_id(progress, judged),
                    _by_run_id(translated_at, judged),
                    _by_run_id(extracted, judged),
                    is_last_round=each.item.rounds >= ROUNDS - 1,
                )
                jobs.append((load, partial(Analyse, wanted=wanted)))
        futures = iter(self._loader.send(jobs, passes[0].item.news.urgency, progress))
        for each in passes:
            each.futures = [next(futures) for _ in each.loads]

    def _note_results(self, each: _Analysis) -> None:
        models = self._engine.models
        for load, future in zip(each.loads, each.futures, strict=True):
            resident, result = load.resident, future.result()
            if isinstance(result, Needs):
                resident.subjects |= result.subjects
                each.comes_again = True
            elif result.is_over:
                self._live.residents.drop(resident, is_freed=True)
            else:
                is_live = bool(resident.is_live) or (each.item.news.urgency is not Urgency.STORED and bool(each.grown))
                self._live.residents.keep(resident, result.size, is_live)
                resident.questions = questions = result.questions
                if models and questions and len(models.answers(questions)) == len(questions):
                    each.comes_again, each.item.rounds = True, each.item.rounds + 1

    def _wait_for_earlier_turns(self, passes: list[_Analysis]) -> None:
        drifted = {
            result.head: (each, window.heads)
            for each in passes
            for window, future in zip(each.windows, each.futures, strict=False)
            for result in future.result().results
            if result.verdict.drifted and each.item.news.urgency is not Urgency.STORED
        }
        for head, pause in self._earlier_turns.pauses({head: together for head, (_, together) in drifted.items()}):
            each = drifted[head][0]
            each.comes_again, each.pause = True, max(each.pause, pause)

    def _commit(self, passes: list[_Analysis]) -> None:
        """In this order, so that whoever sees a verdict knows that its claims are staged and its alerts raised."""
        claims, results, rows, heard, rested_on = [], list[RunResult](), [], [], []
        for each in passes:
            for window, load, future in zip(each.windows, each.loads, each.futures, strict=False):
                analysed: Analysed = future.result()
                claims += analysed.claims
                rested_on.append((window.judged, load.ledger_rows))
                affected = _affected(window, each.grown)
                for result in analysed.results:
                    head, digest, is_news = result.head, result.digest, result.head.run_id in affected
                    result.findings.is_news, due = is_news, Due(digest.judge_due, digest.judge_priority)
                    results.append(result)
                    rows.append((result.verdict, digest, _measured(result, load), result.record))
                    heard.append(Heard(head.key, head.agent, digest.imported, is_news, head.run_id in each.grown, due))
        self._staging.record(claims, [row for result in results for row in result.involvement], rested_on)
        if results:
            self._stop_if_moved(passes)  # old findings would end an alert
            self._listener.before_verdicts([result.findings for result in results])
            at = time.time_ns()  # before the last look at the leases, so that the next holder's rows are later
            self._stop_if_moved(passes)
            self._store.analyses.add(rows, at)
            self._listener.after_verdicts(heard)

    def _stop_if_moved(self, passes: list[_Analysis]) -> None:
        if not all(self._queue.may_store(each.item.key) for each in passes):
            raise Moved

    def _come_back(self, each: _Analysis) -> None:
        item, backlog, models = each.item, self._live.backlog, self._engine.models
        analysed: list[Analysed] = [future.result() for future in each.futures]
        if brief := [result.head.run_id for one in analysed for result in one.results if not result.measured]:
            backlog.later(News(item.key, Urgency.STORED, dict.fromkeys(brief, int(Need.DETAILS))), _QUIET_SECONDS)
        if models and not models.failure and (questions := [asked for one in analysed for asked in one.questions]):
            members = dict.fromkeys(item.news.members, 0) | dict.fromkeys(each.grown, int(Need.ALERTS))
            # The work isn't over until then.
            again = Item(News(item.key, min(item.news.urgency, Urgency.LIVE), members), item.receipts)
            item.receipts, again.rounds = [], item.rounds + 1
            models.ask(questions, partial(backlog.put, [again]))


def is_current(stamp: Stamp | None, head: Head, engine_version: str) -> bool:
    versions = engine_version, MEASURES_VERSION
    return stamp is not None and stamp.covers(head) and (stamp.engine_version, stamp.measures_version) == versions


def _grown(each: _Analysis, stamps: Mapping[RunKey, Stamp]) -> set[str]:
    heads = (head for window in each.windows for head in window.judged)
    with_spans = {head.run_id for head in heads if not (head.key in stamps and stamps[head.key].covers(head))}
    return with_spans | {name for name, need in each.item.news.members.items() if need & Need.ALERTS}


def _add_late_handovers(news: News, heads: list[Head]) -> None:
    """A parent is the past of all its hand-overs, even of those that are too far on to share its window."""
    reached = set(news.members)
    for at, head in enumerate(heads if len(heads) > 2 * BLOCK else ()):
        if head.parent_run_id in reached and head.started_at >= news.began_at:
            reached.add(head.run_id)
            if at >= 2 * BLOCK:
                news.members[head.run_id] = news.members.get(head.run_id, 0) | Need.ALERTS


def _affected(window: Window, grown: set[str]) -> set[str]:
    """New spans may change the verdict on any run that wasn't over when their own began, such as its parent."""
    began = min((head.started_at for head in window.heads if head.run_id in grown), default=None)
    parents = {head.parent_run_id for head in window.heads if head.run_id in grown}
    later = () if began is None else (h for h in window.judged if max(h.started_at, h.received_at) >= began)
    return {head.run_id for head in later} | parents


def _is_brief(head: Head, load: Load, need: int) -> bool:
    if head.ending or need & Need.DETAILS or (detailed := load.resident.detailed.get(head.run_id)) is None:
        return False
    return _SHORT < head.steps < _GROWTH * detailed[0]


def _measured(result: RunResult, load: Load) -> Measured:
    head, detailed = result.head, load.resident.detailed
    if result.measured is None:
        return detailed[head.run_id][1]
    detailed.pop(head.run_id, None)
    if not head.ending:
        detailed[head.run_id] = head.steps, result.measured
    return result.measured


def _fingerprints(
    heads: Collection[Head], stamps: Mapping[RunKey, Stamp], needs: Mapping[str, int], brief: set[str]
) -> dict[str, int]:
    """Return those of the stored rows that may stay as they are."""
    stored = ((head.run_id, stamps[head.key]) for head in heads if head.key in stamps)
    kept = ((name, stamp) for name, stamp in stored if not needs.get(name, 0) & Need.REWRITE)
    return {name: stamp.fingerprint for name, stamp in kept if stamp.is_detailed or name in brief}


def _ancestry(heads: Collection[Head], parents: Mapping[str, str | None]) -> dict[str, str | None]:
    found, waiting = dict[str, str | None](), [head.parent_run_id for head in heads]
    while waiting:
        if (name := waiting.pop()) in parents and name not in found:
            found[name] = parents[name]
            waiting.append(parents[name] or "")
    return found


def _translated_at(store: Store, heads: Collection[Head]) -> dict[RunKey, int]:
    """Return when the spans were received that each translated run was made from."""
    traces = {head.key: TraceKey(head.project, trace) for head in heads if (trace := origin_of(head.run_id))}
    extents = store.foreign.extents(set(traces.values()))
    return {run: extents[trace].received_at for run, trace in traces.items() if trace in extents}


def _by_run_id(table: Mapping[RunKey, T], heads: Collection[Head]) -> dict[str, T]:
    return {head.run_id: table[head.key] for head in heads if head.key in table}
