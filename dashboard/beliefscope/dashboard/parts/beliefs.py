"""All that an agent holds at one step."""

from collections.abc import Callable, Mapping
from typing import Any

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.grid import column, grid
from beliefscope.dashboard.parts.standings import NAMED_BY_JUDGE
from beliefscope.dashboard.parts.states import note, table
from beliefscope.dashboard.parts.wording import moment
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import HeldBelief

# More than this many go in a grid, which draws only the rows in view.
FEW = 20

_SEARCHABLE: dict[str, Any] = {"filter": "agTextColumnFilter", "floatingFilter": True}
_COLUMNS = [
    column("key", "Belief", cell="Key", **_SEARCHABLE),
    column("value", "Value", tooltipField="value", **_SEARCHABLE),
    column("about", "About", tooltipField="about"),
    column("since", "Since", 72, type="rightAligned"),
]


def belief_table(
    beliefs: list[HeldBelief],
    step: int,
    marks: Mapping[tuple[str, str], str],
    history: Callable[[HeldBelief], str | None],
) -> Component:
    """`marks` has the kind of drift, or `contaminated`, by origin and key."""
    rows = [_row(each, step, marks.get((each.origin, each.key)), history(each)) for each in beliefs]
    if len(rows) > FEW:
        return grid("belief-grid", _COLUMNS, rows, "min(620px, 70vh)")
    lines = []
    for row in rows:
        key = html.A(row["key"], href=row["href"], className="key") if row["href"] else html.Code(row["key"])
        name = html.Td([key, badge(**row["mark"])] if row["mark"] else key)
        lines.append(
            html.Tr([name, html.Td(row["value"]), html.Td(row["about"], className="muted"), html.Td(row["since"])])
        )
    return table(["Belief", "Value", "About", "Since"], lines, "beliefs") if lines else note("Nothing is held yet.")


def _row(belief: HeldBelief, step: int, mark: str | None, href: str | None) -> dict[str, Any]:
    about = [belief.kind, belief.standing or belief.origin] + ["pinned"] * belief.pinned
    about += [NAMED_BY_JUDGE] * (belief.tier == "judge")
    about += [] if belief.confidence is None else [f"confidence {belief.confidence:.2f}"]
    about += [f"from {belief.source}"] if belief.source else []
    about += [f"expires {moment(belief.expires_at)}"] if belief.expires_at else []
    mark = mark or ("contradicted" if belief.standing == "contradicted" else None)
    tone = "touched" if mark == "contaminated" else "drifted" if mark else "live"
    mark = mark or ("changed" if belief.since == step else None)
    return {
        "key": belief.key,
        "href": href,
        "mark": mark and {"text": mark, "tone": tone},
        "value": preview(belief.value, 300),
        "about": " · ".join(about),
        "since": belief.since,
    }
