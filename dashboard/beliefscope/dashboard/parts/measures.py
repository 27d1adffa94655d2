"""How the five measures are named and spelled."""

from collections.abc import Callable
from dataclasses import dataclass

from dash import html

from beliefscope.dashboard.parts.states import Content
from beliefscope.dashboard.parts.wording import decimal, percent


@dataclass(frozen=True, slots=True)
class Measure:
    name: str
    title: str
    meaning: str
    is_share: bool

    @property
    def spell(self) -> Callable[[float | None], str]:
        return percent if self.is_share else decimal


DRIFT_RATE = Measure(
    "drift_rate", "Drift rate", "The share of runs with a finding of 0.5 or more, unchecked ones aside.", True
)
MEASURES = (
    Measure("key_fact_recall", "Key fact recall", "The share of expected facts still held, over a run's steps.", True),
    Measure("rollbacks", "Rollbacks", "Explicit corrections of course in a run.", False),
    Measure("trajectory_consistency", "Trajectory consistency", "How alike the calls are in runs of one input.", True),
    Measure("information_gain", "Information gain", "Changes of belief for each tool call.", False),
    Measure("human_agreement", "Human agreement", "The share of rated actions that people found reasonable.", True),
)


def tile(title: str, value: str | None, *detail: Content, meaning: str | None = None) -> html.Div:
    """With no value, the detail says how to supply one."""
    figure = html.Div(value or "No data", className="figure" if value else "figure absent")
    parts = [html.Div(title, className="label", title=meaning), figure, html.Div(list(detail), className="detail")]
    return html.Div(parts, className="tile")
