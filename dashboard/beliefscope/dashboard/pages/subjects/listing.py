"""The subject list. The server searches and pages it."""

import dash_mantine_components as dmc
from dash import Output, html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.page import Drawn, Page, View, children
from beliefscope.dashboard.pages.subjects.erasing import erasures
from beliefscope.dashboard.parts.filters import control_id
from beliefscope.dashboard.parts.states import card, empty, loading, note, table
from beliefscope.dashboard.parts.welcome import no_subjects
from beliefscope.dashboard.parts.wording import moment
from beliefscope.schemas.paths import subject_link
from beliefscope.schemas.subjects import SubjectSummary

_PAGE_SIZE = 25
_PAGES, _PROJECT = control_id("subjects", "page", "1"), control_id("subjects", "project")


def _layout(_: Api, address: Address) -> list[Component]:
    page, project = address.number("page") or 1, address.get("project")
    controls = [
        dmc.TextInput(
            id=control_id("subjects", "search"),
            value=address.get("search") or "",
            placeholder="Search subjects",
            debounce=400,
            w=240,
            **{"aria-label": "search"},
        ),
        dmc.Select(
            id=_PROJECT,
            value=project,
            data=[project] if project else [],
            placeholder="All projects",
            clearable=True,
            searchable=True,
            className="" if project else "hidden",
            w=138,
            **{"aria-label": "project"},
        ),
    ]
    footer = [
        html.Span(id="subjects-range", className="muted"),
        dmc.Pagination(id=_PAGES, total=page, value=page, size="sm"),
    ]
    return [
        html.Div([html.H1("Subjects"), html.Div(controls, className="filters")], className="toolbar"),
        html.Div(id="subjects-erasures", role="status"),
        html.Div(id="subjects-empty", className="instead"),
        card(None, loading("subjects-rows", 24, 24, 24), html.Div(footer, className="card-foot"), class_name="flush"),
    ]


def _draw(api: Api, address: Address) -> Drawn:
    project, search = address.get("project"), address.get("search")
    projects = sorted({*api.choices({}).projects, *filter(None, [project])}, key=str.casefold)
    drawn: Drawn = {"projects": projects, "projects shown": "" if project or projects[1:] else "hidden"}
    drawn |= {"erasures": erasures(api, project, asked=address.get("erasure"))}
    offset = ((address.number("page") or 1) - 1) * _PAGE_SIZE
    page = api.subjects.page(project, search, _PAGE_SIZE, offset)
    if offset and not page.subjects:
        offset = max(api.subjects.page(project, search, 1).total - 1, 0) // _PAGE_SIZE * _PAGE_SIZE
        page = api.subjects.page(project, search, _PAGE_SIZE, offset)
    if not page.total:
        is_narrowed = (project or search) and api.subjects.page(None, None, 1).total
        no_match = card(None, empty("No subject matches", html.A("Show them all", href="/subjects")))
        return drawn | {"empty": no_match if is_narrowed else no_subjects(api), "rows": None}
    rows = [_row(each, len(projects) > 1) for each in page.subjects]
    return drawn | {
        "empty": None,
        "rows": table(["Subject", "Conversations", "Claims", "Last seen (UTC)"], rows, "figures subjects"),
        "pages": -(-page.total // _PAGE_SIZE),
        "range": f"{offset + 1:,} to {offset + len(rows):,} of {page.total:,}",
    }


def _row(summary: SubjectSummary, with_project: bool) -> html.Tr:
    name = html.A(summary.subject, href=subject_link(summary.subject, summary.project))
    cells = [
        [name, note(f"in {summary.project}")] if with_project else name,
        f"{summary.conversations:,}",
        f"{summary.claims:,}",
        moment(summary.last_seen_at),
    ]
    return html.Tr([html.Td(each) for each in cells], className="leads")


_OUTPUTS = {
    **children("subjects-empty", "subjects-rows", "subjects-range", "subjects-erasures"),
    "pages": Output(_PAGES, "total"),
    "projects": Output(_PROJECT, "data"),
    "projects shown": Output(_PROJECT, "className"),
}
PAGE = Page("Subjects", "/subjects/?", _layout, (View("subjects", _OUTPUTS, _draw),))
