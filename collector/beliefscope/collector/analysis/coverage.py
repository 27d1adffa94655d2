"""Says what was checked in a run, and which kinds couldn't be looked for."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.language import is_foreign
from beliefscope.schemas.coverage import WHY_UNCHECKED, Coverage, Skipped, Unchecked
from beliefscope.schemas.report import DRIFT_THRESHOLD, KINDS, Finding
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import unwrapped

_NEED_DECLARED = ("expired", "unstable", "wandered", "diverged", "wrong")
_NEED_WORDS = ("false_success", "off_target", "misread", "miscomputed")
_NEED_REQUEST = ("hijacked", "violated")
_USE_ARGUMENTS = ("hijacked", "ignored", "unsupported", "violated", "off_target", "stuck")
_USE_ENGLISH = ("hijacked", "violated", "false_success", "misread")
_SAMPLED_TEXTS, _SAMPLED_LENGTH = 4, 400


def coverage_of(ledger: Ledger, run: Run, has_unchecked_handover: bool, is_judged: bool) -> Coverage:
    assertions, unchecked = ledger.assertions[run.identity.run_id], _unchecked(ledger, run)
    totals = ledger.totals[run.identity.run_id]
    standings = totals.standings
    return Coverage(
        assertions=len(assertions),
        checked=standings.total(),
        supported=standings["observed"] + standings["computed"] + standings["told"],
        observed=standings["observed"],
        computed=standings["computed"],
        told=standings["told"],
        contradicted=standings["contradicted"],
        assumed=standings["assumed"],
        not_checkable=len(assertions) - standings.total(),
        declared=totals.declared,
        calls=totals.calls,
        skipped=_once_each(list(_skipped(ledger, run, unchecked, is_judged))),
        unchecked=unchecked or ("handover_unchecked" if has_unchecked_handover else None),
    )


def with_unchecked_handovers(ledger: Ledger, findings: Mapping[str, Sequence[Finding]]) -> set[str]:
    """The ids of the runs that led, at any depth, to a hand-over that has neither drifted nor can be cleared."""
    handovers = [run for run in ledger.runs if run.identity.parent_run_id]
    parents = {run.identity.run_id: run.identity.parent_run_id for run in handovers}
    found = set[str]()
    for run in handovers:
        run_id, parent = run.identity.run_id, run.identity.parent_run_id
        if _unchecked(ledger, run) and all(one.score < DRIFT_THRESHOLD for one in findings.get(run_id, ())):
            while parent and parent not in found:
                found.add(parent)
                parent = parents.get(parent)
    return found


def _unchecked(ledger: Ledger, run: Run) -> Unchecked | None:
    totals = ledger.totals[run.identity.run_id]
    if "withheld" in totals.incomplete:
        return "content_off"
    if run.start.incomplete == "cut" if run.start else run.end:
        return "request_lost"
    if run.identity.run_id in ledger.begun_with_summary or totals.history_cut:
        return "history_cut"
    return None


def _skipped(ledger: Ledger, run: Run, unchecked: Unchecked | None, is_judged: bool) -> Iterator[Skipped]:
    yield Skipped([kind for kind in KINDS if not ledger.tuning.reports(kind, 1)], "the project's tuning says so")
    if unchecked == "content_off":
        yield Skipped([kind for kind in KINDS if kind != "forgotten"], "content capture is off")
        return
    if not ledger.shifts:
        yield Skipped(["wrong"] if is_judged else [*_NEED_DECLARED], "no belief was declared")
    totals = ledger.totals[run.identity.run_id]
    words = list(islice(_words_of(run, totals.replies), _SAMPLED_TEXTS))
    if not words:
        yield Skipped([*_NEED_WORDS], "no words of the agent's were recorded")
    if not ledger.knows_request(run):
        yield Skipped([*_NEED_REQUEST], "the request wasn't recorded")
    if unchecked:
        yield Skipped(["unsupported"], WHY_UNCHECKED[unchecked])
    elif ledger.blind_at <= ledger.position_of(run, run.step_count - 1) or totals.incomplete or totals.gaps:
        is_partly = ledger.blind_at > ledger.position_of(run, 0)
        yield Skipped(["unsupported"], "something that the agent saw was cut or wasn't recorded", is_partly)
    if totals.gaps or ledger.last_gap(ledger.position_of(run, run.step_count - 1)) >= 0:
        yield Skipped(["misread", "miscomputed"], "a step is missing", partly=True)
    if totals.calls and not totals.has_arguments:
        yield Skipped([*_USE_ARGUMENTS], "no call has arguments on record", partly=True)
    request = unwrapped(run.start.request) if run.start else None
    if not is_judged and is_foreign(
        " ".join(each[:_SAMPLED_LENGTH] for each in [request, *words] if isinstance(each, str))
    ):
        yield Skipped([*_USE_ENGLISH], "the run isn't in English", partly=True)


def _words_of(run: Run, replies: list[str]) -> Iterator[str]:
    if run.end and run.end.answer not in (None, ""):
        yield str(run.end.answer)
    yield from replies


def _once_each(found: list[Skipped]) -> list[Skipped]:
    """A kind that is off needs no further reason."""
    off, kept = set[str](), []
    for each in sorted(found, key=lambda each: each.partly):
        if kinds := [kind for kind in each.kinds if kind not in off]:
            kept.append(Skipped(kinds, each.reason, each.partly))
        off.update(() if each.partly else kinds)
    return kept
