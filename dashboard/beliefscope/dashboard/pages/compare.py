"""Two runs aligned by step, and where they part."""

from typing import Any

import dash_mantine_components as dmc
from dash import Output, html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.page import Drawn, Page, View, children
from beliefscope.dashboard.parts.badges import badge, verdict_of
from beliefscope.dashboard.parts.filters import control_id
from beliefscope.dashboard.parts.grid import column, grid
from beliefscope.dashboard.parts.judge import judge_state
from beliefscope.dashboard.parts.measures import tile
from beliefscope.dashboard.parts.replays import trial_mark
from beliefscope.dashboard.parts.states import card, choice_links, empty, loading, note
from beliefscope.dashboard.parts.welcome import no_runs
from beliefscope.dashboard.parts.wording import moment
from beliefscope.schemas.comparison import AlignedStep, Comparison, Parting, Side
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.text import counted, preview
from beliefscope.schemas.views import RunSummary

_OFFERED = 50
_PARTIAL = "What was recorded doesn't differ, but part of a run is missing, cut or still to come."
_UNPARTED = {
    "results": "Both runs got equal results.",
    "actions": "Both runs made equal calls.",
    "answers": "Both runs gave equal answers.",
}
_COLUMNS = [
    column("steps", "Step", 84),
    column("a", "Run A", cell="Link"),
    column("b", "Run B", cell="Link"),
    column("beliefs", "Beliefs that part here", cell="Lines"),
    column("differs", "Differ", 300, "Badges"),
]


def _layout(_: Api, address: Address) -> list[Component]:
    sides = [
        card(None, _picker(side, address.get(side)), loading(f"compare-about_{side}", 40), class_name="side")
        for side in "ab"
    ]
    return [
        html.Div([html.H1("Compare"), html.Div(id="compare-shown", className="actions")], className="toolbar"),
        html.Div(id="compare-empty", className="instead"),
        html.Div(
            [html.Div(sides, className="halves even"), loading("compare-result", 84, 300, class_name="stack")],
            className="stack",
        ),
    ]


def _picker(side: str, chosen: str | None) -> Component:
    options = {"label": f"Run {side.upper()}", "searchable": True, "allowDeselect": False, "limit": 100}
    picker: Component = dmc.Select(
        id=control_id("compare", side), value=chosen, data=[chosen] if chosen else [], **options
    )
    return picker


def _draw(api: Api, address: Address) -> Drawn:
    """Until the user chooses, it is the latest run that drifted against the most like it."""
    in_project = {"project": project} if (project := address.get("project")) else {}
    recent = api.runs(in_project | {"drifted": "true"}, limit=_OFFERED).runs + api.runs(in_project, limit=_OFFERED).runs
    if not (a := address.get("a") or (recent[0].run_id if recent else None)):
        return {"empty": no_runs(api, address)}
    peers = api.run(a, project).peers()
    if not (b := address.get("b") or (peers[0].run_id if peers else None)):
        one = api.run(a, project).timeline().run
        hint = card(None, empty("Choose a second run", "This agent has no other run to compare with yet."))
        return _side("a", one, recent, api.judge().in_use) | {
            "b choices": _options(recent),
            "about_b": None,
            "empty": None,
            "shown": None,
            "result": hint,
        }
    compared, only_apart = api.comparison(a, b, project), address.get("rows") == "apart"
    pinned = {"a": a, "b": b}
    shown = [
        ("All steps", address.changed(**pinned, rows=None), not only_apart),
        ("Differences", address.changed(**pinned, rows="apart"), only_apart),
    ]
    drawn = {"empty": None, "shown": choice_links(shown, "segments"), "result": _result(compared, only_apart)}
    has_judge = api.judge().in_use
    return drawn | _side("a", compared.a, recent, has_judge) | _side("b", compared.b, peers + recent, has_judge)


def _side(side: str, run: RunSummary, offered: list[RunSummary], has_judge: bool) -> Drawn:
    title = [badge(*verdict_of(run)), html.A(run.request or run.run_id, href=run_link(run.run_id, run.project))]
    about = [html.Div(title, className="heading"), note(run.summary or f"{counted(run.steps, 'step')}, {run.status}.")]
    state = "by the rules alone" if run.trial_of else has_judge and judge_state(run)
    about += [note(f"{state.capitalize()}.")] if state else []
    about += [note(*trial_mark(run))] if run.trial_of else []
    return {f"{side} choices": _options([run, *offered]), f"{side} chosen": run.run_id, f"about_{side}": about}


