"""What a server process is to do."""

from dataclasses import dataclass, field
from typing import Literal

from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.models.budget import TOKENS_A_DAY
from beliefscope.collector.models.extraction.settings import ExtractionSettings
from beliefscope.collector.models.judge.settings import JUDGE_WAIT, JudgeSettings
from beliefscope.collector.pipeline import MEMORY
from beliefscope.collector.subjects.ontology_file import Ontologies

Role = Literal["all", "ingest", "worker"]


@dataclass(frozen=True, slots=True)
class Settings:
    """`retention` and `judge_wait` are in seconds. `advertised` is where the rest of a fleet reaches this process."""

    alerts: AlertSettings
    ontologies: Ontologies = field(default_factory=Ontologies)
    extraction: ExtractionSettings | None = None
    retention: float | None = None
    role: Role = "all"
    queue: str | None = field(default=None, repr=False)
    advertised: str = ""
    tokens_a_day: int = TOKENS_A_DAY
    judge: JudgeSettings | None = None
    judge_wait: float = JUDGE_WAIT
    analysis_processes: int | None = None
    analysis_memory: int = MEMORY

    @property
    def keeps_all_runs(self) -> bool:
        """False also in a process that isn't given the retention, and so can't tell."""
        return not self.retention and self.role != "ingest"
