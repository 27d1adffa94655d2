"""The grid of agents against beliefs, which shows who is out of date."""

from collections import Counter, defaultdict

from dash import html

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.pages.subjects.claims import is_sought, key_link
from beliefscope.dashboard.parts.paging import paged
from beliefscope.dashboard.parts.states import Content, note
from beliefscope.dashboard.parts.wording import MISSING, moment
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.subjects import Holding, SubjectView
from beliefscope.schemas.text import preview

_PAGE_SIZE, _AGENTS = 16, 12
_STATES = {
    "current": ("✓", "up to date"),
    "stale": ("✗", "out of date, with the value that it has"),
    "unseen": (MISSING, "hasn't read it"),
    "hidden": ("\N{EMPTY SET}", "outside its scope"),
}
_GONE = {"retracted": "retracted", "expired": "expired", "rejected": "struck out", "quarantined": "quarantined"}


def stale_counts(view: SubjectView) -> Counter[str]:
    return Counter(each.agent for each in view.holdings if each.state == "stale")


def holdings_grid(view: SubjectView, address: Address) -> list[Content]:
    """The agents and the beliefs that are most out of date come first."""
    by_key, stale = defaultdict[str, dict[str, Holding]](dict), stale_counts(view)
    for each in view.holdings:
        if is_sought(address, each.key, each.current):
            by_key[each.key][each.agent] = each
    if not by_key:
        return [note("No belief fits." if view.holdings else "No agent has recalled or stated a lasting belief.")]
    ordered = sorted(by_key, key=lambda key: (-sum(each.state == "stale" for each in by_key[key].values()), key))
    keys, pager = paged(ordered, _PAGE_SIZE, address, "holdings")
    agents, across = paged(sorted(view.agents, key=lambda each: (-stale[each], each)), _AGENTS, address, "agents")
    head = [html.Th("Belief"), *(_heading(agent, stale[agent]) for agent in agents)]
    rows = [
        html.Tr([html.Td(key_link(key)), *(_cell(by_key[key].get(agent), view.project) for agent in agents)])
        for key in keys
    ]
    grid = html.Table([html.Thead(html.Tr(head)), html.Tbody(rows)], className="holdings")
    legend = html.P([html.Span(" ".join(each)) for each in _STATES.values()], className="muted keys")
    more = across and html.Div(["Agents", across], className="across")
    return [more, html.Div(grid, className="scrolls"), pager, legend]


def _heading(agent: str, stale: int) -> html.Th:
    behind = html.Div(f"{stale:,} out of date", className="behind") if stale else None
    return html.Th([preview(agent, 24), behind], title=agent)


def _cell(holding: Holding | None, project: str) -> html.Td:
    state = holding.state if holding else "unseen"
    sign, meaning = _STATES[state]
    if holding is None or state != "stale":
        since = f", as of {moment(holding.at)}" if holding and holding.at and state == "current" else ""
        return html.Td(sign, className=state, title=meaning + since)
    gone = _GONE.get(holding.fate or "", "ended")
    now = f"that is not in force: {gone}" if holding.current is None else f"it is now {preview(holding.current)}"
    since = f" as of {moment(holding.at)}" if holding.at else ""
    has = f"{sign} {preview(holding.value, 24)}"
    shown = html.A(has, href=run_link(holding.run_id, project, step=holding.step)) if holding.run_id else has
    title = f"Out of date: it has {preview(holding.value)}{since}, and {now}"
    ended = gone if holding.current is None else f"now {preview(holding.current, 24)}"
    return html.Td([shown, html.Div(ended, className="muted")], className="stale", title=title)
