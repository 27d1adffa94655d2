"""How things stand with a subject in five figures, and how its conversations have gone."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.figures.conversations import HEIGHT, repeats_figure, scores_figure
from beliefscope.dashboard.figures.style import chart
from beliefscope.dashboard.pages.subjects.claims import key_link
from beliefscope.dashboard.pages.subjects.held import is_certain
from beliefscope.dashboard.pages.subjects.holdings import stale_counts
from beliefscope.dashboard.parts.measures import tile
from beliefscope.dashboard.parts.states import Content, note
from beliefscope.dashboard.parts.wording import percent
from beliefscope.schemas.subjects import CERTAIN, SubjectView
from beliefscope.schemas.text import counted, preview

_REPEATED_KEYS = 6


def totals(view: SubjectView) -> list[Component]:
    conflicts, stale = sum(each.fate == "conflict" for each in view.disputes), stale_counts(view)
    waiting = f"{counted(conflicts, 'conflict')}, {len(view.disputes) - conflicts:,} quarantined"
    certain = f"{sum(map(is_certain, view.beliefs)):,} of {len(view.beliefs):,}" if view.beliefs else None
    behind = preview(", ".join(agent for agent, _ in stale.most_common()), 60) or "none holds an outdated value"
    loss, verdict = view.context_loss, view.progress.verdict
    scored = sum(each.score is not None for each in view.conversations)
    outcome = None if not scored else "Too few scores" if verdict == "too few" else verdict.capitalize()
    repeated = f"{loss.repeated:,} of {counted(loss.told, 'thing')} told were repeats"
    if not loss.told:
        repeated = "the user has told nothing lasting"
    tiles = [
        (tile("Waiting for a person", f"{len(view.disputes):,}", waiting), bool(view.disputes)),
        (tile("Certain beliefs", certain, f"uncontested, at {CERTAIN} or more"), False),
        (tile("Agents out of date", f"{len(stale):,} of {len(view.agents):,}", behind), bool(stale)),
        (tile("Context loss", None if loss.rate is None else percent(loss.rate), repeated), False),
        (
            tile("Outcome", outcome, counted(scored, "scored conversation") if scored else "from bs.outcome"),
            verdict == "declining",
        ),
    ]
    return [html.Div(content, className=f"card {'bad' * is_bad}") for content, is_bad in tiles]


def outcomes(view: SubjectView) -> list[Content]:
    if all(each.score is None for each in view.conversations):
        return [note("No conversation has a score. Give one with ", html.Code("bs.outcome(score=0.8)"), ".")]
    return [html.P(view.progress.summary), chart("scores", HEIGHT, scores_figure(view.conversations, view.progress))]


def context_loss(view: SubjectView) -> list[Content]:
    loss = view.context_loss
    if not any(each.told for each in view.conversations):
        return [note("No lasting belief has come from the user's own words.")]
    if loss.repeated:
        said = f"The user had to repeat something already known {counted(loss.repeated, 'time')}."
    else:
        said = "The user never had to repeat something already known."
    most = sorted(loss.keys.items(), key=lambda pair: -pair[1])[:_REPEATED_KEYS]
    keys = [html.Span([key_link(key), f" \N{MULTIPLICATION SIGN}{count:,}"]) for key, count in most]
    listed = html.P(["Repeated most:", *keys], className="muted keys") if keys else None
    return [html.P(said), chart("repeats", HEIGHT, repeats_figure(view.conversations)), listed]
