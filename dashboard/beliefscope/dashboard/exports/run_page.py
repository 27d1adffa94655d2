"""A run as one HTML file that needs nothing else, to attach to a bug report."""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from importlib.resources import files

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.document import PLOTLY
from beliefscope.dashboard.exports.markup import markup
from beliefscope.dashboard.figures.context import context_figure
from beliefscope.dashboard.figures.curves import curves_figure
from beliefscope.dashboard.figures.lanes import lanes_figure
from beliefscope.dashboard.figures.style import chart
from beliefscope.dashboard.pages.run.context import context_events
from beliefscope.dashboard.pages.run.handovers import handovers_of
from beliefscope.dashboard.pages.run.measures import measure_tiles
from beliefscope.dashboard.pages.run.selection import Selection
from beliefscope.dashboard.pages.run.step import changes_of, observations_of
from beliefscope.dashboard.pages.run.verdict import facts, verdict
from beliefscope.dashboard.parts.badges import finding_badges
from beliefscope.dashboard.parts.finding import story
from beliefscope.dashboard.parts.standings import standings_legend
from beliefscope.dashboard.parts.states import card, note
from beliefscope.schemas import __version__
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import ContextView
from beliefscope.schemas.wire import MAX_STEPS

_LANES = 40
_STEPS_A_READ = 500
_EVERYTHING = 10**9
_OPENING = """
const dark = matchMedia("(prefers-color-scheme: dark)").matches;
document.documentElement.dataset.mantineColorScheme = dark ? "dark" : "light";
function open(id) {
  document.getElementById(id)?.setAttribute("open", "");
  document.getElementById(id)?.scrollIntoView();
}
addEventListener("hashchange", () => open(location.hash.slice(1)));
"""


def run_page(api: Api, asked: Address) -> str:
    chosen = Selection.at(api, Address("", {**asked.query, "span": str(MAX_STEPS)}))
    timeline, measures, context = chosen.timeline, chosen.api.measures(), chosen.api.context()
    run, recall = timeline.run, measures.key_fact_recall
    curves = curves_figure(timeline, recall.by_step if recall else None, chosen.window)
    lanes = lanes_figure(timeline, chosen.lanes[:_LANES], chosen.window)
    sizes = chart("context", 0, context_figure(context, run.steps)) if context.sizes else None
    legend = html.Div(standings_legend(timeline), className="standings")
    others = [
        card(html.Span([*finding_badges(each), f" {each.summary}"]), story(each, timeline))
        for each in timeline.report.findings
        if each is not chosen.finding
    ]
    content = [
        html.Div(facts(timeline), className="toolbar"),
        verdict(chosen, measures, chosen.api.reviews()),
        card("Timeline", chart("curves", 0, curves), chart("lanes", 0, lanes), legend, class_name="timeline"),
        *others,
        card("Measures", measure_tiles(measures)),
        card("Context", sizes, *context_events(context, 0, _EVERYTHING)) if context != ContextView() else None,
        card("Hand-overs", *handed) if (handed := handovers_of(timeline)) else None,
        card("Steps", *_steps(chosen)),
        note(f"Exported by Beliefscope {__version__}, engine {timeline.report.engine_version}."),
    ]
    here = Address.parse(run_link(run.run_id, None))

    def target(href: str) -> str | None:
        address = Address.parse(href)
        is_here = address.path == "#" or (address.path == here.path and address.get("id") == here.get("id"))
        return f"#step-{step}" if is_here and (step := address.number("step")) is not None else None

    return _document(f"{run.agent} run {run.run_id}", markup(html.Main(html.Div(content, className="stack")), target))


def _steps(chosen: Selection) -> Iterator[Component]:
    timeline = chosen.timeline
    findings = timeline.report.findings
    notable = {each.step for each in findings} | {
        each.cause.step for each in findings if each.cause and each.cause.run_id == timeline.run.run_id
    }
    for offset in range(0, timeline.report.steps, _STEPS_A_READ):
        for detail in chosen.api.steps(offset, _STEPS_A_READ):
            heard = html.Section(observations_of(timeline, detail, _EVERYTHING, lambda _: None))
            kept = [each for each in detail.changes if (each.origin, each.key) not in chosen.folded_arguments]
            changes = html.Section(changes_of(timeline, replace(detail, changes=kept), _EVERYTHING, lambda *_: None))
            sources = preview(", ".join(each.source for each in detail.observations) or detail.name or "", 120)
            parts = [html.Summary(f"Step {detail.step} · {sources}"), html.Div([heard, changes], className="columns")]
            yield html.Details(parts, id=f"step-{detail.step}", open=detail.step in notable, className="step")


def _document(title: str, body: str) -> str:
    assets = sorted((files("beliefscope.dashboard") / "assets").iterdir(), key=lambda each: each.name)
    style = "".join(each.read_text(encoding="utf-8") for each in assets if each.name.endswith(".css"))
    drawing = (each for each in assets if each.name == "charts.js")
    scripts = [*(each.read_text(encoding="utf-8") for each in (PLOTLY, *drawing)), _OPENING]
    hashes = " ".join(
        f"'sha256-{base64.b64encode(hashlib.sha256(each.encode()).digest()).decode()}'" for each in scripts
    )
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {hashes}"
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{escape(title)}</title><style>{style}</style></head>
<body class="exported">{body}
{"".join(f"<script>{each}</script>" for each in scripts)}
</body></html>
"""
