"""What readers of a run need to know of extraction, whether or not it is running now."""

import hashlib
from functools import cached_property

from beliefscope.collector.models.extraction.extractor import Extractor
from beliefscope.collector.models.extraction.overlay import FindingsIn, Overlay, overlay
from beliefscope.collector.store import Head, RunKey, Store
from beliefscope.schemas.run import Run

_OFF = "Extraction is now off for this agent."


class Results:
    def __init__(self, store: Store, extractor: Extractor | None) -> None:
        self._store, self._extractor = store, extractor

    def revision(self, head: Head) -> str:
        """Empty where there is nothing to show. Where extraction was never used, that takes no query."""
        written = self._store.extractions.last_write(head.key) if self._is_in_use else 0
        if not (written or self._covers(head.agent)):
            return ""
        return "." + hashlib.sha256(repr((written, self._trouble(head.agent))).encode()).hexdigest()[:8]

    def overlay(self, run: Run, findings_in: FindingsIn) -> Overlay:
        identity = run.identity
        made = overlay(run, self._store.extractions.of_run(RunKey(identity.project, identity.run_id)), findings_in)
        made.summary.trouble = self._trouble(identity.agent) if made.summary.waiting else None
        return made

    @cached_property
    def _is_in_use(self) -> bool:
        return self._extractor is not None or self._store.extractions.exist()

    def _covers(self, agent: str) -> bool:
        return self._extractor is not None and self._extractor.settings.covers(agent)

    def _trouble(self, agent: str) -> str | None:
        return self._extractor.trouble if self._extractor and self._covers(agent) else _OFF
