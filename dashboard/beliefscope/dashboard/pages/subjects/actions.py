"""The buttons that settle claims and erase a subject. assets/subject.js hands on what a pressed one asks for."""

import json
from collections.abc import Sequence
from typing import Any

from dash import Dash, Input, Output, State, html, no_update

from beliefscope.dashboard.api import ApiError, CurrentApi
from beliefscope.dashboard.pages.subjects.listing import after_erasing
from beliefscope.dashboard.parts.badges import badge
from beliefscope.schemas.ledger import Claim
from beliefscope.schemas.text import preview


def settle_button(label: str, claims: Sequence[Claim], accept: bool, confirm: str | None = None) -> html.Button:
    """It names its claims, so one that arrives after the page was drawn is not settled unseen."""
    return _button(label, {"accept": accept, "claims": [each.id for each in claims]}, confirm, "button")


def erase_button(subject: str, project: str) -> html.Button:
    question = (
        f"Erase {preview(subject, 80)} from the project {preview(project, 80)}?\n\n"
        "This removes the subject's lasting beliefs with their history, its runs and any that recalled it, with "
        "their spans, findings and reviews, and its part in the alert history.\n\n"
        "It can't be undone, so export first if you need a copy."
    )
    return _button("Erase", {"erase": True}, question, "button danger")


def _button(label: str, deed: dict[str, Any], confirm: str | None, class_name: str) -> html.Button:
    marks: dict[str, Any] = {"data-deed": json.dumps(deed)} | ({"data-confirm": confirm} if confirm else {})
    return html.Button(label, className=f"{class_name} for-admins", **marks)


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
            if deed.get("erase"):
                erased = current_api().subjects.erase(subject, project)
                return {"href": after_erasing(erased), "at": deed["at"]}, None, no_update
            if "undo" in deed:
                current_api().subjects.undo(subject, project, deed["undo"], remark or "")
            else:
                current_api().subjects.settle(subject, project, deed["claims"], deed["accept"], remark or "")
        except ApiError as error:
            return no_update, html.P([badge("not done", "warning"), f" {error}"], className="banner"), no_update
        return {"at": deed["at"]}, None, ""
