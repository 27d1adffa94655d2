"""The subject page's layout, and its two views."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import dash_mantine_components as dmc
from dash import ClientsideFunction, Dash, Input, Output, dcc, html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api, CurrentApi, unless_missing
from beliefscope.dashboard.figures.style import chart
from beliefscope.dashboard.figures.trajectories import trajectories_figure
from beliefscope.dashboard.page import Drawn, Page, View, children
from beliefscope.dashboard.pages.subjects import actions, attention, course, erasing
from beliefscope.dashboard.pages.subjects.held import certainty_choices, held_table
from beliefscope.dashboard.pages.subjects.holdings import holdings_grid
from beliefscope.dashboard.pages.subjects.moves import moves_card
from beliefscope.dashboard.parts.filters import control_id
from beliefscope.dashboard.parts.states import Content, button, card, empty, loading, note
from beliefscope.dashboard.parts.wording import moment
from beliefscope.dashboard.subjects_api import export_link
from beliefscope.schemas.paths import link
from beliefscope.schemas.review import MAX_NOTE_LENGTH
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.subjects import SubjectView
from beliefscope.schemas.text import counted, preview

_PARTS = (
    *("facts", "past", "empty", "totals", "disputes", "findings", "lanes"),
    *("certainty", "held", "holdings", "outcomes", "loss", "refused"),
)
_FEWEST_LANES = 4
_OF_LISTS = ("show", "beliefs", "holdings", "agents", "disputes", "refused")


def _in_project(api: Api, address: Address) -> Address:
    """An address that names no project is about the key's."""
    own = api.key and api.key.project
    return replace(address, query={"project": own, **address.query}) if own else address


def _layout(api: Api, address: Address) -> list[Component]:
    address = _in_project(api, address)
    subject, project = address.subject, address.project
    remark = dmc.TextInput(
        id="subject-note",
        placeholder="Note on your decision (optional)",
        inputProps={"maxLength": MAX_NOTE_LENGTH},
        debounce=True,  # handed over on blur, so before the click that reads it
        w=220,
        className="for-admins",
        **{"aria-label": "note"},
    )
    search = dmc.TextInput(
        id=control_id("subject", "search"),
        value=address.get("search") or "",
        placeholder="Search keys and values",
        debounce=400,
        w=190,
        **{"aria-label": "search"},
    )
    waiting = card("Waiting for a person", html.Div(id="subject-disputes"), aside=remark, class_name="disputes")
    narrowing = html.Div([search, html.Div(id="subject-certainty")], className="filters")
    beliefs = [
        card("What is held", loading("subject-held", 24, 24, 24), aside=narrowing),
        card(
            "Who is out of date",
            loading("subject-holdings", 24, 24, 24),
            aside="what each last recalled, stated or used",
        ),
    ]
    gone = [
        card("Outcome score", loading("subject-outcomes", 190), aside="by conversation"),
        card("Context loss", loading("subject-loss", 190), aside="things that the user told, by conversation"),
    ]
    reading = "by conversation; the height is the confidence. Click a lane for its moves and evidence."
    content = [
        loading("subject-totals", 84, class_name="totals five"),
        html.Div([waiting, html.Div(id="subject-findings")], className="attention"),
        card("Trajectories", loading("subject-lanes", 240), aside=reading),
        html.Div(id="subject-moves"),
        html.Div(beliefs, className="beside"),
        html.Div(gone, className="halves even"),
        html.Div(id="subject-refused"),
    ]
    return [
        _toolbar(address),
        html.Div(id="subject-past"),
        html.Div(id="subject-erasures", role="status"),
        html.Div(id="subject-said", role="status"),
        html.Div(id="subject-empty", className="instead"),
        html.Div(content, className="stack subject"),
        dcc.Store(id="subject-shown", data=[subject, project]),
        dcc.Store(id="subject-deed"),
    ]


def _toolbar(address: Address) -> html.Div:
    subject, project = address.subject, address.project
    controls = [
        html.Span("As of", className="muted"),
        dmc.DateTimePicker(
            id=control_id("subject", "as_of"),
            value=_picked(address.get("as_of")),
            placeholder="now",
            valueFormat="D MMM YYYY HH:mm:ss",
            withSeconds=True,
            clearable=True,
            debounce=500,
            size="xs",
            miw=80,
            **{"aria-label": "as of"},
        ),
        dmc.Select(
            id="subject-before",
            placeholder="Before conversation…",
            searchable=True,
            w=184,
            comboboxProps={"width": 260, "position": "bottom-start"},
            **{"aria-label": "before conversation"},
        ),
        button("Its runs", link("/runs", project=project, subject=subject)),
        button("Export", export_link(subject, project), download=True),
        *erasing.erase_button(),
    ]
    name = html.H1(preview(subject, 120), className="name")
    about = html.Div([name, html.Span(id="subject-facts")], className="facts")
    return html.Div([about, html.Div(controls, className="actions")], className="toolbar subject-bar")


