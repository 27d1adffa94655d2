"""The top of the run page: the verdict in one sentence, its quote and its damage, and what qualifies it."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.pages.run.extraction import extraction_notices
from beliefscope.dashboard.pages.run.judge import cleared_findings, judge_line
from beliefscope.dashboard.pages.run.selection import Selection
from beliefscope.dashboard.parts.badges import FAULTS, badge, finding_badges, verdict_of
from beliefscope.dashboard.parts.coverage import what_was_checked
from beliefscope.dashboard.parts.finding import story
from beliefscope.dashboard.parts.replays import other_replays, trial_mark
from beliefscope.dashboard.parts.states import Content, card, note
from beliefscope.dashboard.parts.wording import moment
from beliefscope.schemas.coverage import Unchecked, not_cleared
from beliefscope.schemas.measures import Diagnosis, Measures
from beliefscope.schemas.paths import link, run_link, subject_link
from beliefscope.schemas.report import CONTENT_OFF, DRIFT_THRESHOLD, Finding
from beliefscope.schemas.review import Review
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.text import counted, preview
from beliefscope.schemas.views import RunSummary, Timeline

_INCOMPLETE = {
    "cut": "A value was too large and is cut.",
    "opaque": "The agent may have seen something that was not recorded: an object that is no plain data, "
    "or a tool called where no run could claim it.",
}
_SPAN_LIMITS = "raise OTEL_ATTRIBUTE_COUNT_LIMIT and OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT where the agent runs."
_UNCHECKED: dict[Unchecked | None, str] = {
    "request_lost": f"The request was too large, or its span was lost. If another exporter sent it, {_SPAN_LIMITS}",
    "history_cut": "The recording begins with a summary or in the middle, or a limit dropped messages. Give all turns "
    f"one conversation id and, if another exporter sent them, {_SPAN_LIMITS}",
}
_FOUND_BY = {
    "judged": ", by the rules or the judge",
    "partly": ", by the rules or in the part that the judge has read",
    "unjudged": ", by the rules alone",
}
_LISTED = 6


def facts(timeline: Timeline) -> html.Div:
    run, outcome = timeline.run, timeline.outcome
    labelled = {
        "project": None if run.project == DEFAULT_PROJECT else run.project,
        "version": run.version,
        "conversation": run.conversation,
        "outcome": None if not outcome or outcome.success is None else "success" if outcome.success else "failure",
        "outcome score": outcome.score if outcome else None,
        "started": f"{moment(run.started_at)} UTC",
        "run": run.run_id,
    }
    parts: list[Component] = [
        html.A(run.agent, href=link("/runs", project=run.project, agent=run.agent), className="agent")
    ]
    parts += [
        html.Span("finished" if run.status == "ok" else run.status, className=f"status {run.status}"),
        html.Span(counted(run.steps, "step")),
    ]
    if run.subject:
        parts.append(html.A(f"subject {preview(run.subject, 64)}", href=subject_link(run.subject, run.project)))
    parts += [html.Span(f"{name} {preview(value, 64)}") for name, value in labelled.items() if value is not None]
    if run.parent_run_id:
        parts.append(html.A("the run that handed over", href=run_link(run.parent_run_id, run.project)))
    turns = {"previous turn": timeline.previous_turn, "next turn": timeline.next_turn}
    parts += [html.A(name, href=run_link(run_id, run.project)) for name, run_id in turns.items() if run_id]
    return html.Div(parts, className="facts")


def verdict(chosen: Selection, measures: Measures, reviews: list[Review], can_judge: bool = False) -> html.Section:
    timeline, finding = chosen.timeline, chosen.finding
    run, said = timeline.run, {each.target: each.verdict for each in reviews if each.type == "finding"}
    if finding:
        to_review = link("/review", run=run.run_id, item=finding.id, of=run.project)
        actions = [
            html.A(said.get(finding.id) or "Review", href=to_review, className="button"),
            html.A(
                "Alert", href=_rule_for(finding, run), className="button", title="Make a rule for findings like this"
            ),
        ]
        title = [*finding_badges(finding), html.Span(finding.summary, id="verdict"), *([] if run.trial_of else actions)]
    elif handed := timeline.report.drifted_handovers:
        there = run_link(handed[0].run_id, run.project, finding=handed[0].finding_id)
        title = [
            _badge(timeline),
            html.Span(handed[0].sentence, id="verdict"),
            html.A("Open", href=there, className="button"),
        ]
    else:
        title = [
            _badge(timeline),
            html.Span(measures.failure.summary if measures.failure else _all_clear(timeline), id="verdict"),
        ]
    parts: list[Content] = [html.H1(title, className="sentence"), story(finding, timeline) if finding else None]
    if others := [each for each in timeline.report.findings if each is not finding]:
        listed = [
            html.Li(
                [*finding_badges(each), html.A(each.summary, href=run_link(run.run_id, run.project, finding=each.id))]
            )
            for each in others
        ]
        summary = html.Summary(counted(len(others), "other finding"))
        parts.append(html.Details([summary, html.Ul(listed, className="findings")], open=len(others) <= 2))
    parts.append(other_replays(timeline, finding))
    is_told = bool(finding or timeline.report.drifted_handovers)
    parts += [note(_all_clear(timeline))] if (timeline.report.unchecked if is_told else measures.failure) else []
    if timeline.report.analyzed_through is not None:
        parts.append(what_was_checked(timeline.report.coverage, is_open=not run.drifted))
    if judge := timeline.report.judge:
        parts += [
            judge_line(judge, timeline, can_judge),
            cleared_findings(judge.cleared, run) if judge.cleared else None,
        ]
    notices = _failure(measures.failure if is_told else None, run) + _notices(timeline) + extraction_notices(timeline)
    notices += [trial_mark(run)] if run.trial_of else []
    parts += [html.P(each, className="notice") for each in notices]
    return card(None, *parts, class_name=f"verdict {'bad' * bool(run.drifted)}")


def _rule_for(finding: Finding, run: RunSummary) -> str:
    tool, belief = finding.cause.tool if finding.cause else None, finding.pattern
    name = preview(f"{run.agent}: {finding.kind} {belief}", 200)
    weak = finding.score if finding.score < DRIFT_THRESHOLD else None
    about = {"kind": finding.kind, "tool": tool, "belief": belief, "exact": "true", "min_score": weak}
    return link("/alerts/rules/new", name=name, project=run.project, agent=run.agent, **about)


def _badge(timeline: Timeline) -> html.Span:
    words, tone = verdict_of(timeline.run)
    is_short = timeline.report.dropped_spans and tone in ("healthy", "")
    return badge("incomplete", "warning") if is_short else badge(words, tone)


def _all_clear(timeline: Timeline) -> str:
    report = timeline.report
    if report.unchecked:
        return not_cleared(report.unchecked)
    if report.drifted is None and report.analyzed_through is not None:
        return "The rules found no drift, and the verdict waits for the text models."
    if report.drifted is None:
        return f"No step has arrived{'' if report.dropped_spans else ' yet'}, so there is no verdict."
    by = _FOUND_BY[report.judge.status] if report.judge else _FOUND_BY["unjudged"] * bool(timeline.run.trial_of)
    by += ", apart from what the judge cleared" * bool(report.judge and report.judge.cleared)
    if report.status == "running":
        return f"No drift so far{by}, up to step {report.analyzed_through}; the run is still going."
    if report.gaps or report.dropped_spans or report.status == "abandoned":
        return f"No drift was found in the steps that arrived{by}."
    return f"No drift was found in this run's {counted(report.steps, 'step')}{by}."


def _failure(failure: Diagnosis | None, run: RunSummary) -> list[list[Content]]:
    if failure is None:
        return []
    step = (
        None
        if failure.step is None
        else html.A("Go to that step", href=run_link(run.run_id, run.project, step=failure.step))
    )
    return [[badge(FAULTS[failure.fault], "warning"), html.Span(f" {failure.summary} ", id="failure"), step]]


def _notices(timeline: Timeline) -> list[list[Content]]:
    notices = [_INCOMPLETE[reason] for reason in timeline.incomplete if reason in _INCOMPLETE]
    notices = [_UNCHECKED[reason]] if (reason := timeline.report.coverage.unchecked) in _UNCHECKED else notices
    notices += [each for each in timeline.report.notes if each != CONTENT_OFF]
    if (gaps := timeline.report.gaps) and timeline.report.status != "running":
        more = f" and {len(gaps) - _LISTED:,} more" if len(gaps) > _LISTED else ""
        notices.append(f"Steps that didn't arrive whole: {', '.join(map(str, gaps[:_LISTED]))}{more}.")
    if timeline.report.status == "abandoned":
        notices.append("The run never reported its end.")
    if failure := timeline.failure:
        notices.append(f"The run raised {failure.type}: {preview(failure.message, 300)}")
    handed: list[list[Content]] = [
        [
            "It handed over to ",
            html.A(each.agent, href=run_link(each.run_id, timeline.run.project)),
            ", which drifted." if each.drifted else ", which couldn't be checked.",
        ]
        for each in sorted(timeline.handovers, key=lambda each: not each.drifted)
        if each.drifted or each.unchecked
    ]
    handed += [
        [
            "A value that had drifted in ",
            html.A(f"a run of {each.agent}", href=run_link(each.run_id, timeline.run.project, finding=each.finding_id)),
            f" reached this one. {each.summary}",
        ]
        for each in timeline.reached_by
    ]
    return _capture(timeline) + handed[:_LISTED] + [[each] for each in notices]


def _capture(timeline: Timeline) -> list[list[Content]]:
    if "withheld" not in timeline.incomplete:
        return []
    switch = html.Code(timeline.capture_switch or "BELIEFSCOPE_CAPTURE_CONTENT", id="capture-switch")
    return [[f"{CONTENT_OFF} The switch, where the agent runs, is ", switch, "."]]
