"""Follows a recalled value back to the result, in an earlier run, that planted it."""

from dataclasses import replace

from beliefscope.collector.analysis.blame.attribution import MAX_CANDIDATES, Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.schemas.text import preview


def traced_back(ledger: Ledger, suspicion: Suspicion) -> Suspicion:
    """The recall itself stays as a candidate. A recall that was `ignored` planted nothing."""
    cause = suspicion.blame.cause
    entry = ledger.recall_at(cause) if cause and ledger.memories and suspicion.kind != "ignored" else None
    planted = entry.planting(cause.start) if cause and entry else None
    if not (cause and planted and (source := planted.claim.cause)):
        return suspicion
    claim = planted.claim
    why = f"It gave the value that {preview(claim.agent)} kept as {preview(claim.key)}, and this run recalled."
    candidates = [replace(cause, why="The value came into this run here."), *suspicion.blame.candidates]
    who = f"the {source.tool}" if claim.voice in ("user", "system") and source.tool == claim.voice else source.tool
    return replace(
        suspicion,
        summary=f"{suspicion.summary} That memory came from {who}, at step {source.step} of an earlier run.",
        blame=Blame(replace(source, why=why), candidates[:MAX_CANDIDATES], suspicion.blame.ambiguous),
    )
