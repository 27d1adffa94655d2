"""Sees a lasting belief off: a critical one is waited for, and any other is checked as far as that can be done here."""

from dataclasses import dataclass

from beliefscope.schemas.belief import Belief
from beliefscope.schemas.ontology import Ontology, oversize
from beliefscope.schemas.text import preview
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._guard import guarded, warn_once
from beliefscope.sdk._ledger import (
    TIMEOUT,
    ClaimRefused,
    LedgerUnavailable,
    ask,
    subject_path,
)
from beliefscope.sdk._offline import Offline
from beliefscope.sdk._own_claims import deliver_claims, tell_other_runs
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._vocabulary import known_ontology


@dataclass(frozen=True, slots=True)
class Stated:
    """A retraction has no value. `may_be_critical` is for a constraint that the code hasn't called either way."""

    run: Recorder
    step: int
    belief: Belief
    retracts: bool = False
    may_be_critical: bool = False


def see_off(stated: Stated) -> None:
    """Raises only for a belief that is critical, or may be."""
    run, belief = stated.run, stated.belief
    key, subject = preview(belief.key), run.identity.subject
    if subject is None:
        reason = "its run has no subject; give @agent one"
        if belief.critical:
            raise ClaimRefused(f"The critical belief {key} can't be kept, because {reason}.")
        return warn_once("subject", f"the belief {key} won't last, because {reason}.")
    if isinstance(run.exporter, Offline):
        return None
    tell_other_runs(run)
    ontology = None if belief.critical else known_ontology(run.exporter, insist=stated.may_be_critical)
    if belief.critical or (ontology and ontology.resolve(belief.key)[1].critical):
        return _confirm(stated, subject)
    if ontology is None and stated.may_be_critical:
        raise LedgerUnavailable(
            f"No collector has answered this machine yet, so the constraint {key} may be a critical one that can't be "
            "promised. It waits to be sent; pass critical=False if that is enough."
        )
    if not stated.retracts and (fault := _fault(run.exporter, belief, ontology)):
        warn_once(f"refused {key}", f"the lasting belief {key} is refused, because {fault}.")
    return None


@guarded
def _fault(exporter: Exporter, belief: Belief, ontology: Ontology | None) -> str | None:
    """Why the collector will refuse it. A `mask` of the host's may be slow, so that isn't tried here."""
    if not exporter.settings.capture_content:
        return "content capture is off"
    if fault := oversize(belief.value) or (ontology and ontology.refusal(belief.key, belief.value)):
        return fault
    is_masked = exporter.settings.mask is None and exporter.packer.as_sent(belief).value != belief.value
    return "its value is masked as a secret" if is_masked else None


def _confirm(stated: Stated, subject: str) -> None:
    run, belief = stated.run, stated.belief
    run.refresh()  # what else has changed in this step may show that the claim follows from drift
    deliver_claims(run.exporter, subject, TIMEOUT)
    body = {"run_id": run.identity.run_id, "agent": run.identity.agent, "step": stated.step, "key": belief.key}
    was_taken, reason = ask(
        run.exporter,
        subject_path(subject, "receipts"),
        lambda receipt: (receipt["in_force"] or receipt.get("has_expired"), receipt["reason"]),
        TIMEOUT,
        body | {"retracts": stated.retracts, "value": run.exporter.packer.as_sent(belief).value},
    )
    if not was_taken:
        what = "retraction of" if stated.retracts else "value of"
        raise ClaimRefused(
            f"The new {what} the critical belief {preview(belief.key)} is not in force: {reason.rstrip('.')}."
        )
