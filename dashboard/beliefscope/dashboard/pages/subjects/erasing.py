"""The button that erases a subject, its question, and word of how far each erasure is."""

from typing import Any

from dash import Dash, Input, Output, State, dcc, html, no_update, set_props
from dash.development.base_component import Component

from beliefscope.dashboard.api import Api, ApiError, CurrentApi
from beliefscope.dashboard.parts.badges import badge
from beliefscope.schemas.erasure import Erasure
from beliefscope.schemas.paths import link
from beliefscope.schemas.text import preview


def erase_button() -> list[Component]:
    button = html.Button("Erase", id="subject-erase", className="button danger for-admins")
    return [button, dcc.ConfirmDialog(id="subject-erase-question")]


def erasures(api: Api, project: str | None, subject: str | None = None, asked: str | None = None) -> list[html.P]:
    """A banner for each that is unfinished, and for the one that was just `asked` for."""
    jobs = (job for job in api.subjects.erasures(project) if subject in (None, job.subject))
    return [_banner(job) for job in jobs if job.state != "done" or job.id == asked]


def _banner(job: Erasure) -> html.P:
    if job.state == "done":
        return html.P(f"The subject is erased, with {job.outcome}", className="banner")
    of = f" of {preview(job.subject, 80)}" if job.subject else ""
    state = badge(job.state.replace("_", " "), "warning")
    return html.P([state, f" The erasure{of} {job.progress.rstrip('.')}."], className="banner")


def register(app: Dash, current_api: CurrentApi) -> None:
    @app.callback(
        Output("subject-erase-question", "message"),
        Output("subject-erase-question", "displayed"),
        Input("subject-erase", "n_clicks"),
        State("subject-shown", "data"),
        running=[(Output("subject-erase", "disabled"), True, False)],
        prevent_initial_call=True,
    )
    def ask(clicks: int | None, shown: list[str]) -> tuple[Any, Any]:
        subject, project = shown
        if not clicks:  # the page was only drawn
            return no_update, no_update
        try:
            plan = current_api().subjects.plan_erasure(subject, project)
        except ApiError as error:
            _refuse(error)
            return no_update, no_update
        question = f"Erase {preview(subject, 80)} from the project {preview(project, 80)}?"
        return "\n\n".join([question, *plan.sentences, "It can't be undone, so export first if you need a copy."]), True

    @app.callback(
        Input("subject-erase-question", "submit_n_clicks"), State("subject-shown", "data"), prevent_initial_call=True
    )
    def erase(clicks: int | None, shown: list[str]) -> None:
        try:
            if clicks:  # the address that it goes on to doesn't name the subject
                job = current_api().subjects.erase(*shown)
                set_props("settled", {"data": {"href": link("/subjects", erasure=job.id), "at": clicks}})
        except ApiError as error:
            _refuse(error)


def _refuse(error: ApiError) -> None:
    set_props("subject-said", {"children": html.P([badge("not done", "warning"), f" {error}"], className="banner")})
