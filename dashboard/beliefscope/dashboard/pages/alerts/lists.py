"""The alerts, the rules and the silences."""

from typing import Any

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.page import Drawn, Page, View, children
from beliefscope.dashboard.pages.alerts import actions
from beliefscope.dashboard.pages.alerts.actions import action, state_badges
from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.states import button, card, choice_links, empty, loading, note, row, table
from beliefscope.dashboard.parts.wording import day, moment
from beliefscope.schemas.alerts import Alert, Silence
from beliefscope.schemas.paths import link
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.text import counted

_PAGE_SIZE = 50
_MATCHERS = ("rule", "project", "agent", "kind", "tool", "belief")
_EXACT = " (exact text)"
_ON = {"finding": "Each finding", "new_cause": "A cause never seen before", "no_runs": "An agent silent for {window}"}


def _layout(_: Api, address: Address) -> list[Component]:
    shown = address.get("view") or "alerts"
    views = [
        (name.capitalize(), link("/alerts", view=None if name == "alerts" else name), name == shown) for name in _VIEWS
    ]
    title = [
        html.H1("Alerts"),
        choice_links(views, "segments"),
        html.Div(button("New rule", "/alerts/rules/new"), className="actions"),
    ]
    content = [
        html.Div(id="alerts-said", className="said-so", role="status"),
        loading("alerts-list", 40, 40, 40, class_name="stack"),
    ]
    return [
        html.Div(title, className="toolbar"),
        html.Div([*content, _silence_form() if shown == "silences" else None], className="stack"),
    ]


def _draw(api: Api, address: Address) -> Drawn:
    return {"list": _VIEWS.get(address.get("view") or "", _alerts)(api, address)}


def _alerts(api: Api, address: Address) -> list[Component]:
    number = address.number("page") or 1
    page = api.alerts.page(_PAGE_SIZE, (number - 1) * _PAGE_SIZE)
    if not page.alerts:
        rules = len(api.alerts.rules().rules)
        watching = (
            f"{counted(rules, 'rule')} can raise one." if rules else "There is no rule yet, so nobody hears of drift. "
        )
        return [
            card(None, empty("No alert", watching, None if rules else html.A("Make one", href="/alerts/rules/new")))
        ]
    rows = [_alert(each, each.id in page.undelivered) for each in page.alerts]
    turns = [button("Newer", address.changed(page=number - 1))] * (number > 1)
    turns += [button("Older", address.changed(page=number + 1))] * (number * _PAGE_SIZE < page.total)
    listed = table(["State", "Alert", "Runs", "Began", ""], rows, "listed")
    return [card(None, listed, class_name="flush"), html.Div(turns, className="actions")]


def _alert(alert: Alert, undelivered: bool) -> html.Tr:
    whose = ", ".join(alert.agents) + f" in {alert.project}" * (alert.project not in (None, "", DEFAULT_PROJECT))
    about = note(f"{alert.severity} · {alert.rule} · {whose} · last seen {day(alert.last_seen_at)}")
    is_open = alert.state == "firing" and not alert.acknowledged_at
    cells = [
        html.Div(state_badges(alert, undelivered), className="badges"),
        [html.A(alert.title, href=f"/alerts/{alert.id}"), about],
        f"{alert.runs:,}" if alert.runs else "",
        day(alert.started_at),
        action("Acknowledge", "acknowledge", alert.id) if is_open else None,
    ]
    return row(*cells)


def _rules(api: Api, _: Address) -> list[Component]:
    found = api.alerts.rules()
    refused = [dmc.Alert(f"{found.file_error} The old rules stay in force.", color="orange")] * bool(found.file_error)
    if not found.rules:
        return [
            *refused,
            card(
                None,
                empty("No rule yet", html.A("Make one", href="/alerts/rules/new"), ", or press Alert on any finding."),
            ),
        ]
    return [
        *refused,
        card(
            None,
            table(["Rule", "Fires on", "Tells", ""], [_rule(each) for each in found.rules], "listed"),
            class_name="flush",
        ),
    ]


def _rule(rule: dict[str, Any]) -> html.Tr:
    is_stored = rule["source"] == "api"
    name = [html.A(rule["name"], href=f"/alerts/rules/{rule['id']}") if is_stored else rule["name"], " "]
    name += [badge("in the rules file")] * (not is_stored) + [badge("off", "warning")] * (not rule["enabled"])
    limits = " or ".join(f"{side} {rule[side]:g}" for side in ("above", "below") if side in rule)
    measured = f"{{measure}} {limits}{' from the previous version' * ('against' in rule)} over {{window}}"
    measured += ", in {judge} runs" * ("judge" in rule)
    narrowed = ", ".join(
        f"{each} {rule[each]}" for each in ("project", "agent", "version", "kind", "tool", "belief") if each in rule
    )
    narrowed += _EXACT * bool(narrowed and rule.get("exact"))
    fires = [_ON.get(rule["on"], measured).format_map(rule).replace("_", " "), note(narrowed or "of any agent")]
    channels = [
        html.Div([badge(each["type"]), f" {each['destination']} {each['name'] or ''}"]) for each in rule["channels"]
    ]
    buttons = [action("Send a test", "test", rule["id"])]
    buttons += [action("Delete", "delete", rule["id"], f"Delete the rule {rule['name']}?")] * is_stored
    return row(name, fires, channels, html.Div(buttons, className="actions"))


def _silences(api: Api, _: Address) -> list[Component]:
    if not (silences := api.alerts.silences()):
        return [
            card(
                None,
                empty(
                    "Nothing is silenced", "A silence holds back the messages of the alerts that fit it, for a time."
                ),
            )
        ]
    return [
        card(
            None,
            table(["Covers", "From (UTC)", "Until", ""], [_silence(each) for each in silences], "listed"),
            class_name="flush",
        )
    ]


def _silence(silence: Silence) -> html.Tr:
    covers = ", ".join(f"{name} {value}" for name in _MATCHERS if (value := getattr(silence, name))) or "Every alert"
    covers += _EXACT * silence.exact
    cells = [
        [covers, note(silence.comment)],
        moment(silence.starts_at),
        moment(silence.ends_at),
        action("End now", "unsilence", silence.id),
    ]
    return row(*cells)


def _silence_form() -> html.Section:
    fields = [
        dmc.TextInput(id={"silence": name}, label=name.capitalize(), placeholder="Any", debounce=True)
        for name in _MATCHERS
    ]
    fields += [
        dmc.TextInput(id={"silence": "duration"}, label="For", value="2h", debounce=True),
        dmc.TextInput(id={"silence": "comment"}, label="Comment", debounce=True),
    ]
    return card(
        "New silence", html.Div(fields, className="fields"), action("Silence", "silence"), class_name="for-admins"
    )


_VIEWS = {"alerts": _alerts, "rules": _rules, "silences": _silences}
PAGE = Page(
    "Alerts",
    "/alerts",
    _layout,
    (View("alerts", children("alerts-list"), _draw),),
    ("page",),
    callbacks=actions.register,
)
