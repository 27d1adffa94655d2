"""The parts that only one process may have."""

from collections import Counter
from dataclasses import dataclass, field

from beliefscope.collector.alerts.alerting import Alerting
from beliefscope.collector.erasure.eraser import Eraser
from beliefscope.collector.foreign.translator import Translator
from beliefscope.collector.guard.outcomes import Outcome
from beliefscope.collector.guard.recent import RecentSpans
from beliefscope.collector.models.extraction.extractor import Extractor
from beliefscope.collector.models.judge.service import JudgeService
from beliefscope.collector.runs.analysis import Redoing
from beliefscope.collector.runs.reader import Reader
from beliefscope.collector.subjects.staging import Staging


@dataclass(frozen=True, slots=True)
class Owned:
    alerting: Alerting
    reanalysis: Redoing
    eraser: Eraser
    extractor: Extractor | None
    judge: JudgeService | None
    reader: Reader
    recent: RecentSpans
    staging: Staging
    translator: Translator
    guard_checks: Counter[Outcome] = field(default_factory=Counter)
