"""What the work queue carries: that a conversation or a trace has something new. The spans are in the store."""

import time
from collections.abc import Iterable, Sequence
from enum import IntEnum, IntFlag
from typing import Final, Literal, NamedTuple, TypeAlias

import msgspec

from beliefscope.collector.foreign import is_relevant, may_be_lone_call
from beliefscope.collector.runs.windows import context_of, says_imported
from beliefscope.collector.store import Head, RunKey, SpanRow

# `calls` are a project's lone model calls, which are sorted into threads in order.
Kind: TypeAlias = Literal["conversation", "trace", "calls", "thread"]


class Urgency(IntEnum):
    """Somebody waits for what is ASKED, and nobody waits for an alert about what is STORED."""

    STORED = 0
    LIVE = 1
    ASKED = 2


class Need(IntFlag):
    """What a run needs, other than that its new spans are analysed."""

    # Its findings may raise an alert, though it has no new span.
    ALERTS = 1
    # Its row is written, though nothing in it seems to have changed.
    REWRITE = 2
    # Its row has all that its page shows, though it is long and still going.
    DETAILS = 4
    # It is looked at again, since time alone may have changed where it stands with the judge.
    LOOK = 8


RECONSIDER: Final = Need.ALERTS | Need.REWRITE
REDO: Final = Need.REWRITE | Need.DETAILS
NEVER: Final = 2**63 - 1


class Key(NamedTuple):
    """No two passes work on one of these at a time."""

    project: str
    kind: Kind
    name: str


class News(msgspec.Struct, array_like=True):
    """`members` has each run with its `Need`, or for `calls` each trace with its bytes.

    `size` is the bytes of the new spans, and `since` when they began to wait. By the agents' clocks, the earliest
    of their steps `began_at`, and the latest span ended `active_at`.
    A hint is about spans that matter only if others of their trace do.
    """

    key: Key
    urgency: Urgency
    members: dict[str, int] = {}
    size: int = 0
    active_at: int = 0
    since: float = msgspec.field(default_factory=time.time)
    is_hint: bool = False
    began_at: int = NEVER

    def merge(self, other: "News") -> None:
        for name, need in other.members.items():
            self.members[name] = self.members.get(name, 0) | need
        if (self.urgency is Urgency.STORED) == (other.urgency is Urgency.STORED):
            self.since = min(self.since, other.since)
        elif self.urgency is Urgency.STORED:  # the wait of a reanalysis is no lag
            self.since = other.since
        self.urgency, self.size = max(self.urgency, other.urgency), self.size + other.size
        self.active_at, self.began_at = max(self.active_at, other.active_at), min(self.began_at, other.began_at)


def news_of_spans(rows: Sequence[SpanRow], received_at: int) -> list[News]:
    found, lone = dict[Key, News](), {(row.project, row.trace_id) for row in rows if may_be_lone_call(row)}
    for row in rows:
        is_lone = lone and not row.run_id and (row.project, row.trace_id) in lone
        key, size = Key(row.project, "calls", "") if is_lone else key_of(row), len(row.attributes)
        if (news := found.get(key)) is None:
            urgency = Urgency.STORED if row.run_id and says_imported(row.attributes) else Urgency.LIVE
            news = found[key] = News(key, urgency, is_hint=key.kind == "trace")
        if key.kind == "trace":
            news.is_hint = news.is_hint and not is_relevant(row)
        elif row.run_id:
            news.members[row.run_id] = 0
            news.began_at = min(news.began_at, NEVER if row.role in ("end", "outcome") else row.started_at)
        else:
            news.members[row.trace_id] = news.members.get(row.trace_id, 0) + size
        news.size, news.active_at = news.size + size, max(news.active_at, min(row.ended_at, received_at))
    return list(found.values())


def conversation_key(project: str, context: str) -> Key:
    return Key(project, "conversation", context)


def key_of(row: SpanRow) -> Key:
    return conversation_key(*context_of(row)) if row.run_id else Key(row.project, "trace", row.trace_id)


def news_of_runs(runs: Iterable[RunKey | Head], urgency: Urgency, need: int = 0) -> list[News]:
    """A run that is known only by its key is taken to be on its own. The pipeline passes on the news if it isn't."""
    found: dict[Key, News] = {}
    for run in runs:
        key = conversation_key(run.project, run.context if isinstance(run, Head) else f"run:{run.run_id}")
        found.setdefault(key, News(key, urgency)).members[run.run_id] = int(need)
    return list(found.values())
