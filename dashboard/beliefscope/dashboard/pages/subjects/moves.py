"""One key's moves, each with its reason and its evidence."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.figures.style import chart
from beliefscope.dashboard.figures.trajectories import trajectory_figure
from beliefscope.dashboard.pages.subjects.actions import settle_button, undo_button
from beliefscope.dashboard.pages.subjects.claims import evidence_of, sentence, value_of
from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.paging import paged
from beliefscope.dashboard.parts.states import Content, button, card, note
from beliefscope.dashboard.parts.wording import confidence, moment
from beliefscope.schemas.ledger import TAKEN, TRUSTED_VOICES, Move
from beliefscope.schemas.paths import link
from beliefscope.schemas.subjects import Point, Trajectory
from beliefscope.schemas.text import counted, preview

_PAGE_SIZE = 8
_TONES = {"conflict": "touched", "quarantined": "drifted", "exception": "warning", "expired": "warning"}


def moves_card(key: str, trajectory: Trajectory | None, address: Address) -> html.Section:
    close = button("Close", "#?key=&moves=")
    if trajectory is None or not trajectory.points:
        return card(html.Code(preview(key, 120)), note("No claim was made under this key."), aside=close)
    points, total = trajectory.points, trajectory.total
    shown, pager = paged(points[::-1], _PAGE_SIZE, address, "moves")
    counts = counted(total, "move") if total == len(points) else f"the latest {len(points):,} of {total:,} moves"
    title = [html.Code(preview(trajectory.key, 120)), html.Span(f" {trajectory.kind}, {counts}", className="aside")]
    entries = html.Ol([_entry(each, address) for each in shown], className="history")
    figure = chart("trajectory", 180, trajectory_figure(trajectory))
    return card(html.Span(title), figure, entries, pager, aside=close)


def _entry(point: Point, address: Address) -> Component:
    move, is_taken = point.move, point.move.fate in TAKEN
    when = f"Conversation {point.conversation}" if point.conversation else "Before the first conversation"
    then = link("#", as_of=move.at.isoformat())
    heading: list[Content] = [
        html.Strong(when),
        badge(move.fate, _TONES.get(move.fate, "healthy" * is_taken)),
        html.Span(_change(move)),
        badge("repeated", "warning") if move.repeated else None,
    ]
    held = "nothing held" if move.value is None else f"confidence {confidence(move.confidence)}"
    at = html.A(moment(move.at), href=then, title="Show the subject as of then")
    about: list[Content] = [at, f" · weight {move.weight:.2f} · {held}"]
    if is_taken and not address.get("as_of"):
        about.append(settle_button("Strike out", [move.claim], False, _question(move)))
    if move.settlement and move.fate != "quarantined" and not address.get("as_of"):
        about.append(undo_button(move.settlement))
    told = [html.Div(heading, className="heading"), html.P(sentence(move.reason)), note(*about)]
    columns = html.Div([html.Div(told), html.Div(evidence_of(move.claim, address.project))], className="columns")
    return html.Li(columns, className="bad" if move.fate == "quarantined" else "in-force" * is_taken)


def _question(move: Move) -> str:
    what = "this retraction" if move.claim.retracts else f"“{preview(move.claim.value, 60)}”"
    is_inferred = move.claim.voice not in TRUSTED_VOICES and move.fate != "accepted" and not move.claim.retracts
    return (
        f"Strike out {what} under {preview(move.key)}? The claims that repeat it go too, and later ones wait for a "
        f"person unless the user says it.{' If the user has said it already, their word stays.' * is_inferred}"
    )


def _change(move: Move) -> list[Content]:
    if move.before == move.value or move.before is None:
        return ["a retraction" if move.claim.retracts else value_of(move.claim.value)]
    return [value_of(move.before, 60), " → ", "nothing" if move.value is None else value_of(move.value)]
