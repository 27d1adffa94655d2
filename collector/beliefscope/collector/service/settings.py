"""What a server process is to do."""

from dataclasses import dataclass, field
from typing import Literal

from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.models.budget import TOKENS_A_DAY
from beliefscope.collector.models.extraction.settings import ExtractionSettings
from beliefscope.collector.models.judge.settings import JUDGE_WAIT, JudgeSettings
from beliefscope.collector.store.shares import Share
from beliefscope.collector.subjects.ontology_file import Ontologies

Role = Literal["all", "ingest", "worker", "owner"]


@dataclass(frozen=True, slots=True)
class Settings:
    """`retention` and `judge_wait` are in seconds."""

    alerts: AlertSettings
    ontologies: Ontologies = field(default_factory=Ontologies)
    extraction: ExtractionSettings | None = None
    retention: float | None = None
    role: Role = "all"
    share: Share | None = None
    owner_url: str | None = None
    tokens_a_day: int = TOKENS_A_DAY
    judge: JudgeSettings | None = None
    judge_wait: float = JUDGE_WAIT

    @property
    def keeps_all_runs(self) -> bool:
        """False also in a process that isn't given the retention, and so can't tell."""
        return not self.retention and self.role in ("all", "owner")
