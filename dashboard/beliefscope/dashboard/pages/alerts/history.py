"""One alert, with each message and each attempt to deliver it."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.page import Drawn, Page, View, children
from beliefscope.dashboard.pages.alerts.actions import action, state_badges
from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.states import Content, button, card, loading, note, row, table
from beliefscope.dashboard.parts.wording import moment
from beliefscope.schemas.alerts import Alert, Delivery
from beliefscope.schemas.paths import link
from beliefscope.schemas.text import counted

_TONES = {"delivered": "healthy", "failed": "drifted", "pending": "warning", "cancelled": ""}
_DELIVERIES, _ATTEMPTS = 100, 10


def _layout(_: Api, __: Address) -> list[Component]:
    parts = [
        loading("alert-about", 140),
        html.Div(id="alerts-said", className="said-so", role="status"),
        loading("alert-deliveries", 120),
    ]
    return [html.Div(parts, className="stack")]


def _draw(api: Api, address: Address) -> Drawn:
    history = api.alerts.history(address.path.rpartition("/")[2])
    rows = [_delivery(each) for each in reversed(history.deliveries[-_DELIVERIES:])]
    listed = table(["Queued (UTC)", "Why", "To", "State", "Attempts"], rows, "listed") if rows else None
    none = "Nothing has been sent" + (", since it is silenced." if history.alert.silenced else ".")
    return {
        "about": _about(history.alert),
        "deliveries": card("Messages", listed or note(none), class_name="flush" * bool(rows)),
    }


def _about(alert: Alert) -> html.Section:
    facts = [
        f"Rule {alert.rule}",
        ", ".join(alert.agents),
        counted(alert.runs, "run") if alert.runs else "",
        alert.severity,
    ]
    facts += [f"began {moment(alert.started_at)} UTC", f"last seen {moment(alert.last_seen_at)}"]
    facts += [f"resolved {moment(alert.resolved_at)}: {alert.resolution}"] if alert.resolved_at else []
    parts: list[Content] = [
        html.H1([*state_badges(alert), html.Span(alert.title)], className="sentence"),
        note(" · ".join(filter(None, facts))),
    ]
    buttons: list[Component] = [button("Open the step" if alert.finding else "Open the runs", alert.path)]
    if (found := alert.finding) and (cause := alert.cause):
        parts += [
            html.H3("The latest finding"),
            html.P(found.summary),
            html.Blockquote(found.quote) if found.quote else None,
        ]
        parts += [note(f"The guard stopped {', '.join(found.stopped)}.")] if found.stopped else []
        runs = link("/runs", project=alert.project, kind=cause["kind"], cause=cause["tool"], belief=cause["belief"])
        buttons.append(button("All runs with this cause", runs))
    if alert.state == "firing":
        buttons += [action("Acknowledge", "acknowledge", alert.id)] * (not alert.acknowledged_at)
        buttons += [
            action(f"Silence for {label}", f"silence {time}", alert.id)
            for time, label in (("2h", "2 hours"), ("7d", "a week"))
        ] * (not alert.silenced)
        buttons.append(action("Resolve", "resolve", alert.id))
    return card(None, *parts, html.Div(buttons, className="buttons"), class_name="alert")


def _delivery(delivery: Delivery) -> html.Tr:
    lines = [html.Div(f"{moment(each.at)} · {each.outcome} · {each.milliseconds:,} ms") for each in delivery.attempts]
    earlier = [html.Details([html.Summary(f"{len(lines) - _ATTEMPTS:,} earlier"), *lines[:-_ATTEMPTS]])] * (
        len(lines) > _ATTEMPTS
    )
    state = badge(delivery.state, _TONES[delivery.state])
    why = [note(f"Cancelled, since {delivery.cancellation}.")] * bool(delivery.cancellation)
    attempts = [*earlier, *lines[-_ATTEMPTS:], *why]
    return row(moment(delivery.created_at), delivery.reason, delivery.channel, state, attempts)


PAGE = Page("Alert", r"/alerts/\w+", _layout, (View("alert", children("alert-about", "alert-deliveries"), _draw),))
