"""How subjects, runs and other instrumentations' traces are tied to each other, within one project."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Final, NamedTuple

from beliefscope.collector.store.histories import REPEATS_A_TURN
from beliefscope.collector.store.listing import HEAD_COLUMNS, heads_of
from beliefscope.collector.store.rows import Head
from beliefscope.collector.store.sql import Sql, chunks
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.conventions.attributes import RECORDED_IN, SUBJECT_KEYS
from beliefscope.schemas.ledger import RECALL, RECALL_SOURCES

# Where a span that names no run has its subject. The first that is there counts.
# In the attributes of every step that holds a recall.
RECALL_MARKER: Final = f'{RECALL}\\"'

_NAMES = "{names:Array(String)}"
_RECALLS = f"""
SELECT DISTINCT run_id, JSONExtractString(seen, 'arguments', 'subject') AS recalled
FROM (
    SELECT run_id, arrayJoin(JSONExtractArrayRaw(JSONExtractString(attributes, '{attr.OBSERVATIONS}'))) AS seen
    FROM spans WHERE project = {{project:String}} AND role = 'step' AND run_id IN %s
        AND position(attributes, {{marker:String}}) > 0
)
WHERE JSONExtractString(seen, 'source') IN {RECALL_SOURCES!r} AND recalled != ''
"""
_UNANALYSED = """(
    SELECT run_id FROM (
        SELECT project, run_id, received_at AS at, 0 AS is_verdict FROM run_heads
        UNION ALL SELECT project, run_id, through, 1 FROM verdicts
    )
    WHERE project = {project:String} GROUP BY run_id HAVING maxIf(at, is_verdict) < maxIf(at, NOT is_verdict)
)"""


def _first_of(*values: str) -> str:
    return f"arrayFirst(name -> name != '', [{', '.join(values)}])"


_SUBJECT = _first_of(*(f"JSONExtractString(attributes, '{key}')" for key in SUBJECT_KEYS))
_CONVERSATION = _first_of(
    *(f"JSONExtractString(attributes, '{key}')" for key in (attr.CONVERSATION, "session.id")),
    "JSONExtractString(JSONExtractString(attributes, 'metadata'), 'thread_id')",
)
_LABELS = f"""
SELECT trace_id, {_SUBJECT} AS its_subject, {_CONVERSATION} AS its_conversation, toUnixTimestamp64Nano(min(started_at))
FROM spans WHERE run_id = '' AND project = {{project:String}} AND %s GROUP BY trace_id, its_subject, its_conversation
"""


class Label(NamedTuple):
    """What some spans of a foreign trace say that they belong to."""

    trace_id: str
    subject: str
    conversation: str
    started_at: int


class Relations:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def runs_of(self, project: str, subject: str) -> set[str]:
        """Those that are about it or have recalled it."""
        own = "SELECT run_id FROM run_heads WHERE project = {project:String} AND subject.2 = {subject:String}"
        staged = "SELECT run_id FROM subject_runs WHERE project = {project:String} AND subject = {subject:String}"
        # In this order, so that a run which is analysed meanwhile is in one of the two.
        waiting = _RECALLS % _UNANALYSED + "AND recalled = {subject:String}"
        given = {"project": project, "subject": subject, "marker": RECALL_MARKER}
        return {row[0] for query in (own, waiting, staged) for row in self._sql.rows(query, **given)}

    def recalls(self, project: str, runs: Collection[str]) -> set[tuple[str, str]]:
        """Each run with each subject that it has recalled."""
        return {(row[0], row[1]) for row in self._rows(_RECALLS % _NAMES, project, runs, marker=RECALL_MARKER)}

    def children(self, project: str, runs: Collection[str]) -> list[Head]:
        return self._heads("parent_run_id", project, runs)

    def translated_from(self, project: str, traces: Collection[str]) -> list[Head]:
        return self._heads("extract(run_id, '^([0-9a-f]{32})(?:-[0-9]+)?$')", project, traces)

    def traces_of(self, project: str, runs: Collection[str]) -> set[str]:
        """Those that their own spans are in, and those in which another instrumentation recorded them too."""
        own = f"run_id IN {_NAMES}"
        marked = f"""run_id = '' AND position(attributes, '{RECORDED_IN}') > 0
            AND JSONExtractString(attributes, '{RECORDED_IN}') IN {_NAMES}"""
        query = "SELECT DISTINCT trace_id FROM spans WHERE project = {project:String} AND "
        return {row[0] for where in (own, marked) for row in self._rows(query + where, project, runs)}

    def runs_in(self, project: str, traces: Collection[str]) -> set[tuple[str, str]]:
        """Each trace with each run that has a span in it."""
        query = f"""SELECT DISTINCT trace_id, run_id FROM spans
            WHERE run_id != '' AND project = {{project:String}} AND trace_id IN {_NAMES}"""
        return {(row[0], row[1]) for row in self._rows(query, project, traces)}

    def threaded_with(self, project: str, traces: Collection[str]) -> set[str]:
        """The traces of these threads, and the threads of these traces."""
        query = f"""SELECT DISTINCT thread, trace_id FROM threads
            WHERE project = {{project:String}} AND (thread IN {_NAMES} OR trace_id IN {_NAMES})"""
        return {name for row in self._rows(query, project, traces) for name in row}

    def repeating_turns(self, project: str, origins: Collection[str]) -> set[str]:
        """Return the traces, of these and of these threads, whose prompts repeat what only earlier runs hold."""
        query = f"""SELECT DISTINCT trace_id FROM spans
            WHERE run_id = '' AND project = {{project:String}} AND trace_id IN {_NAMES} AND {REPEATS_A_TURN}"""
        return {row[0] for row in self._rows(query, project, {*origins, *self.threaded_with(project, origins)})}

    def labels_in(self, project: str, traces: Collection[str]) -> list[Label]:
        return [Label(*row) for row in self._rows(_LABELS % f"trace_id IN {_NAMES}", project, traces)]

    def labelled_with(self, project: str, subjects: Collection[str]) -> list[Label]:
        where = f"multiSearchAny(attributes, {{keys:Array(String)}}) AND its_subject IN {_NAMES}"
        return [Label(*row) for row in self._rows(_LABELS % where, project, subjects, keys=list(SUBJECT_KEYS))]

    def traces_in(self, project: str, conversations: Collection[str]) -> set[str]:
        where = f"multiSearchAny(attributes, {{keys:Array(String)}}) AND its_conversation IN {_NAMES}"
        keys = [attr.CONVERSATION, "session.id", "thread_id"]
        return {row[0] for row in self._rows(_LABELS % where, project, conversations, keys=keys)}

    def _heads(self, column: str, project: str, names: Collection[str]) -> list[Head]:
        query = f"""
            SELECT {HEAD_COLUMNS} FROM run_heads AS h
            WHERE h.project = {{project:String}}
                AND h.run_id IN (SELECT run_id FROM run_heads WHERE {column} IN {_NAMES})
            GROUP BY project, run_id
        """
        return heads_of(self._sql, self._rows(query, project, names))

    def _rows(self, query: str, project: str, names: Collection[str], **more: object) -> Iterator[Sequence[Any]]:
        for chunk in chunks(names):
            yield from self._sql.rows(query, project=project, names=chunk, **more)
