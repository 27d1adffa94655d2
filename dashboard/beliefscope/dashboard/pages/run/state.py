"""The whole belief state at the selected step: drifted and changed beliefs first, and quiet ones folded away."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.pages.run.selection import Selection, arguments_fold
from beliefscope.dashboard.parts.beliefs import FEW, belief_table
from beliefscope.dashboard.parts.states import note
from beliefscope.schemas.text import counted
from beliefscope.schemas.views import HeldBelief


def state_tab(chosen: Selection) -> list[Component]:
    held, marks, step = chosen.api.beliefs(chosen.step), chosen.marks, chosen.step
    folded = sum((each.origin, each.key) in chosen.folded_arguments for each in held)
    held = [each for each in held if (each.origin, each.key) not in chosen.folded_arguments]

    def rank(belief: HeldBelief) -> tuple[int, ...]:
        mark = marks.get((belief.origin, belief.key))
        return (
            2 if mark is None else mark == "contaminated",
            belief.standing != "contradicted",
            belief.since != step,
            belief.origin == "derived",
            belief.standing is None,
            -belief.since,
        )

    held.sort(key=rank)
    unfolded = bool(chosen.address.get("quiet"))
    shown = held if unfolded else held[:FEW]
    listed = belief_table(shown, step, marks, lambda each: chosen.history_link(each.key, each.origin))
    fold = (
        html.A("Fold the quiet ones away", href="#?quiet=")
        if unfolded
        else html.A(f"Show and search all, with {len(held) - FEW:,} quieter", href="#?quiet=shown")
    )
    return [
        note(f"{counted(len(held), 'belief')} held at the end of step {step}. ", fold if len(held) > FEW else None),
        listed,
        *([note(*arguments_fold(folded))] if folded else []),
    ]
