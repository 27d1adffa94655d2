"""One turn of a server's judge: it reads a run, asks about what is unjudged, and stores the answers."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, cast

from beliefscope.collector.analysis.judge import Question
from beliefscope.collector.analysis.judge.transcript import Transcript
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.models.client import Client, Completion
from beliefscope.collector.models.errors import Outage, OverBudget, Rejected
from beliefscope.collector.models.formats import Messages
from beliefscope.collector.models.judge.asking import ask
from beliefscope.collector.models.turn import Outdated, Turn
from beliefscope.collector.pipeline import Results, Urgency, WindowResults
from beliefscope.collector.runs.windows import Window, abandoned_at, assembled, windows
from beliefscope.collector.store import RunKey, Store
from beliefscope.collector.store.judgements import Attempt, Due, Progress
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.masking import Masker
from beliefscope.schemas.run import Run

# Then another run gets its turn. A long run gets more, since it is read anew for each.
_QUESTIONS_A_TURN, _MOST_TURNS = 4, 5
_REFUSALS_A_TURN = 3

_logger = logging.getLogger("beliefscope")


class _Stopped(Exception):
    """The turn must end before its next request."""


class Session:
    """`reconsider` is given the run whenever something new is stored of it."""

    _window: Window
    _results: WindowResults
    _run: Run

    def __init__(
        self, store: Store, client: Client, turn: Turn, reconsider: Callable[[Iterable[RunKey]], object]
    ) -> None:
        self._store, self._client, self._turn, self._reconsider = store, client, turn, reconsider

    def read(self, results: Results) -> Due:
        """Return when the run is due, as of now."""
        store, key = self._store, self._turn.run
        for window in windows(store, store.heads([key])):
            self._turn.read = {head.key for head in window.heads}
            stamp = results.catch_up([window], window.judged, Urgency.LIVE, anew=True).get(key)
            self._window, self._results = window, results.read(window.heads, window.heads)
            return Due(stamp.judge_due, stamp.judge_priority) if stamp else Due()
        return Due()

    def ask(self, window_tokens: int, tuning: Tuning) -> bool:
        """Return whether every question was asked, or raise Outdated."""
        key, model, failures = self._turn.run, self._client.endpoint.model, list[str]()
        questions = self._questions(window_tokens, tuning)
        last = max(_QUESTIONS_A_TURN, len(questions) // _MOST_TURNS)
        before = self._store.judgements.progress([key]).get(key, Progress()).attempt
        try:
            for number, question in enumerate(questions):
                # After a refusal it goes on to the end, since the next try is far off.
                if number >= last and not failures:
                    return False
                if len(failures) < _REFUSALS_A_TURN:
                    failures += filter(None, [self._answer(question)])
            if failures:
                _logger.warning("The judge gave no usable answer on run %r: %s.", key.run_id, failures[0])
                count = min(before.failures * (before.model == model) + 1, 255)
                self._keep(Attempt(False, model, self._store.masking.text(failures[0]), count))
            elif before.failures:
                self._keep(Attempt())
        except _Stopped:
            return False
        return True

    def _questions(self, window_tokens: int, tuning: Tuning) -> list[Question]:
        runs, results = assembled(self._store, self._window.heads), self._results
        if (head := next((each for each in runs if each.key == self._turn.run), None)) is None:
            return []
        self._run = runs[head][0]
        reports = [results.reports[each.key].report for each in runs if each.key in results.reports]
        points = {each.run_id: results.details[each.key].points for each in runs if each.key in results.details}
        transcript = Transcript([run for run, _ in runs.values()], (reports, points), self._window.whole, tuning)
        is_abandoned = not self._run.end and time.time_ns() >= abandoned_at(head)
        return transcript.questions(head.run_id, window_tokens, is_abandoned)

    def _answer(self, question: Question) -> str | None:
        """Store the answer, or return why there is none."""
        if any(each.id == question.id for each in self._run.judgements):  # else it would be paid for without end
            return "its answer doesn't cover what it was asked"
        try:
            for judgement in ask(
                cast(Client, _MaskingClient(self._client, self._masker, self._turn, self._check)), question
            ):
                self._turn.answered()
                self._keep(_masked(judgement, self._masker()))
        except Rejected as rejected:
            self._turn.answered()
            return str(rejected)
        except (_Stopped, Outdated, Outage, OverBudget, StoreUnavailable):
            raise
        except Exception:  # which mustn't hold up the other runs, or be paid for again and again
            _logger.exception("The judge failed on run %r.", self._turn.run.run_id)
            return "it met an error, which is in the server's log"
        return None

    def _masker(self) -> Masker:
        return self._store.masking.masker()

    def _check(self) -> None:
        self._turn.check()
        if any(map(self._store.barred.covers, self._turn.read)):
            raise Outdated

    def _keep(self, news: Judgement | Attempt) -> None:
        self._check()
        with self._turn.storing():
            if isinstance(news, Attempt):
                self._store.judgements.note(self._turn.run, news)
            else:
                self._store.judgements.add(self._turn.run, news)
        self._reconsider([self._turn.run])


class _MaskingClient:
    """Spans are masked already, unless their sender has turned that off. `check` comes before each request."""

    def __init__(self, client: Client, masker: Callable[[], Masker], turn: Turn, check: Callable[[], None]) -> None:
        self.endpoint, self._client, self._masker = client.endpoint, client, masker
        self._turn, self._check = turn, check

    def ask(self, messages: Messages, *arguments: Any, **options: Any) -> Completion:
        if self._turn.should_stop():
            raise _Stopped
        masker = self._masker()
        masked = [{**each, "content": masker.text(each["content"])} for each in messages]
        options["check"] = self._check
        return self._client.ask(masked, *arguments, **options)


def _masked(judgement: Judgement, masker: Masker) -> Judgement:
    def fields(record: Any, *names: str) -> Any:
        return replace(record, **{name: masker.value(getattr(record, name)) for name in names})

    return replace(
        judgement,
        faults=[fields(each, "belief", "value", "why", "right", "sum") for each in judgement.faults],
        beliefs=[fields(each, "belief", "value") for each in judgement.beliefs],
        clearings=[fields(each, "why") for each in judgement.clearings],
    )