def _options(runs: list[RunSummary]) -> list[dict[str, str]]:
    def label(run: RunSummary) -> str:
        agent = preview(f"{run.agent} {run.version or ''}", 40) + (f" ({run.trial_of.arm})" if run.trial_of else "")
        about = verdict_of(run)[0], moment(run.started_at), preview(run.request, 40), preview(run.run_id, 33)
        return " · ".join([agent, *about])

    return [{"value": run_id, "label": text} for run_id, text in {run.run_id: label(run) for run in runs}.items()]


def _result(compared: Comparison, only_apart: bool) -> list[Component]:
    firsts = {
        "results": compared.results_part_at,
        "beliefs": compared.beliefs_part_at,
        "actions": compared.actions_part_at,
    }
    if any(side and side.answer for row in compared.rows for side in (row.a, row.b)):
        firsts["answers"] = compared.answers_part_at
    tiles = [card(None, _first(what, at, compared)) for what, at in firsts.items()]
    rows = [_row(compared, at, firsts) for at in range(len(compared.rows))]
    rows = [row for row in rows if row["differs"] or not only_apart]
    first = next((at for at, row in enumerate(rows) if row["tone"] == "parts"), None)
    height = f"min(max(calc(100vh - 430px), 340px), {36 + 50 * len(rows)}px)"
    steps = (
        grid("compare-steps", _COLUMNS, rows, height, first, rowHeight=50)
        if rows
        else empty(
            "No difference found", "No result, call, answer or compared belief differs." if compared.whole else _PARTIAL
        )
    )
    return [html.Div(tiles, className="totals", id="partings"), card(None, steps, class_name="flush")]


def _first(what: str, at: int | None, compared: Comparison) -> html.Div:
    title = f"{what.capitalize()} first part at"
    if at is None:
        return tile(title, *_unparted(what, compared))
    row = compared.rows[at]
    if what == "beliefs":
        detail = f"{row.parted[0].key}: {_values(row.parted[0])}"
    else:
        a, b = (preview(getattr(side, what[:-1]), 70) or "none" if side else "no such step" for side in (row.a, row.b))
        detail = f"A: {a}\nB: {b}"
    return tile(title, f"step {_steps(row)}", detail)


def _unparted(what: str, compared: Comparison) -> tuple[str, str]:
    if not compared.whole:
        return "not known", _PARTIAL
    if what != "beliefs":
        return "no step", _UNPARTED[what]
    more = compared.beliefs_left_out
    left_out = f" {more:,} that only one run spoke of, or that a model named, could not be compared." * bool(more)
    if not compared.beliefs_compared:
        return "not known", left_out or "Neither run has a belief."
    return "no step", f"Equal in the {counted(compared.beliefs_compared, 'belief')} compared.{left_out}"


def _row(compared: Comparison, at: int, firsts: dict[str, int | None]) -> dict[str, Any]:
    row = compared.rows[at]
    differ = {"results": row.results_differ, "beliefs": bool(row.parted), "actions": row.actions_differ}
    differ["answers"] = row.answers_differ
    more = f" and {len(row.parted) - 1} more" if row.parted[1:] else ""
    return {
        "steps": _steps(row),
        "a": _cell(row.a, compared.a, row),
        "b": _cell(row.b, compared.b, row),
        "beliefs": {"text": row.parted[0].key + more, "detail": _values(row.parted[0])} if row.parted else None,
        "differs": [{"text": what, "tone": "drifted" * (firsts[what] == at)} for what in differ if differ[what]],
        "tone": "parts" if at in (firsts["beliefs"], firsts["actions"]) else "" if any(differ.values()) else "alike",
    }


def _cell(side: Side | None, run: RunSummary, row: AlignedStep) -> dict[str, str] | None:
    if side is None:
        return None
    return {
        "text": side.action or "no call",
        "detail": f"Said: {side.answer}"
        if row.answers_differ and side.answer and not row.results_differ
        else side.result,
        "href": run_link(run.run_id, run.project, step=side.step),
    }


def _steps(row: AlignedStep) -> str:
    a, b = (str(side.step) if side else "\N{EN DASH}" for side in (row.a, row.b))
    return a if a == b else f"{a} | {b}"


def _values(parting: Parting) -> str:
    a, b = ("not held" if value is None else value for value in (parting.a, parting.b))
    return f"{a} in A, {b} in B"


_OUTPUTS = {
    **children("compare-empty", "compare-shown", "compare-result", "compare-about_a", "compare-about_b"),
    **{f"{side} choices": Output(control_id("compare", side), "data") for side in "ab"},
    **{f"{side} chosen": Output(control_id("compare", side), "value") for side in "ab"},
}
PAGE = Page("Compare", "/compare", _layout, (View("compare", _OUTPUTS, _draw),), linked=("rows",), feed=lambda *_: None)
