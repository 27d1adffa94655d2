"""What is held of a subject, by kind, and how certain it is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from dash import html

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.pages.subjects.claims import VOICES, is_sought, key_link, value_of
from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.paging import paged
from beliefscope.dashboard.parts.states import Content, choice_links, note, table
from beliefscope.dashboard.parts.wording import confidence, moment
from beliefscope.schemas.ledger import LastingBelief
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.subjects import CERTAIN, SubjectView
from beliefscope.schemas.text import preview

_PAGE_SIZE, _UNHELD = 20, 12
_KINDS = {
    "constraint": "Constraints",
    "goal": "Goals",
    "preference": "Preferences",
    "knowledge": "Knows",
    "confusion": "Is confused by",
    "habit": "Habits",
    "fact": "Facts",
    "hypothesis": "Hypotheses",
    "plan": "Plans",
    "risk": "Risks",
}


def is_certain(belief: LastingBelief) -> bool:
    return belief.confidence >= CERTAIN and not belief.contested


def certainty_choices(view: SubjectView, address: Address) -> html.Div:
    choices = [
        (f"{label} {len(_chosen(view, address, show)):,}", f"#?show={show}&beliefs=", show == _show(address))
        for show, label in (("", "All"), ("certain", "Certain"), ("uncertain", "Not certain"))
    ]
    return choice_links(choices, "segments")


def held_table(view: SubjectView, address: Address) -> list[Content]:
    shown, pager = paged(list(_nested(_chosen(view, address, _show(address)))), _PAGE_SIZE, address, "beliefs")
    rows, above = [], set[str]()
    for kind, group in groupby(shown, lambda each: each[0]):
        rows.append(html.Tr(html.Th(_KINDS[kind], colSpan=4), className="kind"))
        for _, depth, belief in group:
            rows.append(_row(belief, depth, belief.parent in above, view.project))
            above.add(belief.key)
    nothing = ["No belief fits."] if view.beliefs else ["Nothing is held. An agent adds to this with ", _BELIEVE, "."]
    listed = table(["Belief", "Value", "Confidence", "Since, and from"], rows, "held") if rows else note(*nothing)
    return [listed, pager, _unheld(view, address)]


_BELIEVE = html.Code("bs.believe(key, value, lasting=True)")


def _show(address: Address) -> str:
    return show if (show := address.get("show")) in ("certain", "uncertain") else ""


def _chosen(view: SubjectView, address: Address, show: str) -> list[LastingBelief]:
    sought = (each for each in view.beliefs if is_sought(address, each.key, each.value))
    return [each for each in sought if not show or is_certain(each) == (show == "certain")]


def _nested(beliefs: Sequence[LastingBelief]) -> Iterator[tuple[str, int, LastingBelief]]:
    """Each with the kind that it is listed under, and its depth below its longest goal."""
    kinds, keys = list(_KINDS), {each.key for each in beliefs}
    ordered = sorted(beliefs, key=lambda each: (kinds.index(each.kind), not each.critical, each.key))
    under = defaultdict[str | None, list[LastingBelief]](list)
    for each in ordered:
        under[each.parent if each.parent in keys else None].append(each)
    for root in under[None]:
        waiting = [(0, root)]
        while waiting:
            depth, belief = waiting.pop()
            yield root.kind, depth, belief
            # A key may be held in several scopes, and what is under it is listed once.
            waiting += [(depth + 1, child) for child in reversed(under.pop(belief.key, []))]


def _row(belief: LastingBelief, depth: int, is_under_parent: bool, project: str) -> html.Tr:
    name: list[Content] = ["↳ " * bool(depth), key_link(belief.key)]
    name += [badge("critical", "warning")] if belief.critical else []
    name += [note(f"towards {preview(belief.parent, 80)}")] if belief.parent and not is_under_parent else []
    name += [note(f"only for {preview(', '.join(belief.scope) or 'no agent', 80)}")] if belief.scope is not None else []
    value: list[Content] = [value_of(belief.value)]
    if belief.expires_at:
        then = "" if belief.standing is None else f", then {preview(belief.standing, 60)} again"
        value += [badge("exception", "warning")] if then else []
        value.append(note(f"until {moment(belief.expires_at)}{then}"))
    word, tone = ("certain", "healthy") if is_certain(belief) else ("uncertain", "")
    sure: list[Content] = [
        f"{confidence(belief.confidence)} ",
        badge("contested", "touched") if belief.contested else badge(word, tone),
    ]
    cells = [
        html.Td(name, style={"paddingLeft": 10 + 14 * min(depth, 6)}),
        html.Td(value),
        html.Td(sure),
        html.Td([html.Div(f"{belief.valid_from:%Y-%m-%d %H:%M}"), _source(belief, project)], title=_times(belief)),
    ]
    return html.Tr(cells)


def _source(belief: LastingBelief, project: str) -> Content:
    if (source := belief.source) is None or belief.voice == "person":
        return VOICES[belief.voice]
    name = VOICES["user"] if belief.voice == "user" else preview(source.source, 24)
    if source.run_id is None:
        return name
    return html.A(name, href=run_link(source.run_id, project, step=source.step), title=source.quote)


def _times(belief: LastingBelief) -> str:
    return f"Valid from {moment(belief.valid_from)}, last confirmed {moment(belief.confirmed_at)}"


def _unheld(view: SubjectView, address: Address) -> html.P | None:
    held = {each.key for each in view.beliefs}
    if not (keys := [key for key in view.keys if key not in held and is_sought(address, key)]):
        return None
    more = f"and {len(keys) - _UNHELD:,} more, which a search finds" if keys[_UNHELD:] else None
    return html.P(["Ended, or never in force:", *map(key_link, keys[:_UNHELD]), more], className="muted keys")
