"""Which spans a key may write."""

import threading
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass

from beliefscope.collector.access.rights import check_agent, project_for, quoted
from beliefscope.collector.access.sender import ANYONE, Denied, Sender
from beliefscope.collector.store import RunKey, SpanRow, Store
from beliefscope.schemas.access import Key

_REMEMBERED_RUNS = 50_000


class RunAgents:
    """Whose each run is. A span under another agent's run id would be read as that agent's word."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._known = OrderedDict[RunKey, str]()

    def of(self, rows: Collection[SpanRow]) -> dict[RunKey, str]:
        """In one query at most. A run that the store doesn't have is its first sender's."""
        named = {RunKey(row.project, row.run_id): row.agent for row in rows}
        with self._lock:
            found = {run: self._known[run] for run in named if run in self._known}
        if unknown := named.keys() - found.keys():
            found |= {head.key: head.agent for head in self._store.heads(unknown)}
        with self._lock:
            for run, agent in named.items():
                found[run] = self._known.setdefault(run, found.get(run, agent))
                self._known.move_to_end(run)
            while len(self._known) > _REMEMBERED_RUNS:
                self._known.popitem(last=False)
        return found

    def forget(self) -> None:
        with self._lock:
            self._known.clear()


@dataclass(frozen=True, slots=True, kw_only=True)
class _KeySender(Sender):
    key: Key
    runs: RunAgents
    all_or_none: bool

    def admitted(self, rows: list[SpanRow], rejections: list[str]) -> list[SpanRow]:
        """A gateway's batch may mix senders, so the request is refused whole only if none of it may be stored."""
        if not self.key.agents and all(row.project == self.project for row in rows):
            return rows
        refusals: list[str] = []
        kept = [row for row in rows if self._passes(row, refusals)]
        if self.key.agents:
            agents, own = self.runs.of(kept), kept
            kept = [row for row in own if agents[RunKey(row.project, row.run_id)] in self.key.agents]
            refusals += ["The run is another agent's, and this key is tied to its own."] * (len(own) - len(kept))
        if refusals and (self.all_or_none or not kept):
            raise Denied(403, refusals[0])
        rejections += refusals
        return kept

    def _passes(self, row: SpanRow, refusals: list[str]) -> bool:
        try:
            project_for(self.key, row.project)
            if self.key.agents and not row.run_id:
                raise Denied(
                    403,
                    f"A key that is tied to {quoted(self.key.agents[0])} takes only spans in Beliefscope's format, "
                    "since another instrumentation's don't say for certain whose they are.",
                )
            check_agent(self.key, row.agent)
        except Denied as denied:
            refusals.append(str(denied))
            return False
        return True


def sender_for(key: Key, runs: RunAgents, all_or_none: bool = False) -> Sender:
    if key.project is None and not key.agents:
        return ANYONE
    return _KeySender(key.project, key=key, runs=runs, all_or_none=all_or_none)
