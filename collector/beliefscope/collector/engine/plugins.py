"""Users' own detectors, found through the entry point group `beliefscope.detectors`."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import entry_points
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.findings import MAX_FINDINGS
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.custom import Drift
from beliefscope.collector.errors import Refusal
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import parsed, preview
from beliefscope.schemas.wire import encodable, fitted

GROUP = "beliefscope.detectors"

_logger = logging.getLogger("beliefscope")


@dataclass(frozen=True, slots=True)
class Plugin:
    """Its name is the kind of its findings."""

    name: str
    version: str
    function: Callable[[Run], Iterable[Drift] | None]

    def detect(self, ledger: Ledger, failures: dict[str, list[str]]) -> Iterator[Suspicion]:
        """A detector that fails costs only its own findings. `failures` takes a note for the run."""
        for run in ledger.runs:
            try:
                yield from [
                    self._suspicion(ledger, run, each) for each in islice(self.function(run) or (), MAX_FINDINGS)
                ]
            except (Exception, SystemExit) as error:
                _logger.debug("The detector %r failed.", self.name, exc_info=True)
                reason = preview(f"{type(error).__name__}: {error}", 200)
                failures.setdefault(run.identity.run_id, []).append(
                    encodable(f"The detector {self.name} failed: {reason}")
                )

    def _suspicion(self, ledger: Ledger, run: Run, drift: Drift) -> Suspicion:
        if not isinstance(drift, Drift):
            raise TypeError(f"it yielded a {type(drift).__name__}, and not a Drift")
        if not 0 <= drift.score <= 1 or not isinstance(drift.step, int) or not 0 <= drift.step < run.step_count:
            raise ValueError(f"a Drift needs a score from 0 to 1, and a step from 0 to {run.step_count - 1}")
        shift = ledger.shift_of(run, drift.step, drift.belief)
        event = shift or Event(ledger.position_of(run, drift.step), run, drift.step)
        before, after = (parsed(json.dumps(each, default=str)) for each in (drift.before, drift.after))
        if shift and before is None and after is None:
            before, after = shift.old, shift.new
        key, summary = fitted(encodable(str(drift.belief))), preview(encodable(str(drift.summary)), 1000)
        origin = shift.after.origin if shift and shift.after else "derived"
        found = Suspicion(self.name, event, key, origin, before, after, float(drift.score), summary, tier="custom")
        found.blame, found.held, found.right = self._blame(ledger, run, drift), shift, before
        return found

    def _blame(self, ledger: Ledger, run: Run, drift: Drift) -> Blame:
        if drift.call_id is None:
            return Blame()
        entry = ledger.result_of(run, drift.call_id)
        if entry is None:
            raise ValueError(f"the run has no call {drift.call_id!r}")
        start = entry.text.find(drift.quote) if drift.quote else -1
        span = (start, start + len(drift.quote or "")) if start >= 0 else (0, len(entry.text))
        return Blame(quoted(entry, *span, f"The detector {self.name} names it."))


def installed_plugins() -> list[Plugin]:
    plugins = []
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        try:
            function = point.load()
        except Exception as error:
            raise Refusal(f"The detector {point.name} ({point.value}) can't be loaded: {error!r}.") from error
        if not callable(function):
            raise Refusal(f"The detector {point.name} ({point.value}) is no function.")
        plugins.append(Plugin(point.name, f"{point.value} {point.dist.version if point.dist else ''}", function))
    return plugins
