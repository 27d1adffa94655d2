"""Turns runs into the questions that the judge has yet to answer."""

from collections.abc import Mapping, Sequence
from operator import itemgetter

from beliefscope.collector.analysis.judge.passages import Passages
from beliefscope.collector.analysis.judge.question import Question, questions_about
from beliefscope.collector.analysis.judge.shown import Screen
from beliefscope.collector.analysis.judge.window import Conversation
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Run
from beliefscope.schemas.standing import BeliefPoint

# JSON and code take more tokens than prose does.
_BYTES_A_TOKEN = 3


class Transcript:
    """The runs share evidence and are masked. `examined` is what the engine has made of them, or of some of them."""

    def __init__(
        self,
        runs: Sequence[Run],
        examined: tuple[Sequence[Report], Mapping[str, Sequence[BeliefPoint]]],
        whole: bool = True,
        tuning: Tuning | None = None,
    ) -> None:
        self._runs = {run.identity.run_id: run for run in runs}
        ledger = Ledger(whole, tuning or Tuning(), None)
        passages = Passages.of(runs, ledger)
        reports, points = examined
        # A cleared finding is still a doubt, so that a question stays the same once it has been answered.
        findings = {
            each.run_id: [*each.findings, *(one.finding for one in (each.judge.cleared if each.judge else ()))]
            for each in reports
        }
        places = {(each.run_id, each.event.step): each.number for each in passages.all}
        beliefs = [(places.get((run_id, each.step), 0), each) for run_id in points for each in points[run_id]]
        beliefs.sort(key=itemgetter(0))
        self._conversation = Conversation(ledger, passages, findings, beliefs, Screen(passages.all))

    def questions(self, run_id: str, window_tokens: int, is_over: bool = False) -> list[Question]:
        run = self._runs[run_id]
        passages = self._conversation.passages.unjudged(run, run.judgements, is_over)
        return list(questions_about(self._conversation, passages, window_tokens * _BYTES_A_TOKEN)) if passages else []
