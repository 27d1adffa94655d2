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
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.custom import Drift
from beliefscope.collector.errors import Refusal
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import parsed, preview
from beliefscope.schemas.wire import encodable, fitted

GROUP = "beliefscope.detectors"

_NOTE = "The detector "
_logger = logging.getLogger("beliefscope")


@dataclass(frozen=True, slots=True)
class Plugin:
    """Its name is the kind of its findings."""

    name: str
    version: str
    function: Callable[[Run], Iterable[Drift] | None]

    def detect(self, ledger: Ledger, run: Run, failures: dict[tuple[str, str], str]) -> list[Suspicion]:
        """A detector that fails costs only its own findings. `failures` takes a note, by run and detector."""
        failures.pop((run.identity.run_id, self.name), None)
        try:
            return [self._suspicion(ledger, run, each) for each in islice(self.function(run) or (), MAX_FINDINGS)]
        except (Exception, SystemExit) as error:
            _logger.debug("The detector %r failed.", self.name, exc_info=True)
            reason = preview(f"{type(error).__name__}: {error}", 200)
            failures[run.identity.run_id, self.name] = encodable(f"{_NOTE}{self.name} failed: {reason}")
            return []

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


class PluginCheck(Check):
    """A user's detector takes a whole run, so it is called once for each report after the run has grown."""

    def __init__(self, plugin: Plugin, failures: dict[tuple[str, str], str], ledger: Ledger) -> None:
        super().__init__(ledger)
        self._plugin, self._failures = plugin, failures
        self._found: dict[str, list[Suspicion]] = {}

    def see(self, event: Event) -> Iterable[Suspicion]:
        self._found.pop(event.run.identity.run_id, None)
        return ()

    def pending(self) -> Iterator[Suspicion]:
        for run in self.ledger.runs:
            # A step with no event in it grows a run too.
            if run.identity.run_id not in self._found or not run.end:
                self._found[run.identity.run_id] = self._plugin.detect(self.ledger, run, self._failures)
            yield from self._found[run.identity.run_id]


def failed_detector(report: Report) -> str | None:
    """Return the report's note on a detector that failed, if it has one."""
    return next((note for note in report.notes if note.startswith(_NOTE)), None)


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
