"""Which model is asked, and about what."""

from dataclasses import dataclass

from beliefscope.collector.models.endpoint import Endpoint


@dataclass(frozen=True, slots=True)
class ExtractionSettings:
    """With no `agents`, all are extracted from."""

    endpoint: Endpoint
    agents: tuple[str, ...] = ()

    def covers(self, agent: str) -> bool:
        return not self.agents or agent in self.agents
