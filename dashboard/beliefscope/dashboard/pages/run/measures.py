"""The five measures of one run."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.pages.run.selection import Selection
from beliefscope.dashboard.parts.measures import MEASURES, tile
from beliefscope.dashboard.parts.states import note, table
from beliefscope.dashboard.parts.wording import decimal, percent
from beliefscope.schemas.measures import Measures
from beliefscope.schemas.text import counted, preview

_SIGNALS = {
    None: "Corrections of course.",
    "few": "Too few: it went wrong and never corrected its course.",
    "many": "Very many: it keeps changing course.",
}
_ROLLBACKS = 30


def measures_tab(chosen: Selection) -> list[Component]:
    measures = chosen.api.measures()
    parts: list[Component] = [measure_tiles(measures)]
    if steps := measures.rollbacks.steps if measures.rollbacks else []:
        rows = [
            html.Tr(
                [html.Td(html.A(each.step, href=f"#?step={each.step}&tab=")), html.Td(each.how), html.Td(each.text)]
            )
            for each in steps[:_ROLLBACKS]
        ]
        parts += [html.H3("Rollbacks"), table(["Step", "How", "What"], rows, "events")]
        parts += [note(f"And {len(steps) - _ROLLBACKS:,} more.")] * (len(steps) > _ROLLBACKS)
    return parts


def measure_tiles(measures: Measures) -> html.Div:
    told: dict[str, tuple[str, str]] = {}
    if recall := measures.key_fact_recall:
        lost = f", without {preview(', '.join(recall.lost), 120)}" if recall.lost else ""
        told["key_fact_recall"] = percent(recall.value), f"Over the steps; {percent(recall.final)} at the last{lost}."
    if rollbacks := measures.rollbacks:
        told["rollbacks"] = f"{rollbacks.value:,}", _SIGNALS[rollbacks.signal]
    if alike := measures.trajectory_consistency:
        told["trajectory_consistency"] = (
            percent(alike.value),
            f"Against {counted(alike.peers, 'other run')} of this input.",
        )
    if gain := measures.information_gain:
        bits = (
            "No belief is a distribution, so there are no bits."
            if gain.bits is None
            else f"{decimal(gain.bits)} bits per call."
        )
        told["information_gain"] = decimal(gain.value), f"Belief changes per call. {bits}"
    if agreed := measures.human_agreement:
        told["human_agreement"] = percent(agreed.value), f"Of {counted(agreed.rated, 'rated action')}."
    tiles = [
        tile(each.title, *(told.get(each.name) or (None, measures.missing[each.name])), meaning=each.meaning)
        for each in MEASURES
    ]
    return html.Div(tiles, className="tiles")
