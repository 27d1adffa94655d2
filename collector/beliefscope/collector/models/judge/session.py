"""One turn of a server's judge: it reads a run, asks about what is unjudged, and stores the answers."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, cast

from beliefscope.collector.analysis.judge import Question
from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.models.client import Client, Completion
from beliefscope.collector.models.errors import Outage, OverBudget, Rejected
from beliefscope.collector.models.formats import Messages
from beliefscope.collector.models.judge.asking import ask
from beliefscope.collector.models.turn import Outdated, Turn
from beliefscope.collector.runs.reading import MODELS_WAIT, Analyzed, Loaded, Remembering, analyzed, windows
from beliefscope.collector.store import RunKey, Store
from beliefscope.collector.store.judgements import Attempt, Due
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.masking import Masker

# Then another run gets its turn. A long run gets more, since it is read anew for each.
_QUESTIONS_A_TURN, _MOST_TURNS = 4, 5
_REFUSALS_A_TURN = 3

_logger = logging.getLogger("beliefscope")


class _Stopped(Exception):
    """The turn must end before its next request."""


class Session:
    """`reconsider` is given the run whenever something new is stored of it."""

    _result: Analyzed

    def __init__(
        self, store: Store, client: Client, turn: Turn, reconsider: Callable[[Iterable[RunKey]], object]
    ) -> None:
        self._store, self._client, self._turn, self._reconsider = store, client, turn, reconsider

    def read(self, engine: Engine, subjects: Remembering) -> Due:
        store, key = self._store, self._turn.run
        for window in windows(store, store.heads([key])):
            runs = Loaded(store, [window]).assembled(window)
            if key in (read := {head.key for head in runs}):
                self._turn.read = read
                memories = subjects.memories([run for run, _ in runs.values()])
                results = analyzed(engine, window, runs, memories, MODELS_WAIT, pause=engine.priority.giving_way())
                self._result = next(each for each in results if each.head.key == key)
                return self._result.judging.due if self._result.judging else Due()
        return Due()

    def ask(self, window_tokens: int) -> bool:
        """Return whether every question was asked, or raise Outdated."""
        result, model = self._result, self._client.endpoint.model
        assert result.judging
        questions = result.transcript().questions(result.head.run_id, window_tokens, result.is_abandoned)
        failures = list[str]()
        last, before = max(_QUESTIONS_A_TURN, len(questions) // _MOST_TURNS), result.judging.progress.attempt
        try:
            for number, question in enumerate(questions):
                # After a refusal it goes on to the end, since the next try is far off.
                if number >= last and not failures:
                    return False
                if len(failures) < _REFUSALS_A_TURN:
                    failures += filter(None, [self._answer(question)])
            if failures:
                _logger.warning("The judge gave no usable answer on run %r: %s.", result.head.run_id, failures[0])
                count = min(before.failures * (before.model == model) + 1, 255)
                self._keep(Attempt(False, model, self._store.masking.text(failures[0]), count))
            elif before.failures:
                self._keep(Attempt())
        except _Stopped:
            return False
        return True

    def _answer(self, question: Question) -> str | None:
        """Store the answer, or return why there is none."""
        if any(each.id == question.id for each in self._result.run.judgements):  # else it would be paid for without end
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
        if any(map(self._store.is_erased, self._turn.read)):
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
