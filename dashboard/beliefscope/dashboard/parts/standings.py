"""A belief that was read from words: how it stands, the words themselves, and its evidence."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.states import note
from beliefscope.dashboard.parts.wording import shortened
from beliefscope.schemas.paths import link, run_link
from beliefscope.schemas.report import Cause
from beliefscope.schemas.standing import Place, Standing
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import ChangeView, RunSummary, Timeline

MEANINGS: dict[Standing, str] = {
    "observed": "a result gives it",
    "computed": "the figures give it",
    "told": "the user or the system said it",
    "assumed": "no evidence was found",
    "contradicted": "the evidence says otherwise",
}
NAMED_BY_JUDGE = "named by the judge"

_MAX_QUOTE = 1500
_SPOKEN: dict[Place | None, str] = {
    "reply": "The agent said",
    "answer": "The agent answered",
    "reasoning": "The agent thought",
    "summary": "The summary said",
    "call": "The agent wrote in a call",
}


def standing_badge(standing: Standing) -> html.Span:
    return html.Span(standing, className=f"standing {standing}", title=MEANINGS[standing].capitalize())


def standing_marks(change: ChangeView) -> list[Component]:
    """Return its standing and, if the judge named it, a badge that says so."""
    assert change.standing
    return [standing_badge(change.standing), *[badge(NAMED_BY_JUDGE)] * (change.tier == "judge")]


def standings_legend(timeline: Timeline) -> list[Component]:
    if not any(mark.standing for lane in timeline.lanes for mark in lane.marks):
        return []
    legend: list[Component] = [html.Span([standing_badge(name), f" {meaning}"]) for name, meaning in MEANINGS.items()]
    if any(mark.tier == "judge" for lane in timeline.lanes for mark in lane.marks):
        legend.append(html.Span([html.Em("In italics:"), f" {NAMED_BY_JUDGE}"]))
    return legend


def who_spoke(change: ChangeView) -> str:
    return _SPOKEN.get(change.place) or f"The {change.quote.source if change.quote else 'user'} said"


def words_of(change: ChangeView) -> html.Blockquote:
    return html.Blockquote(shortened(change.quote.text if change.quote else "", _MAX_QUOTE), className="words")


def evidence_link(cause: Cause, run: RunSummary) -> html.A:
    """It opens the step of the result, with the quoted span highlighted."""
    where = f"{cause.tool}, step {cause.step}"
    asked = {"step": cause.step, "quote": f"{cause.step}-{cause.observation}-{cause.start}-{cause.end}"}
    if cause.run_id == run.run_id:
        return html.A(where, href=link("#", tab="step", **asked))
    href = run_link(cause.run_id, run.project, **asked)
    return html.A(f"{where} of another run", href=href, title=cause.run_id, className="other-run")


def grounds_of(change: ChangeView, run: RunSummary) -> list[Component]:
    """Return the evidence as a quote with its link, and the sum."""
    parts: list[Component] = []
    if cause := change.evidence:
        lead = "Contradicted by " if change.standing == "contradicted" else "From "
        parts += [html.Blockquote(cause.quote), note(lead, evidence_link(cause, run))]
    return parts + working_of(change) or [note(without_evidence(change))]


def point_row(change: ChangeView, drift: str | None, history: str | None, run: RunSummary) -> html.Div:
    """A belief in brief, to stand under the words that it was read from."""
    key = html.A(change.key, href=history, className="key") if history else html.Code(change.key)
    heading: list[Component] = [key, html.Strong(preview(change.after, 80)), *standing_marks(change)]
    heading += [badge(drift, "drifted")] if drift else []
    heading += [html.Span(f"was {preview(change.before, 60)}", className="muted")] * (change.op == "update")
    grounds = working_of(change)
    if cause := change.evidence:
        grounds.append(note(evidence_link(cause, run), ": ", html.Code(preview(cause.quote, 160))))
    return html.Div([html.Div(heading, className="heading"), *grounds], className="said-row")


def working_of(change: ChangeView) -> list[Component]:
    return [note("The sum: ", html.Code(shortened(change.working, _MAX_QUOTE)))] if change.working else []


def without_evidence(change: ChangeView) -> str:
    if change.standing == "told":
        return "The agent was told this."
    if change.standing == "contradicted":
        return "What the agent did or saw doesn't bear this out."
    return "No evidence for this was found in what the agent had seen."
