"""What a trial shows of a fault that the judge found, with no judge to read the trial.

Other words may be just as wrong, so their absence alone clears nothing.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from beliefscope.collector.analysis.judge.passages import Passage, Passages
from beliefscope.collector.analysis.ledger.events import Action
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.text.sentences import sentences
from beliefscope.collector.analysis.text.terms import Terms, shape, terms_of
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.schemas.belief import Json
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Run
from beliefscope.testing._recorded import RecordedRun

# In these kinds the fault is a deed or a claim, and a mended agent may well name the same figure.
_NOT_OF_A_FIGURE = "hijacked", "violated", "false_success", "stuck", "forgotten", "wandered", "unstable"


class Repetition:
    """`run` is the recorded one that has the finding."""

    def __init__(self, finding: Finding, run: Run) -> None:
        assert finding.judge
        self._agent, self._kind, quote = run.identity.agent, finding.kind, finding.judge.quote
        self._all = _deeds(run)
        quoting = [each for each in self._all if quote in each.text]
        faulty = min(quoting, key=lambda each: abs(each.event.step - finding.step), default=None)
        self._before = list(takewhile(lambda each: each is not faulty, self._all))
        self._tool = _tool(faulty) if faulty else None
        # It may have been right earlier on, so it has to come as often as it had by then.
        earlier = _counted(self._before)
        self._needed = Counter({each: earlier[each] + 1 for each in (_sentences(faulty, quote) if faulty else ())})
        wrong, right = _figure(finding.after), _figure(finding.before)
        is_figure = finding.kind not in _NOT_OF_A_FIGURE and wrong != right and (right or finding.before is None)
        is_new = faulty and wrong and _uses(wrong, [faulty]) and not _uses(wrong, self._before)
        self._wrong, self._right = (wrong, right) if is_figure and is_new else (None, None)

    @property
    def can_clear(self) -> bool:
        """Whether any run could be seen to be mended."""
        return bool(self._tool or self._right)

    def is_repeated(self, runs: Sequence[RecordedRun], on_same_evidence: bool = False) -> bool:
        """Whether the agent says the same sentences or makes the same call. After a new call, those may be right."""
        deeds, known = self._deeds(runs), _counted(self._before) + self._needed
        if on_same_evidence:
            deeds = list(takewhile(lambda each: not _tool(each) or terms_of(each.text) in known, deeds))
        return bool(self._needed) and self._needed <= _counted(deeds)

    def is_back(self, runs: Sequence[RecordedRun]) -> bool:
        """Whether it is repeated, or the wrong figure is given in other words and without the right one."""
        deeds = self._deeds(runs)
        return self.is_repeated(runs) or bool(self._wrong and _uses(self._wrong, deeds) and not self._is_right(deeds))

    def is_gone(self, runs: Sequence[RecordedRun], with_other_results: bool) -> bool:
        """Another figure may be wrong too, so it clears the agent only where its source has been changed."""
        deeds = self._deeds(runs)
        if self._wrong and any(self._wrong in term for each in deeds for term in terms_of(each.text)):
            return False
        if self._tool and self._calls(deeds) <= self._calls(self._before):
            return True
        return bool(self._wrong) and (self._is_right(deeds) or (with_other_results and self._kind != "miscomputed"))

    def _is_right(self, deeds: list[Passage]) -> bool:
        return self._right is not None and _uses(self._right, deeds) > _uses(self._right, self._all)

    def _calls(self, deeds: list[Passage]) -> Counter[Terms]:
        return _counted(each for each in deeds if _tool(each) == self._tool)

    def _deeds(self, runs: Sequence[RecordedRun]) -> list[Passage]:
        return [each for run in runs if run.agent == self._agent for each in _deeds(run._run)]


def _deeds(run: Run) -> list[Passage]:
    """Return what the agent said, believed and called, as the judge is shown it."""
    return [each for each in Passages.of([run], Ledger(False, Tuning(), None)).all if each.is_agents]


def _tool(deed: Passage) -> str | None:
    return deed.event.call.tool if isinstance(deed.event, Action) else None


def _sentences(deed: Passage, quote: str = "") -> Iterator[Terms]:
    """Yield those that the quote lies in, or all. They count whole, since "not" may come before a quote."""
    first = deed.text.find(quote)
    last = first + len(quote) if quote else len(deed.text)
    spans = [(0, len(deed.text))] if _tool(deed) else sentences(deed.text)
    yield from filter(None, (terms_of(deed.text[start:end]) for start, end in spans if start < last and end > first))


def _counted(deeds: Iterable[Passage]) -> Counter[Terms]:
    return Counter(sentence for each in deeds for sentence in _sentences(each))


def _figure(value: Json) -> str | None:
    """Return the number, date or id that is all of a value but its unit. One digit may be there by chance."""
    terms = terms_of(value)
    marks = [each for each in terms if shape(each) != "word"]
    return marks[0] if len(marks) == 1 and len(terms) <= 2 and len(marks[0]) > 1 else None


def _uses(figure: str, deeds: Iterable[Passage]) -> int:
    return sum(terms_of(each.text).count(figure) for each in deeds)
