"""Asks the collector about a pending call, on a thread of its own so that the caller's time limit holds."""

import json
import threading
from concurrent.futures import Future
from urllib.parse import urlencode

from beliefscope.schemas.belief import Json
from beliefscope.schemas.report import Finding
from beliefscope.schemas.text import preview, printable
from beliefscope.sdk._answers import finding_of
from beliefscope.sdk._export import hide_from_instrumentation
from beliefscope.sdk._http import Unreachable
from beliefscope.sdk._offline import Offline
from beliefscope.sdk._own_claims import deliver_claims_of_other_runs
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._scope import within


def ask(
    run: Recorder,
    tool: str,
    arguments: Json,
    writes: bool | None,
    parent_call_id: str | None,
    timeout: float,
    answer: Future[list[Finding]],
    begun: str | None = None,
) -> None:
    """`answer` gets the findings that stand in the call's way. `begun` is its id, if a framework has opened it."""
    # The runs that handed over to this one are in mid-step too.
    open_runs, parent, unclosed = {each.identity.run_id: each for each in list(Recorder.open_runs)}, run, []
    while above := open_runs.get(parent.identity.parent_run_id or ""):
        parent = above
        unclosed += parent.unclosed()
    own, call_id = (run.unclosed(), begun) if begun else run.with_pending(tool, arguments, writes, parent_call_id)
    if isinstance(exporter := run.exporter, Offline):
        answer.set_result(exporter.objections(run, [*unclosed, *own], call_id))
        return
    url = exporter.settings.endpoint + "/api/v1/guard?"
    url += urlencode({"run_id": run.identity.run_id, "call_id": call_id, "timeout": timeout})

    def work() -> None:
        hide_from_instrumentation()
        try:
            deliver_claims_of_other_runs(run, timeout)
            reply = exporter.http_within(timeout).post_spans(url, exporter.unstored(run.identity, [*unclosed, *own]))
            if not reply.ok:
                raise Unreachable(
                    f"the collector answered {reply.status}: {reply.detail()}".removesuffix(": ").rstrip(".")
                )
            answer.set_result(_findings_in(reply.body))
        except Exception as error:
            answer.set_exception(error)

    answer.set_running_or_notify_cancel()
    within(None, threading.Thread(target=work, name="beliefscope-guard", daemon=True).start)


def _findings_in(body: bytes) -> list[Finding]:
    """Only a plain yes lets the call through."""
    try:
        verdict = json.loads(body)
        findings = [finding_of(each) for each in verdict["findings"]]
        if findings or (verdict["stop"] is False and verdict["gaps"] == []):
            return findings
        reason = printable(preview(verdict["unjudged"] or "", 300))
    except (ValueError, LookupError, TypeError):
        reason = ""
    raise LookupError(reason or "the answer is no verdict of a Beliefscope collector")
