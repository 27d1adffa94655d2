"""The run page's layout, and its three views. assets/run.js moves the selected step."""

import json
from collections.abc import Callable
from typing import Any

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.figures import curves
from beliefscope.dashboard.figures.calls import LABELLED
from beliefscope.dashboard.figures.lanes import lanes_figure
from beliefscope.dashboard.figures.style import chart, chart_output, encoded
from beliefscope.dashboard.page import Drawn, Feed, Page, View, children
from beliefscope.dashboard.pages.run.context import context_tab
from beliefscope.dashboard.pages.run.handovers import handovers_tab
from beliefscope.dashboard.pages.run.history import history_tab
from beliefscope.dashboard.pages.run.judge import can_be_asked, register
from beliefscope.dashboard.pages.run.measures import measures_tab
from beliefscope.dashboard.pages.run.selection import FOLDED_LANES, MAX_LANES, Selection, arguments_fold
from beliefscope.dashboard.pages.run.state import state_tab
from beliefscope.dashboard.pages.run.step import step_tab
from beliefscope.dashboard.pages.run.verdict import facts, verdict
from beliefscope.dashboard.parts.standings import standings_legend
from beliefscope.dashboard.parts.states import button, card, choice_links, loading
from beliefscope.schemas.paths import link, run_route
from beliefscope.schemas.text import counted

_TABS: dict[str, tuple[str, Callable[[Selection], list[Component]]]] = {
    "step": ("Step", step_tab),
    "beliefs": ("Beliefs", state_tab),
    "history": ("History", history_tab),
    "context": ("Context", context_tab),
    "measures": ("Measures", measures_tab),
    "handovers": ("Hand-overs", handovers_tab),
}
_FEWEST_LANES = 8
_MOVES = (("←", "back", "The step before (left arrow)"), ("→", "on", "The next step (right arrow)"))


def _layout(_: Api, __: Address) -> list[Component]:
    moves = [_move(label, name, title) for label, name, title in _MOVES]
    moves.append(_move(["Next finding", html.Kbd("n")], "finding", "p goes to the one before"))
    charts = [chart("curves", curves.HEIGHT, by_step=True), chart("lanes", 300, by_step=True)]
    timeline = card(
        "Timeline",
        *charts,
        html.Div(id="run-legend", className="standings"),
        html.Div(id="run-fold", className="fold"),
        aside=html.Div(id="run-spans"),
        class_name="timeline",
    )
    head = html.Div(
        [html.H2(id="run-title"), html.Div(moves, className="moves"), html.Div(id="run-tabs")], className="panel-head"
    )
    return [
        loading("run-facts", 28),
        loading("run-verdict", 170),
        html.Div(id="run-asked", role="status"),
        html.Div([timeline, card(None, head, loading("run-panel", 24, 160), class_name="panel")], className="run"),
    ]


def _move(label: Any, name: str, title: str) -> html.Button:
    marks: dict[str, Any] = {"data-move": name, "aria-label": title if isinstance(label, str) else "Next finding"}
    return html.Button(label, className="button", title=title, **marks)


def _draw_verdict(api: Api, address: Address) -> Drawn:
    chosen = Selection.at(api, address)
    run, report = chosen.timeline.run, chosen.timeline.report
    actions = [
        button("Compare", link("/compare", a=run.run_id, project=run.project), "c"),
        button("Export HTML", link("/export/run.html", id=run.run_id, project=run.project), download=True),
    ]
    findings = sorted((each.step, each.id) for each in report.findings)
    # For assets/run.js.
    known = {
        "steps": report.steps,
        "step": chosen.first_step,
        "findings": findings,
        "finding": chosen.finding and chosen.finding.id,
    }
    marks: dict[str, Any] = {"data-run": json.dumps(known)}
    title = html.Div([facts(chosen.timeline), html.Div(actions, className="actions")], className="toolbar", **marks)
    told = verdict(chosen, chosen.api.measures(), chosen.api.reviews(), can_be_asked(api, chosen.timeline))
    return {"facts": title, "verdict": told}


