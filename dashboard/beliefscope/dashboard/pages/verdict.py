"""The top of the run page: the verdict in one sentence, and what qualifies it."""

from dash import dcc, html
from dash.development.base_component import Component

from beliefscope.dashboard import links
from beliefscope.dashboard.pages.badges import started, status_label, verdict_badge
from beliefscope.schemas.report import Finding
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import Timeline

_INCOMPLETE = {
    "cut": "A value was too large and is cut.",
    "opaque": "The agent may have seen something that was not recorded: an object that is no plain data, "
    "or a tool called where no run could claim it.",
    "withheld": "Content capture is off (BELIEFSCOPE_CAPTURE_CONTENT), so no cause can be traced.",
}
_TIERS = {"rules": "the built-in rules", "semantic": "the text models", "custom": "a detector of your own"}
_LISTED = 6


def verdict(timeline: Timeline) -> list[Component]:
    run, findings = timeline.run, timeline.report.findings
    card: list[Component] = [html.H1([verdict_badge(run), html.Span(sentence(timeline), id="verdict")])]
    if findings and findings[0].contaminated:
        card.append(_contamination(findings[0]))
    if findings:
        card.append(html.P(_outcome(findings[0], timeline), className="muted"))
    if len(findings) > 1:
        others = html.Ul([_finding(finding, timeline) for finding in findings[1:]], className="findings")
        card.append(
            html.Details([html.Summary(f"Other findings: {len(findings) - 1}"), others], open=len(findings) <= 4)
        )
    for handover in [each for each in timeline.handovers if each.drifted][:_LISTED]:
        link = links.to_run(handover.agent, handover.run_id, run.project)
        card.append(html.P(["It handed over to ", link, ", which drifted."], className="notice"))
    card += [html.P(notice, className="notice") for notice in _notices(timeline)]
    return [_facts(timeline), html.Section(card, className=f"card verdict {'bad' if run.drifted else ''}")]


def sentence(timeline: Timeline) -> str:
    report = timeline.report
    if report.findings:
        return report.findings[0].summary
    if report.drifted is None and report.analyzed_through is not None:
        return "The rules found no drift, and the verdict waits for the text models."
    if report.drifted is None:
        return "No step has arrived yet, so there is no verdict."
    if report.status == "running":
        return f"No drift so far, up to step {report.analyzed_through}; the run is still going."
    if report.gaps or report.status == "abandoned":
        return "No drift was found in the steps that arrived."
    return f"No drift was found in this run's {report.steps:,} step{'' if report.steps == 1 else 's'}."


def _facts(timeline: Timeline) -> html.Div:
    run, outcome = timeline.run, timeline.outcome
    labelled = {
        "version": run.version,
        "subject": run.subject,
        "conversation": run.conversation,
        "outcome": None if not outcome or outcome.success is None else "success" if outcome.success else "failure",
        "outcome score": outcome.score if outcome else None,
        "started": f"{started(run)} UTC",
        "run": run.run_id,
    }
    facts: list[Component] = [dcc.Link(run.agent, href=links.run_list(agent=run.agent)), status_label(run)]
    facts += [html.Span(f"{name} {value}") for name, value in labelled.items() if value is not None]
    if run.parent_run_id:
        facts.append(links.to_run("the run that handed over", run.parent_run_id, run.project))
    return html.Div(facts, className="facts")


def _contamination(finding: Finding) -> html.P:
    steps: dict[str, list[int]] = {}
    for each in finding.contaminated:
        name = "the answer" if each.type == "answer" else preview(each.name, 40)
        steps.setdefault(f"{name} in another run" if each.run_id else name, []).append(each.step)
    names = [f"{name} (step{'s' * (len(at) > 1)} {', '.join(map(str, at))})" for name, at in steps.items()]
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return html.P(f"It reached {', '.join(names[:_LISTED])}{more}.", className="muted")


def _outcome(finding: Finding, timeline: Timeline) -> str:
    if recovered := finding.recovered:
        where = "" if recovered.run_id == timeline.run.run_id else " of a later run"
        fate = f"The agent recovered at step {recovered.step}{where}: {recovered.how}."
    else:
        fate = f"The agent {'has not recovered so far' if timeline.run.status == 'running' else 'never recovered'}."
    return f"{fate} Judged by {_TIERS[finding.tier]}."


def _finding(finding: Finding, timeline: Timeline) -> html.Li:
    link = links.to_run(finding.summary, timeline.run.run_id, timeline.run.project, finding.step)
    return html.Li([html.Span(finding.kind, className="badge drifted"), link])


def _notices(timeline: Timeline) -> list[str]:
    notices = [_INCOMPLETE[reason] for reason in timeline.incomplete] + timeline.report.notes
    if (gaps := timeline.report.gaps) and timeline.report.status != "running":
        more = f" and {len(gaps) - _LISTED:,} more" if len(gaps) > _LISTED else ""
        notices.append(f"Steps that didn't arrive whole: {', '.join(map(str, gaps[:_LISTED]))}{more}.")
    if timeline.report.status == "abandoned":
        notices.append("The run never reported its end.")
    if failure := timeline.failure:
        notices.append(f"The run raised {failure.type}: {preview(failure.message, 300)}")
    return notices
