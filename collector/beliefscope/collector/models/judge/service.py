"""A server's judge. Analysis tells it which runs are due, and it has them analysed again once it has an answer."""

import threading
import time
from collections.abc import Iterable, Mapping

from beliefscope.collector.engine import Engine
from beliefscope.collector.models.client import Client
from beliefscope.collector.models.judge.session import Session
from beliefscope.collector.models.judge.settings import JudgeSettings
from beliefscope.collector.models.queue import ModelQueue, Urgency
from beliefscope.collector.models.turn import Outdated, Turn
from beliefscope.collector.pipeline import Results, WorkQueue
from beliefscope.collector.store import RunKey, Store
from beliefscope.collector.store.judgements import Attempt, Due
from beliefscope.schemas.judging import WHY_UNJUDGED, Holdup

_RUNS_AT_ONCE = 4
_AFTER_AN_ERASURE = 2 * 10**9


class JudgeService:
    """Call `tick` every now and then, for the runs whose time has come."""

    def __init__(
        self,
        store: Store,
        engine: Engine,
        results: Results,
        analysis: WorkQueue,
        queue: ModelQueue,
        settings: JudgeSettings,
    ) -> None:
        assert settings.endpoint
        self.settings, self.host, self.budget = settings, settings.endpoint.host, queue.budget
        self._store, self._engine, self._results, self._analysis = store, engine, results, analysis
        self._client = Client(settings.endpoint, queue.budget)
        self._line = queue.line(self, self._client, _RUNS_AT_ONCE)
        self._lock = threading.Lock()
        self._later: dict[RunKey, Due] = {}

    @property
    def trouble(self) -> str | None:
        return self._line.trouble

    @property
    def holdup(self) -> Holdup | None:
        return None if not self.trouble else "cap_reached" if self._line.is_capped else "trouble"

    def why_waiting(self) -> str | None:
        """Return the reason to show for a waiting run, if it isn't simply in line."""
        trouble, holdup = self.trouble, self.holdup
        return (
            f"{WHY_UNJUDGED[holdup]}: {trouble[0].lower()}{trouble[1:].removesuffix('.')}"
            if trouble and holdup
            else None
        )

    def waiting(self) -> int:
        """Return how many runs are due and not yet judged."""
        return self._line.waiting()

    def schedule(self, runs: Mapping[RunKey, Due]) -> None:
        now, ready = time.time_ns(), {urgency: list[RunKey]() for urgency in Urgency}
        with self._lock:
            for run, due in runs.items():
                self._later.pop(run, None)
                if due.at > now:
                    self._later[run] = due
                elif due.at:
                    ready[Urgency(due.priority)].append(run)
        for urgency in filter(ready.get, Urgency):
            self._line.add(ready[urgency], urgency)

    def tick(self) -> None:
        with self._lock:
            now = time.time_ns()
            ready = {run: due for run, due in self._later.items() if due.at <= now}
        self.schedule(ready)

    def request(self, run: RunKey) -> None:
        """Judge the run next, whether or not it is in the sample."""
        self._store.judgements.note(run, Attempt(is_requested=True))
        self._analysis.redo([run])
        self.schedule({run: Due(1, Urgency.ASKED)})

    def backlog(self) -> Iterable[RunKey]:
        """The runs that waited at the last stop keep their priorities, so they are put in line here."""
        self.schedule(self._store.judgements.due())
        return ()

    def work(self, turn: Turn) -> bool:
        session = Session(self._store, self._client, turn, self._analysis.reconsider)
        due = session.read(self._results)
        if not 0 < due.at <= time.time_ns():  # its verdict was out of date
            self.schedule({turn.run: due})
            return True
        try:
            return session.ask(self.settings.window_tokens, self._engine.tuning(turn.run.project))
        except Outdated:
            self.schedule({turn.run: due._replace(at=time.time_ns() + _AFTER_AN_ERASURE)})
        return True