def _draw_timeline(api: Api, address: Address) -> Drawn:
    chosen = Selection.at(api, address)
    timeline, wanted = chosen.timeline, min(address.number("lanes") or FOLDED_LANES, MAX_LANES)
    if wanted == FOLDED_LANES:  # a value that was only ever set once is no reason to make the timeline taller
        telling = sum(len(each.marks) > 1 or bool(each.marks[0].standing) for each in timeline.lanes)
        wanted = min(wanted, max(_FEWEST_LANES, 4 + telling))
    lanes = chosen.lanes[:wanted]
    lanes += [each for each in chosen.lanes[wanted:] if each.key == address.get("key")]
    figure = lanes_figure(timeline, lanes, chosen.window, address.get("key"))
    recall = chosen.api.measures().key_fact_recall
    return {
        "curves": encoded(curves.curves_figure(timeline, recall.by_step if recall else None, chosen.window)),
        "lanes": encoded(figure),
        "fold": _fold(chosen, len(lanes), wanted),
        "legend": standings_legend(timeline),
        "spans": _spans(chosen),
    }


def _fold(chosen: Selection, shown: int, wanted: int) -> list[Component | str]:
    parts: list[Component | str] = []
    if hidden := len(chosen.lanes) - shown:
        parts.append(f"{counted(hidden, 'quieter belief')} folded away.")
        more = html.A("Show more", href=link("#", lanes=min(max(wanted, FOLDED_LANES) * 5, MAX_LANES)))
        parts.append(
            more if wanted < MAX_LANES else html.A("List them all", href=link("#", tab="beliefs", quiet="shown"))
        )
    parts += [html.A("Show fewer", href="#?lanes=")] * (shown > FOLDED_LANES and wanted > FOLDED_LANES)
    if chosen.folded_arguments:
        return [*parts, *arguments_fold(len(chosen.folded_arguments))]
    return parts + [html.A("Fold arguments away", href="#?arguments=")] * bool(chosen.plain_arguments)


def _spans(chosen: Selection) -> Component | str:
    steps = chosen.timeline.report.steps
    if steps <= LABELLED:
        return "Click a step, a point, or a belief's name"
    widths = [*(each for each in (LABELLED, 250, 1000) if each < steps), steps]
    # The whole run stays whole as it grows.
    choices = [
        (
            f"{width:,} steps" if width < steps else f"All {steps:,}",
            link("#", span=width if width < steps else 10**6),
            width == len(chosen.window),
        )
        for width in widths
    ]
    return choice_links(choices, "segments")


def _draw_panel(api: Api, address: Address) -> Drawn:
    chosen = Selection.at(api, address)
    timeline, tab = chosen.timeline, address.get("tab") or ""
    tab = tab if tab in _TABS else "step"
    offered = [
        name for name in _TABS if name != "handovers" or tab == name or timeline.handovers or timeline.run.parent_run_id
    ]
    tabs = [(_TABS[name][0], f"#?tab={name}", name == tab) for name in offered]
    return {"title": f"Step {chosen.step}", "tabs": choice_links(tabs, "tabs"), "panel": _TABS[tab][1](chosen)}


def _feed(api: Api, address: Address) -> Feed:
    run_id, project = address.run_id, address.get("project")
    url = link(f"/api/v1{run_route(run_id)}/revision", project=project)
    return Feed(url, api.run(run_id, project).revision(), seconds=1.5)


_TIMELINE = {
    "curves": chart_output("curves"),
    "lanes": chart_output("lanes"),
    **children("run-legend", "run-fold", "run-spans"),
}
_OF_PANEL = ("finding", "step", "tab", "key", "origin", "quiet", "quote", "arguments")
PAGE = Page(
    "Run",
    r"/runs/.+",
    _layout,
    (
        View("run-head", children("run-facts", "run-verdict"), _draw_verdict, ("finding",)),
        View("run-timeline", _TIMELINE, _draw_timeline, ("finding", "span", "lanes", "key", "arguments")),
        View("run-step", children("run-title", "run-tabs", "run-panel"), _draw_panel, _OF_PANEL),
    ),
    linked=(*_OF_PANEL, "span", "lanes", "project"),
    feed=_feed,
    callbacks=register,
)
