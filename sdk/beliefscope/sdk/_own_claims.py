"""Lets a process read its own writes: before it asks the collector, it waits until that has its claims."""

import threading
import time
from weakref import WeakKeyDictionary

from beliefscope.sdk import _process
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._ledger import LedgerUnavailable
from beliefscope.sdk._recorder import Recorder

# For each run, whether the collector has what the other runs have claimed of its subject.
_delivered: WeakKeyDictionary[Recorder, threading.Event] = WeakKeyDictionary()


def deliver_claims(exporter: Exporter, subject: str, timeout: float) -> None:
    """Wait until the collector has this process's claims on the subject. With none unsent, return at once."""
    deadline, exporters = time.monotonic() + timeout, _process.exporters_like(exporter)
    for run in _runs_about(subject):
        if run.exporter in exporters:
            run.send_claims()
    for each in exporters:
        if not each.deliver_claims(subject, deadline - time.monotonic()):
            why = each.refusal or f"No collector at {each.settings.endpoint} has taken them"
            raise LedgerUnavailable(f"This process's claims wait to be sent. {why}.")


def deliver_claims_of_other_runs(run: Recorder, timeout: float) -> None:
    """For a guard's check. That carries the run's own spans, so only the first of a run's checks waits for those."""
    if (subject := run.identity.subject) and not (done := _delivered.setdefault(run, threading.Event())).is_set():
        deliver_claims(run.exporter, subject, timeout)
        done.set()


def tell_other_runs(claimant: Recorder) -> None:
    for run in _runs_about(claimant.identity.subject):
        if run is not claimant:
            _delivered.pop(run, None)


@guarded
def claim_watched_changes(run: Recorder) -> None:
    """A lasting belief that a watched object has changed would otherwise be sent only when its step ends."""
    with run.lock:
        has_lasting = any(each.lasting for each in run.beliefs.now.values())
    if has_lasting:
        run.refresh()
        with run.lock:
            for belief in (each for each in run.beliefs.changed() if each.lasting and each.stated_at is None):
                run.note_claim(belief.key, belief)


def _runs_about(subject: str | None) -> list[Recorder]:
    return [run for run in list(Recorder.open_runs) if run.identity.subject == subject]