def _picked(as_of: str | None) -> str | None:
    try:
        time = datetime.fromisoformat(as_of or "")
        return moment(time.astimezone(UTC) if time.tzinfo else time)
    except (ValueError, OverflowError):
        return None


def _draw(api: Api, address: Address) -> Drawn:
    address = _in_project(api, address)
    subject, project, as_of = address.subject, address.project, address.get("as_of")
    today = unless_missing(lambda: api.subjects.overview(subject, project))
    view = api.subjects.overview(subject, project, as_of) if today and as_of else today
    times = {"times": _times(today) if today else []}
    if view is None or (as_of and not (view.agents or view.keys or view.refused)):
        return dict.fromkeys(_PARTS) | times | {"empty": _unknown(address, was_later=today is not None)}
    among = {"project": project, "subject": subject, "drifted": "true"} | ({"until": as_of} if as_of else {})
    about = [counted(len(view.conversations), "conversation"), counted(len(view.agents), "agent")]
    about += [f"project {preview(project, 60)}"] * (project != DEFAULT_PROJECT)
    return times | {
        "empty": None,
        "facts": " · ".join(about),
        "past": _past(view) if as_of else None,
        "totals": course.totals(view),
        "disputes": attention.disputes(view, address),
        "findings": attention.findings(view, api.runs(among, limit=attention.FINDINGS)),
        "lanes": _lanes(view),
        "certainty": certainty_choices(view, address),
        "held": held_table(view, address),
        "holdings": holdings_grid(view, address),
        "outcomes": course.outcomes(view),
        "loss": course.context_loss(view),
        "refused": attention.refused(view, address),
    }


def _times(view: SubjectView) -> list[dict[str, str]]:
    labels = {
        (each.started_at - timedelta(microseconds=1)).isoformat(): f"{each.number} · {moment(each.started_at)}"
        for each in reversed(view.conversations)
    }
    return [{"value": time, "label": label} for time, label in labels.items()]


def _past(view: SubjectView) -> html.P:
    said = f"This is how things stood at {moment(view.as_of.astimezone(UTC))} UTC. "
    return html.P([said, html.A("Back to now", href="#?as_of=")], className="banner")


def _unknown(address: Address, was_later: bool) -> html.Section:
    if was_later:
        return card(None, empty("Nothing was known by then", html.A("Back to now", href="#?as_of=")))
    why = f"No run of the project {preview(address.project, 60)} names it, or it has been erased. "
    elsewhere = html.A("Search all projects", href=link("/subjects", search=address.subject))
    return card(None, empty("Nothing is known of this subject", why, elsewhere), class_name="unknown")


def _lanes(view: SubjectView) -> list[Content]:
    if not view.trajectories:
        return [note("There is no lasting belief to draw.")]
    # A belief that was only ever set once is no reason to make the chart taller.
    shown = [each for at, each in enumerate(view.trajectories) if at < _FEWEST_LANES or each.total > 1]
    drawn, is_all = trajectories_figure(shown, view), len(shown) >= len(view.keys)
    rest = f"These {len(shown)} of {len(view.keys):,} moved most. Click any belief's name for its own trajectory."
    return [chart("trajectories", drawn["layout"]["height"], drawn), None if is_all else note(rest)]


def _draw_moves(api: Api, address: Address) -> Drawn:
    if not (key := address.get("key")):
        return {"moves": None}
    found = unless_missing(lambda: api.subjects.trajectory(address.subject, address.project, key, address.get("as_of")))
    return {"moves": moves_card(key, found, address)}


def _draw_erasures(api: Api, address: Address) -> Drawn:
    return {"erasures": erasing.erasures(api, _in_project(api, address).project, address.subject)}


def _callbacks(app: Dash, current_api: CurrentApi) -> None:
    actions.register(app, current_api)
    erasing.register(app, current_api)
    going_back = ClientsideFunction("subject", "before")
    app.clientside_callback(going_back, Input("subject-before", "value"), prevent_initial_call=True)  # type: ignore[no-untyped-call]


_OUTPUTS = {**children(*(f"subject-{name}" for name in _PARTS)), "times": Output("subject-before", "data")}
PAGE = Page(
    "Subject",
    r"/subjects/.+",
    _layout,
    (
        View("subject", _OUTPUTS, _draw, ("as_of", "search", *_OF_LISTS), sparing=True),
        View("subject-key", children("subject-moves"), _draw_moves, ("as_of", "key", "moves"), sparing=True),
        View("subject-erasure", children("subject-erasures"), _draw_erasures, ()),
    ),
    linked=("key", "moves", *_OF_LISTS),
    callbacks=_callbacks,
)
