"""A finding's story: the quote that caused it, and the path of its contamination."""

from collections import defaultdict

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.parts.replays import replay_of
from beliefscope.dashboard.parts.states import Content, note
from beliefscope.dashboard.parts.wording import shortened
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.report import Cause, Contamination, Finding
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import RunSummary, Timeline

_TIERS = {
    "rules": "the built-in rules",
    "semantic": "the text models",
    "custom": "a detector of your own",
    "judge": "the judge",
}
_MAX_GROUNDS = 1500
_STEPS = 8


def story(finding: Finding, timeline: Timeline) -> html.Div:
    run, said = timeline.run, timeline.said.get(finding.id)
    title = "The result said" if said and finding.cause and finding.cause.call_id else "Cause"
    cause = html.Div([html.H3(title), *(_compaction(finding, timeline) or _cause(finding, run))], className="cause")
    path = html.Div([html.H3("Contamination"), _path(finding, run), note(_fate(finding, run))], className="damage")
    below = [_judges_grounds(finding, said), replay_of(finding, timeline)]
    if not said:
        return html.Div([cause, path, *below], className="story")
    at = html.A(
        f"{preview(finding.belief, 80)}, step {finding.step}", href=_step_link(run, None, finding.step, finding.id)
    )
    words = html.Div(
        [html.H3("The agent said"), html.Blockquote(said, className="words"), note(at)], className="spoken"
    )
    return html.Div([words, cause, path, *below], className="story of-words")


def place(cause: Cause, run: RunSummary, finding_id: str | None = None) -> html.A:
    where = f"{cause.tool}, step {cause.step}{'' if cause.run_id == run.run_id else ' of another run'}"
    href = _step_link(run, cause.run_id, cause.step, finding_id)
    if cause.run_id == run.run_id:
        return html.A(where, href=href)
    # An exported file has no link to follow, so its style sheet spells the title out.
    return html.A(where, href=href, title=cause.run_id, className="other-run")


def _judges_grounds(finding: Finding, said: str | None) -> html.Div | None:
    """`said` are the agent's words that the story shows already. The summary may have the reason."""
    if (grounds := finding.judge) is None:
        return None
    parts: list[Component] = []
    if grounds.why not in finding.summary:
        parts.append(html.P([html.Strong("The judge's reason: "), shortened(grounds.why, _MAX_GROUNDS)]))
    if finding.tier != "judge" and preview(grounds.quote, _MAX_GROUNDS) not in (said or ""):
        parts.append(note("It quotes the agent: ", html.Q(shortened(grounds.quote, _MAX_GROUNDS))))
    if grounds.sum:
        parts.append(html.P([html.Strong("The sum, recomputed: "), html.Code(shortened(grounds.sum, _MAX_GROUNDS))]))
    return html.Div(parts, className="grounds") if parts else None


def _compaction(finding: Finding, timeline: Timeline) -> list[Component]:
    if finding.kind != "forgotten" or not any(each.compacted and each.step == finding.step for each in timeline.steps):
        return []
    run = timeline.run
    lost = html.A(
        "See what it lost", href=run_link(run.run_id, run.project, finding=finding.id, step=finding.step, tab="context")
    )
    crowded = _cause(finding, run) if finding.cause else []
    return [html.Blockquote(f"The context was compacted at step {finding.step}."), note(lost), *crowded]


def _cause(finding: Finding, run: RunSummary) -> list[Component]:
    if (cause := finding.cause) is None:
        if finding.kind == "diverged":
            return [note("No result is to blame: the newer value isn't traced to one.")]
        what = "gives this" if finding.origin == "derived" else "explains the change"
        return [note(f"No result is to blame: nothing that came in {what}.")]
    parts = [html.Blockquote(cause.quote), note(place(cause, run, finding.id), f". {cause.why}")]
    if finding.candidates:
        title = "The evidence doesn't single it out from" if finding.ambiguous else "Also considered"
        others = html.Ul([html.Li([place(each, run, finding.id), f": {each.why}"]) for each in finding.candidates])
        return [
            *parts,
            html.Details([html.Summary(f"{title} ({len(finding.candidates)})"), others], open=finding.ambiguous),
        ]
    return list(parts)


def _path(finding: Finding, run: RunSummary) -> html.Div:
    """A row for the drifted belief, and one for each belief that passed the value on."""
    reached = defaultdict[str, list[Contamination]](list, {finding.belief: []})
    for each in finding.contaminated:
        reached[each.via or finding.belief].append(each)
    nothing = "no later call is seen to go against it" if finding.kind == "forgotten" else "nothing later took it up"
    rows = []
    for via, touched in reached.items():
        steps = [html.A(finding.step, href=_step_link(run, None, finding.step, finding.id))]
        origin = _node(via, "drifted", steps) if via == finding.belief else _node(via, "belief", [])
        onward = _nodes(touched, finding, run) or [html.Span(nothing, className="muted")]
        rows.append(html.Div([origin, html.Span("→", className="arrow"), html.Div(onward, className="nodes")]))
    return html.Div(rows, className="path")


def _nodes(touched: list[Contamination], finding: Finding, run: RunSummary) -> list[html.Span]:
    groups = defaultdict[tuple[str, str, bool], list[Contamination]](list)
    for each in touched:
        groups[each.type, each.name, each.run_id is not None].append(each)
    nodes = []
    for (kind, name, elsewhere), group in groups.items():
        label = {"answer": f"the {name}", "call": f"{name}()"}.get(kind, name) + " in another run" * elsewhere
        links: list[Content] = [
            html.A(each.step, href=_step_link(run, each.run_id, each.step, finding.id)) for each in group[:_STEPS]
        ]
        nodes.append(_node(label, kind, links + ([f"+{len(group) - _STEPS}"] if group[_STEPS:] else [])))
    return nodes


def _node(label: str, kind: str, steps: list[html.A] | list[Content]) -> html.Span:
    at = [html.Span(["steps" if steps[1:] else "step", *steps], className="steps")] if steps else []
    return html.Span([html.Code(preview(label, 60)), *at], className=f"node {kind}")


def _fate(finding: Finding, run: RunSummary) -> str:
    if recovered := finding.recovered:
        where = "" if recovered.run_id == run.run_id else " of a later run"
        fate = f"The agent recovered at step {recovered.step}{where}: {recovered.how}."
    else:
        fate = f"The agent {'has not recovered so far' if run.status == 'running' else 'never recovered'}."
    tiers = " and by ".join(_TIERS[each] for each in (finding.tier, finding.also_found_by) if each)
    return f"{fate} Score {finding.score:.2f}, found by {tiers}."


def _step_link(run: RunSummary, run_id: str | None, step: int, finding_id: str | None) -> str:
    here = run_id in (None, run.run_id)
    return run_link(run_id or run.run_id, run.project, finding=finding_id if here else None, step=step)
