"""Makes or changes a rule, beside what it would have fired on in the last week."""

from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, Output, State, ctx, dcc, html, no_update
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api, ApiError, CurrentApi
from beliefscope.dashboard.page import Page
from beliefscope.dashboard.pages.alerts.actions import test_results
from beliefscope.dashboard.pages.alerts.rule_fields import CHANNEL, HOW, WHEN, filled
from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.states import button, card, empty, loading, note, table
from beliefscope.dashboard.parts.wording import moment
from beliefscope.schemas.alerts import Preview
from beliefscope.schemas.text import counted

_NEW = {"name": "Any drift", "on": "finding", "measure": "drift_rate", "severity": "error", "enabled": True}


def _layout(api: Api, address: Address) -> list[Component]:
    rule_id, stored = (
        address.path.rpartition("/")[2],
        [each for each in api.alerts.rules().rules if each["source"] == "api"],
    )
    is_new = rule_id == "new"
    rule: dict[str, Any] = _NEW | (dict(address.query) if is_new else api.alerts.rule(rule_id))
    rule |= {name: str(rule.get(name, False)).lower() for name in ("enabled", "exact")}
    saved = {
        each["id"]: f"{each['type']} {each['name'] or each['destination']}, of “{owner['name']}”"
        for owner in reversed(stored)
        for each in owner["channels"]
    }
    chosen = [] if is_new else [each["id"] for each in rule["channels"]]
    boxes = [dmc.Checkbox(label=label, value=key, size="xs", mb=8) for key, label in saved.items()]
    channel = [each.component("channel", "webhook" if each.name == "type" and not saved else None) for each in CHANNEL]
    buttons = [
        dmc.Button("Save", id="rule-save", className="for-admins"),
        dmc.Button("Send a test", id="rule-test", variant="default", className="for-admins"),
        html.Span("Only an admin can save a rule.", className="muted for-readers"),
        button("Cancel", "/alerts?view=rules"),
    ]
    when, how = (
        html.Div([each.component("rule", rule.get(each.name)) for each in fields], className="fields")
        for fields in (WHEN, HOW)
    )
    tell = html.Div(
        [dmc.CheckboxGroup(boxes, id="rule-saved", value=chosen), html.Div(channel, className="fields")],
        id="rule-channel",
    )
    form = [
        html.Div([card("When", when), card("How", how)], id="rule-sort", className="stack"),
        card(
            "Tell",
            tell,
            html.Div(buttons, className="buttons"),
            html.Div(id="rule-said", className="said-so", role="status"),
        ),
    ]
    preview = card("In the last week", loading("rule-preview", 24, 24, 24))
    return [
        html.Div(html.H1("New rule" if is_new else "Change the rule"), className="toolbar"),
        html.Div([html.Div(form, className="stack"), preview], className="halves"),
        dcc.Store(id="rule-id", data=None if is_new else rule_id),
    ]


def _previewed(preview: Preview) -> list[Component]:
    imported = [
        note(f"{counted(preview.imported, 'imported run')} would have fitted too, but imported runs page nobody.")
    ]
    if not preview.total:
        return [
            empty("It would not have fired", "Nothing in the last week fits it."),
            *imported * bool(preview.imported),
        ]
    rows = [
        html.Tr(
            [
                html.Td(moment(each.started_at)[5:16]),
                html.Td(html.A(each.title, href=each.path, target="_blank")),
                html.Td(f"{each.runs:,}" if each.runs else ""),
            ]
        )
        for each in preview.alerts
    ]
    latest = f" These are the latest {len(rows)}." if preview.total > len(rows) else ""
    fired = html.P([html.Strong(f"It would have raised {counted(preview.total, 'alert')}."), latest])
    return [fired, *imported * bool(preview.imported), table(["UTC", "Alert", "Runs"], rows, "events")]


def _values(given: list[dict[str, Any]]) -> dict[str, Any]:
    return {next(iter(each["id"].values())): each.get("value") for each in given}


def _rule(given: list[dict[str, Any]]) -> dict[str, Any]:
    values = _values(given)
    return filled((*WHEN, *HOW), values, values["on"])


def _callbacks(app: Dash, current_api: CurrentApi) -> None:
    for shown, chooser in (("rule-sort", {"rule": "on"}), ("rule-channel", {"channel": "type"})):
        app.clientside_callback("(sort) => `stack is-${sort}`", Output(shown, "className"), Input(chooser, "value"))  # type: ignore[no-untyped-call]

    @app.callback(Output("rule-preview", "children"), Input({"rule": ALL}, "value"))
    def preview(_: list[Any]) -> Any:
        try:
            return _previewed(current_api().alerts.preview({"name": "unnamed"} | _rule(ctx.inputs_list[0])))
        except ApiError as error:
            return empty("The rule isn't whole yet", str(error))

    @app.callback(
        Output("rule-said", "children"),
        Output("saved", "data"),
        Input("rule-save", "n_clicks"),
        Input("rule-test", "n_clicks"),
        State({"rule": ALL}, "value"),
        State({"channel": ALL}, "value"),
        State("rule-saved", "value"),
        State("rule-id", "data"),
        running=[(Output(each, "disabled"), True, False) for each in ("rule-save", "rule-test")],
        prevent_initial_call=True,
    )
    def submit(
        saves: int | None, tests: int | None, _: Any, __: Any, saved: list[str], rule_id: str | None
    ) -> tuple[Any, Any]:
        if not (saves or tests):
            return no_update, no_update
        channel = _values(ctx.states_list[1])
        added = [filled(CHANNEL, channel, channel["type"])] if channel["type"] else []
        rule = _rule(ctx.states_list[0]) | {"channels": [*added, *({"id": each} for each in saved or ())]}
        try:
            if ctx.triggered_id == "rule-test":
                return test_results(current_api().alerts.test(rule)), no_update
            return None, {
                "href": "/alerts?view=rules",
                "rule": current_api().alerts.save(rule, rule_id),
                "saves": saves,
            }
        except ApiError as error:
            return html.P([badge("refused", "warning"), f" {error}"]), no_update


PAGE = Page("Rule", r"/alerts/rules/\w+", _layout, (), feed=lambda *_: None, callbacks=_callbacks)
