"""Asks a live model from a command, which waits out trouble for a while and then ends."""

import threading
import time
from collections.abc import Callable, Iterator

from beliefscope.collector.analysis.judge import Question
from beliefscope.collector.models.client import Client
from beliefscope.collector.models.errors import Outage, OverBudget, Rejected
from beliefscope.collector.models.judge.asking import ask
from beliefscope.schemas.judgement import Judgement

# A wrong address or key shows at once. An endpoint that has answered, or says when to come back, gets longer.
_FIRST_PATIENCE, _PATIENCE = 5.0, 600.0
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0


class Stopped(Rejected):
    """The reason isn't this run's own, and holds for others too."""


class PatientJudge:
    """Threads may share one. `warn` is told of each new kind of trouble."""

    def __init__(self, client: Client, tokens_a_day: int, warn: Callable[[str], object]) -> None:
        self._client, self._cap, self._warn = client, tokens_a_day, warn
        self._has_answered, self._trouble = False, ""
        self._given_up = threading.Event()

    def close(self) -> None:
        self._given_up.set()
        self._client.close()

    def ask(self, question: Question, keep: Callable[[Judgement], object]) -> None:
        """Hand each judgement to `keep` as it comes. Raise Rejected for a question that gets no whole answer."""
        judged = set[str]()
        for pause, waited in _pauses():
            if self._given_up.is_set():
                raise Stopped(f"the endpoint {self._trouble}")
            try:
                for judgement in ask(self._client, question, judged):
                    self._has_answered = True
                    keep(judgement)
                    judged.update(judgement.passages)
                return
            except OverBudget:
                raise Stopped(
                    f"the next request might pass the cap of {self._cap:,} tokens a day (--judge-cap)"
                ) from None
            except Outage as outage:
                self._wait_out(outage, max(pause, outage.wait), waited)

    def _wait_out(self, outage: Outage, pause: float, waited: float) -> None:
        is_new, self._trouble = str(outage) != self._trouble, str(outage)
        may_pass = self._has_answered or outage.wait or outage.is_passing
        if waited + pause > (_PATIENCE if may_pass else _FIRST_PATIENCE):
            self._given_up.set()
        elif is_new and not self._given_up.is_set():
            self._warn(f"The judge's endpoint {outage}. Trying again.")
        self._given_up.wait(pause)


def _pauses() -> Iterator[tuple[float, float]]:
    """Each with the seconds since the first."""
    began, pause = time.monotonic(), _FIRST_PAUSE
    while True:
        yield pause, time.monotonic() - began
        pause = min(2 * pause, _LONGEST_PAUSE)
