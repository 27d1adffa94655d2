"""What a server process is to do."""

from dataclasses import dataclass, field
from typing import Literal

from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.extraction.settings import ExtractionSettings
from beliefscope.collector.subjects.ontology_file import Ontologies

Role = Literal["all", "ingest", "worker", "owner"]


@dataclass(frozen=True, slots=True)
class Settings:
    alerts: AlertSettings
    ontologies: Ontologies = field(default_factory=Ontologies)
    extraction: ExtractionSettings | None = None
    role: Role = "all"
