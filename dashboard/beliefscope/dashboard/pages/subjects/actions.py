"""The buttons that settle claims and erase a subject."""

import json
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from dash import ALL, Dash, Input, Output, State, ctx, html, no_update

from beliefscope.dashboard.api import Api, ApiError
from beliefscope.dashboard.pages.subjects.listing import after_erasing
from beliefscope.dashboard.parts.badges import badge
from beliefscope.schemas.ledger import Claim
from beliefscope.schemas.text import preview


def settle_button(label: str, claims: Sequence[Claim], accept: bool, place: str, **options: Any) -> html.Button:
    """It names its claims, so one that arrives after the page was drawn is not settled unseen."""
    name = {"accept": accept, "claims": json.dumps([each.id for each in claims]), "place": place}
    return html.Button(label, id=name, className="button", **options)


def erase_button(subject: str, project: str) -> html.Button:
    question = (
        f"Erase {preview(subject, 80)} from the project {preview(project, 80)}?\n\n"
        "This removes the subject's lasting beliefs with their history, all of its runs with their spans and "
        "findings, and its part in the alert history. It can't be undone, so export first if you need a copy."
    )
    asks: dict[str, Any] = {"data-confirm": question}
    return html.Button("Erase", id="subject-erase", className="button danger", **asks)


def register(app: Dash, api: Api) -> None:
    @app.callback(
        Output("settled", "data"),
        Output("subject-said", "children"),
        Output("subject-note", "value"),
        Input({"accept": ALL, "claims": ALL, "place": ALL}, "n_clicks"),
        Input("subject-erase", "n_clicks"),
        State("subject-shown", "data"),
        State("subject-note", "value"),
        prevent_initial_call=True,
    )
    def act(_: list[int | None], __: int | None, shown: list[str], remark: str | None) -> tuple[Any, Any, Any]:
        if not (ctx.triggered_id and ctx.triggered[0]["value"]):  # the buttons were only drawn
            return no_update, no_update, no_update
        (subject, project), pressed = shown, ctx.triggered_id
        try:
            if pressed == "subject-erase":
                erased = api.subjects.erase(subject, project)
                api.timelines.forget()
                return {"href": after_erasing(erased), "deed": uuid4().hex}, None, no_update
            api.subjects.settle(subject, project, json.loads(pressed["claims"]), pressed["accept"], remark or "")
        except ApiError as error:
            return no_update, html.P([badge("not done", "warning"), f" {error}"], className="banner"), no_update
        return {"deed": uuid4().hex}, None, ""
