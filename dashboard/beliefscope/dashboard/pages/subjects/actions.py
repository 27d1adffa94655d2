"""The buttons that settle claims. assets/subject.js hands on what a pressed one asks for."""

import json
from collections.abc import Sequence
from typing import Any

from dash import Dash, Input, Output, State, html, no_update

from beliefscope.dashboard.api import ApiError, CurrentApi
from beliefscope.dashboard.parts.badges import badge
from beliefscope.schemas.ledger import Claim


def settle_button(label: str, claims: Sequence[Claim], accept: bool, confirm: str | None = None) -> html.Button:
    """It names its claims, so one that arrives after the page was drawn is not settled unseen."""
    deed = json.dumps({"accept": accept, "claims": [each.id for each in claims]})
    marks: dict[str, Any] = {"data-deed": deed} | ({"data-confirm": confirm} if confirm else {})
    return html.Button(label, className="button for-admins", **marks)


def undo_button(settlement: str) -> html.Button:
    marks: dict[str, Any] = {"data-deed": json.dumps({"undo": settlement})}
    return html.Button("Undo", className="button for-admins", **marks)


def register(app: Dash, current_api: CurrentApi) -> None:
    @app.callback(
        Output("settled", "data"),
        Output("subject-said", "children"),
        Output("subject-note", "value"),
        Input("subject-deed", "data"),
        State("subject-shown", "data"),
        State("subject-note", "value"),
        prevent_initial_call=True,
    )
    def act(deed: dict[str, Any] | None, shown: list[str], remark: str | None) -> tuple[Any, Any, Any]:
        if deed is None:  # the page was only drawn
            return no_update, no_update, no_update
        subject, project = shown
        try:
            if "undo" in deed:
                current_api().subjects.undo(subject, project, deed["undo"], remark or "")
            else:
                current_api().subjects.settle(subject, project, deed["claims"], deed["accept"], remark or "")
        except ApiError as error:
            return no_update, html.P([badge("not done", "warning"), f" {error}"], className="banner"), no_update
        return {"at": deed["at"]}, None, ""
