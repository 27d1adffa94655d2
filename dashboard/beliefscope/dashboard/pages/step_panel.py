"""One step: its diff, beside what came in, with the quotes that findings rest on highlighted."""

from collections.abc import Callable

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard import links
from beliefscope.schemas.belief import Json
from beliefscope.schemas.report import Cause, Finding
from beliefscope.schemas.text import as_text, preview
from beliefscope.schemas.views import ChangeView, ObservationView, StepDetail, Timeline

_MAX_CHANGES = 200
_MAX_OBSERVATIONS = 100
_MAX_CAUSES = 5
_MAX_TEXT = 100_000
_MAX_VALUE = 4000
_VERBS = {
    "inherit": "inherited",
    "add": "new",
    "update": "changed",
    "edit": "edited",
    "remove": "gone",
    "retract": "retracted",
}


def step_panel(timeline: Timeline, detail: StepDetail, fetch: Callable[[str, int], StepDetail]) -> list[Component]:
    """`fetch` gets a step of any run, for a cause that lies further back."""
    run, findings = timeline.run, timeline.report.findings
    here = [finding for finding in findings if finding.step == detail.step]
    causes = [finding.cause for finding in findings if finding.cause]
    heard: list[Component] = []
    earlier = [
        each.cause for each in here if each.cause and (each.cause.run_id, each.cause.step) != (run.run_id, detail.step)
    ]
    for cause in earlier[:_MAX_CAUSES]:
        where = f"step {cause.step}" + ("" if cause.run_id == run.run_id else " of another run")
        label = links.to_run(f"The cause, from {where}", cause.run_id, run.project, cause.step)
        observations = fetch(cause.run_id, cause.step).observations[cause.observation : cause.observation + 1]
        heard += [
            html.P(label, className="muted"),
            *(_observation(each, [cause], run.project) for each in observations),
        ]
    quoted = [cause for cause in causes if (cause.run_id, cause.step) == (run.run_id, detail.step)]
    blamed = {cause.observation for cause in quoted}
    ordered = sorted(enumerate(detail.observations), key=lambda pair: pair[0] not in blamed)
    if earlier and ordered:
        heard.append(html.P("In this step", className="muted"))
    for index, observation in ordered[:_MAX_OBSERVATIONS]:
        heard.append(_observation(observation, [each for each in quoted if each.observation == index], run.project))
    heard += _more(len(ordered) - _MAX_OBSERVATIONS)
    heard += [_why(finding, finding.cause, run.project) for finding in here if finding.cause]
    empty = "This step didn't arrive." if detail.step in timeline.report.gaps else "Nothing came in."
    return [
        html.Section([html.H3("Beliefs that changed"), *_changes(detail, here)], id="diff"),
        html.Section([html.H3("What came in"), *(heard or [html.P(empty, className="muted")])], id="heard"),
    ]


def _changes(detail: StepDetail, findings: list[Finding]) -> list[Component]:
    kinds = {(finding.origin, finding.belief): finding.kind for finding in findings}
    changes = sorted(detail.changes, key=lambda each: (each.op == "inherit", (each.origin, each.key) not in kinds))
    shown: list[Component] = [_change(each, kinds.get((each.origin, each.key))) for each in changes[:_MAX_CHANGES]]
    return [*shown, *_more(len(changes) - _MAX_CHANGES)] or [html.P("No belief changed.", className="muted")]


def _change(change: ChangeView, drift: str | None) -> html.Div:
    notes = [_VERBS[change.op], change.kind, change.origin]
    notes += ["pinned"] if change.pinned else []
    notes += [] if change.confidence is None else [f"confidence {change.confidence:.2f}"]
    heading: list[Component] = [html.Code(change.key), html.Span(" · ".join(notes), className="muted")]
    if drift:
        heading.append(html.Span(drift, className="badge drifted"))
    if change.op == "edit":
        before, after = change.before, change.after
    else:
        before = [] if change.op in ("add", "inherit") else [change.before]
        after = [] if change.op in ("remove", "retract") else [change.after]
    values: list[Component] = [html.Del(_value(each)) for each in before[:50]] + [
        html.Ins(_value(each)) for each in after[:50]
    ]
    values += _more(max(len(before) - 50, 0) + max(len(after) - 50, 0))
    if change.reason:
        values.append(html.P(f"Reason: {_value(change.reason)}", className="muted"))
    return html.Div([html.Div(heading, className="heading"), *values], className=f"change {'bad' if drift else ''}")


def _observation(observation: ObservationView, causes: list[Cause], project: str) -> html.Div:
    heading: list[Component] = [html.Code(observation.source)]
    if observation.arguments:
        heading.append(html.Span(preview(observation.arguments, 300), className="muted"))
    flags = [
        "failed" if observation.failed else None,
        None if observation.answered else "no result",
        observation.incomplete,
    ]
    heading += [html.Span(flag, className="badge warning") for flag in flags if flag]
    if observation.child_run_id:
        heading.append(links.to_run("open this run", observation.child_run_id, project))
    body = html.Pre(_highlighted(observation.text, causes)) if observation.text else html.P("Empty.", className="muted")
    return html.Div([html.Div(heading, className="heading"), body], className=f"observation {'bad' if causes else ''}")


def _highlighted(text: str, causes: list[Cause]) -> list[Component | str]:
    spans = sorted((cause.start, cause.end) for cause in causes)
    at = max(spans[0][0] - _MAX_TEXT // 2, 0) if spans else 0
    last = at + _MAX_TEXT
    parts: list[Component | str] = [f"[{at:,} characters not shown] …"] if at else []
    for start, end in spans:
        if at < end <= last:
            parts += [text[at:start], html.Mark(text[max(at, start) : end])]
            at = end
    return [*parts, text[at:last], f"… [{len(text) - last:,} characters not shown]" if len(text) > last else ""]


def _why(finding: Finding, cause: Cause, project: str) -> html.Div:
    parts: list[Component] = [html.P(f"Why {cause.tool}: {cause.why}", className="muted")]
    options = [
        html.Li([links.to_run(f"{each.tool}, step {each.step}", each.run_id, project, each.step), f": {each.why}"])
        for each in finding.candidates
    ]
    if options:
        title = "The evidence doesn't single it out from:" if finding.ambiguous else "Also considered:"
        parts += [html.P(title, className="muted"), html.Ul(options)]
    return html.Div(parts, className="why")


def _value(value: Json) -> str:
    text = as_text(value) or '""'
    return text if len(text) <= _MAX_VALUE else f"{text[:_MAX_VALUE]}… [{len(text):,} characters in all]"


def _more(count: int) -> list[Component]:
    return [html.P(f"And {count:,} more, which the API has.", className="muted")] if count > 0 else []
