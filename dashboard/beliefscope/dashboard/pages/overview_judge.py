"""The judge on the Overview: what it has spent, what holds it up, and the runs that it hasn't read."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.judge import BIASED, HOLDUPS, REASONS, dropped_words
from beliefscope.dashboard.parts.measures import tile
from beliefscope.dashboard.parts.states import Content, card, note
from beliefscope.dashboard.parts.wording import percent
from beliefscope.schemas.judging import WHY_UNJUDGED, JudgeOverview
from beliefscope.schemas.statistics import Figures
from beliefscope.schemas.text import counted, preview


def judge_holdup(judge: JudgeOverview, address: Address) -> html.P | None:
    if judge.holdup is None or (judge.holdup == "off" and not judge.waiting):
        return None
    said = preview(judge.trouble or f"{WHY_UNJUDGED[judge.holdup].capitalize()}.", 600)
    waiting = html.A(f"{counted(judge.waiting, 'run')} waiting", href=address.elsewhere("/runs", judge="waiting"))
    label = badge(f"judge: {HOLDUPS[judge.holdup]}", "warning")
    return html.P([label, f" {said} ", waiting if judge.waiting else None], className="banner")


def judge_card(judge: JudgeOverview, figures: Figures, address: Address) -> html.Section:
    tiles = [_spent(judge), _judged(judge, figures, address), _unjudged(judge, address)]
    parts: list[Component] = [html.Div(tiles, className="tiles")]
    remarks = [BIASED] * bool(judge.judged and (judge.unjudged or address.get("judge")))
    remarks += [dropped_words(judge.dropped)] if judge.dropped else []
    parts += [note(" ".join(remarks))] if remarks else []
    model = f"{preview(judge.model)} at {judge.host}" if judge.model else "turned off"
    return card("Judge", *parts, aside=model, class_name="judge")


def _spent(judge: JudgeOverview) -> html.Div:
    if not judge.model:
        return tile("Tokens today", "None", "Start the server with --judge-url and --judge-model to judge new runs.")
    share = judge.spent / judge.cap if judge.cap else 1
    used = html.Span(html.Span(style={"width": f"{min(share, 1):.1%}"}), className="bar calm")
    detail = f"{percent(share)} of the server's cap of {judge.cap:,} for a day in UTC"
    return tile("Tokens today", f"{judge.spent:,}", used, detail)


def _judged(judge: JudgeOverview, figures: Figures, address: Address) -> html.Div:
    if not judge.judged:
        return tile("Judged", "0")
    listed = html.A("These runs", href=address.elsewhere("/runs", judge="judged"))
    alone = f"{counted(figures.judge_only, 'run')} drifted by the judge's findings alone."
    return tile("Judged", f"{judge.judged:,}", listed, f" took {judge.tokens:,} tokens. {alone}")


def _unjudged(judge: JudgeOverview, address: Address) -> html.Div:
    reasons: list[Content] = [
        html.A(
            f"{words.capitalize()}: {count:,}",
            href=address.elsewhere("/runs", judge=reason),
            title=WHY_UNJUDGED[reason],
        )
        for reason, words in REASONS.items()
        if (count := judge.unjudged.get(reason))
    ]
    return tile("Not judged", f"{sum(judge.unjudged.values()):,}", html.Div(reasons, className="reasons"))
