"""The judge, for the runs of a recording and for trials."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from logging import getLogger
from pathlib import Path

from beliefscope.collector.analysis.judge import Transcript
from beliefscope.collector.errors import Refusal
from beliefscope.collector.models.budget import Budget
from beliefscope.collector.models.client import Client
from beliefscope.collector.models.endpoint import named_endpoint
from beliefscope.collector.models.errors import Rejected
from beliefscope.collector.models.judge.cache import JudgeCache
from beliefscope.collector.models.judge.patient import PatientJudge
from beliefscope.collector.models.judge.selection import why_skipped
from beliefscope.collector.models.judge.settings import SMALLEST_WINDOW, TOKENS_WITH_JUDGE, WINDOW_TOKENS, JudgeSettings
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.masking import Masker, masked_run
from beliefscope.schemas.recording import Recording
from beliefscope.schemas.run import Run
from beliefscope.testing._errors import ReplayError
from beliefscope.testing._examiner import Examiner
from beliefscope.testing._script import Runs

NAME_THE_JUDGE = "--judge-url and --judge-model"


@dataclass(frozen=True, slots=True)
class JudgeChoice:
    """The --judge flags. With none of them there is no judge."""

    url: str | None = None
    model: str | None = None
    cap: int | None = None
    window: int | None = None
    cache: str | os.PathLike[str] | None = None

    def __bool__(self) -> bool:
        return self != JudgeChoice()


class TrialJudge:
    """Raises ReplayError where a run can't be judged, since the rules alone would call it clean."""

    def __init__(self, settings: JudgeSettings, live: PatientJudge, cache: JudgeCache) -> None:
        self._settings, self._live, self._cache = settings, live, cache
        self._masker = Masker(os.environ.get("BELIEFSCOPE_MASK_KEY"))
        self.model, self.requests, self.tokens = settings.model, 0, 0

    def judged(self, examiner: Examiner, runs: Sequence[Run], wanted: Collection[Run], keep: bool = False) -> list[Run]:
        """Return masked copies of the runs, with this model's judgements of the wanted ones and no other model's."""
        ids = {each.identity.run_id for each in wanted}
        # The agent's own settings may have turned masking off.
        past, runs = ([masked_run(each, self._masker) for each in some] for some in (examiner.past, runs))
        for run in runs:
            own = [each for each in run.judgements if each.model == self.model]
            run.judgements = [*(self._cache.judgements(run.identity.run_id, self.model) if keep else ()), *own]
        examined = examiner.examine(runs)
        transcript = Transcript([*past, *runs], examined, examiner.whole, examiner.tuning(runs[0]))
        for run, report in zip(runs, examined.reports, strict=True):
            if report.run_id in ids and not why_skipped(self._settings, run, None, report):
                for question in transcript.questions(report.run_id, self._settings.window_tokens):
                    try:
                        self._live.ask(question, partial(self._take, run, keep))
                    except Rejected as reason:
                        what = "The recorded run" if keep else "A trial"
                        raise ReplayError(f"{what} wasn't judged, because {reason}.") from None
        return runs

    def completed(self, recording: Recording, tuning: str | os.PathLike[str] | None) -> Recording:
        """Return the recording as this model judges it. A report that a judge has had a part in stays as it is."""
        runs = Runs(recording)
        with closing(Examiner(tuning, semantic=False)) as examiner:
            examiner.whole = recording.whole
            judged = self.judged(examiner, recording.runs, runs.family(runs.lineage(runs.asked)[-1]), keep=True)
            examined = examiner.examine(judged)
        reports = []
        for old, new in zip(recording.reports, examined.reports, strict=True):
            if new.judge and not (old.judge and old.judge.status == "judged"):
                cleared = {each.finding.id for each in new.judge.cleared}
                findings = {each.id: each for each in old.findings if each.id not in cleared}
                findings |= {each.id: each for each in new.findings if each.judge}
                old = replace(new, findings=sorted(findings.values(), key=lambda each: -each.score))
            reports.append(old)
        return replace(recording, runs=judged, reports=reports)

    def _take(self, run: Run, keep: bool, judgement: Judgement) -> None:
        """A trial's id is never seen again, so its answers aren't kept."""
        run.judgements = [*run.judgements, judgement]
        self.requests += 1
        self.tokens += judgement.input_tokens + judgement.output_tokens
        if keep:
            self._cache.add(run.identity.run_id, judgement)


@contextmanager
def judge_of(choice: JudgeChoice) -> Iterator[TrialJudge | None]:
    if not choice:
        yield None
        return
    cap = TOKENS_WITH_JUDGE if choice.cap is None else choice.cap
    if (window := WINDOW_TOKENS if choice.window is None else choice.window) < SMALLEST_WINDOW:
        raise ReplayError(f"--judge-window must be {SMALLEST_WINDOW} tokens or more.")
    try:
        endpoint = named_endpoint(choice.url, choice.model, "judge")
        cache = JudgeCache(Path(choice.cache) if choice.cache else None)
        live = PatientJudge(Client(endpoint, Budget(cache, cap)), cap, getLogger("beliefscope").warning)
    except Refusal as refusal:
        raise ReplayError(str(refusal)) from None
    with closing(cache), closing(live):
        yield TrialJudge(JudgeSettings(endpoint, endpoint.model, window), live, cache)
