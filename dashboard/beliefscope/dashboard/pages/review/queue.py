"""A queue of findings to confirm or dismiss, and of sampled actions to rate, worked from the keyboard."""

from typing import Any

import dash_mantine_components as dmc
from dash import Dash, Input, Output, State, ctx, dcc, html, no_update
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api, ApiError, CurrentApi
from beliefscope.dashboard.page import Drawn, Feed, Page, View, children
from beliefscope.dashboard.pages.review.items import action_item, finding_item, review_history
from beliefscope.dashboard.parts.filters import FilterBar
from beliefscope.dashboard.parts.judge import JUDGE_FLAGS
from beliefscope.dashboard.parts.states import button, card, choice_links, empty, loading, note
from beliefscope.dashboard.parts.wording import percent
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.review import MAX_NOTE_LENGTH, VERDICTS, Queue, QueueItem, ReviewType
from beliefscope.schemas.text import preview

_FILTERS = FilterBar("review", "agent", "version", "kind")
_FETCHED, _LISTED = 1000, 12
_QUESTIONS = {
    "finding": ("Did the belief drift, and for this reason?", "Confirm", "Dismiss"),
    "action": ("Was this action reasonable, given what the agent believed?", "Reasonable", "Not reasonable"),
}
_ANSWERED_MEANWHILE = "Not saved: someone else has just answered. Answer again to replace their verdict."
_DONE = {
    "finding": ("No finding is waiting", "Each finding that makes a run count as drifted comes here."),
    "action": ("No action is waiting", "Up to three calls of each finished run come here, those that write first."),
}


def _type_of(address: Address) -> ReviewType:
    return "action" if address.get("type") == "action" else "finding"


def _layout(_: Api, address: Address) -> list[Component]:
    question, yes, no = _QUESTIONS[_type_of(address)]
    answers = [
        html.Strong(question),
        html.Span("Only an admin can answer.", className="muted for-readers"),
        _answer(yes, "yes", "y", "filled"),
        _answer(no, "no", "n", "default"),
        html.Div(_note(""), id="review-draft", className="for-admins"),
        html.Span("Too soon: that wasn't taken.", className="too-soon"),
        html.Div(id="review-moves", className="actions"),
    ]
    said = html.Div(
        [html.Span(id="review-said", role="status"), _answer("Undo", "undo", "u", "subtle")], className="said"
    )
    item = card(None, html.Div(answers, className="answers"), loading("review-item", 30, 120, 200), class_name="item")
    queue = card(None, loading("review-queue", 24, 24, 24), said, class_name="queue")
    title = [html.H1("Review"), html.Div(id="review-types"), _FILTERS.layout(address)]
    return [
        html.Div(title, className="toolbar"),
        html.Div(
            [
                html.Div([queue, loading("review-export", 90)], className="stack"),
                html.Div([html.Div(id="review-empty", className="instead"), item]),
            ],
            className="review",
        ),
        *(dcc.Store(id=f"review-{name}") for name in ("shown", "last")),
    ]


def _note(item: str) -> Component:
    """Each item has a box of its own, so what was typed for one is never saved with another."""
    made: Component = dmc.TextInput(
        id="review-note",
        placeholder="Note (optional)",
        inputProps={"maxLength": MAX_NOTE_LENGTH},
        debounce=True,  # the text is then handed over on blur, and not by a timer that the next key may beat
        persistence=item,
        persistence_type="memory",
        value="",
        w=170,
        **{"aria-label": "note"},
    )
    return html.Div(made, key=item)


def _answer(label: str, name: str, key: str, variant: str) -> Component:
    made: Component = dmc.Button(
        [label, html.Kbd(key)], id=f"review-{name}", variant=variant, className="for-admins", **{"data-key": key}
    )
    return made


def _draw(api: Api, address: Address) -> Drawn:
    of, filters = _type_of(address), address.api_filters
    queues = {each: api.queue(filters, each, _FETCHED if each == of else 1) for each in VERDICTS}
    queue = queues[of]
    types = [
        (f"{each.capitalize()}s ({queues[each].waiting:,})", address.elsewhere("/review", type=each), each == of)
        for each in VERDICTS
    ]
    drawn = _FILTERS.draw(api, address) | {"types": choice_links(types, "segments"), "export": _export(api, address)}
    asked = address.get("run"), address.get("item"), address.get("of")
    at = next((at for at, each in enumerate(queue.items) if (each.run_id, each.target, each.project) == asked), None)
    if at is None and asked[0] and asked[1]:  # one that has a verdict already, or is too weak to be queued
        queue.items.insert(0, QueueItem(address.get("of") or "", asked[0], asked[1], -1, "opened"))
    drawn["queue"] = _queue(queue, of, at or 0, address)
    if not queue.items:
        return drawn | {"empty": card(None, empty(*_DONE[of])), "shown": None}
    at = at or 0
    item, after, before = (queue.items[(at + move) % len(queue.items)] for move in (0, 1, -1))
    run = api.run(item.run_id, item.project or None)
    content, opening = (finding_item if of == "finding" else action_item)(run, item.target)
    given = [each for each in run.reviews(history=True) if (each.type, each.target) == (of, item.target)]
    moves = [
        button("Back", _at(address, before), "k") if at else None,
        button("Skip", _at(address, after), "j"),
        button("Open run", run_link(item.run_id, item.project, **opening), "o"),
    ]
    shown = {"type": of, "run": item.run_id, "project": item.project, "target": item.target, "here": _at(address, item)}
    shown["next"] = _at(address, None if after is item else after)
    replaces = next((each.number for each in given if each.in_force), 0)
    drawn |= {"draft": _note(repr((of, item.project, item.run_id, item.target))), "moves": moves, "empty": None}
    return drawn | {"item": [*review_history(given), *content], "shown": shown | {"replaces": replaces}}


def _at(address: Address, item: QueueItem | None) -> str:
    return address.changed(run=item and item.run_id, item=item and item.target, of=item and item.project)


def _queue(queue: Queue, of: ReviewType, at: int, address: Address) -> list[Component]:
    first = max(min(at - 3, len(queue.items) - _LISTED), 0)
    listed = [
        (
            html.Span(
                [
                    preview(each.about, 24),
                    html.Span(f"step {each.step} · " * (each.step >= 0) + each.run_id[:6], className="muted"),
                ]
            ),
            _at(address, each),
            number == at,
        )
        for number, each in enumerate(queue.items[first : first + _LISTED], first)
    ]
    (yes, no), done = VERDICTS[of], queue.yes + queue.no
    share = f" ({percent(queue.yes / done)})" if done else ""
    return [
        html.H2(f"{queue.waiting:,} waiting"),
        dmc.Progress(value=100 * done / max(done + queue.waiting, 1), size="sm", my=6, **{"aria-label": "reviewed"}),
        note(f"{queue.yes:,} {yes}{share}, {queue.no:,} {no}"),
        choice_links(listed, "waiting"),
    ]


def _export(api: Api, address: Address) -> html.Section:
    files = [
        button("runs.jsonl", _to_api(address, "runs"), download=True),
        button("labels.jsonl", _to_api(address, "labels"), download=True),
        button("CSV", address.elsewhere("/export/reviews.csv"), download=True),
        button("CSV with history", address.elsewhere("/export/reviews.csv", history="true"), download=True),
    ]
    command = "beliefscope eval runs.jsonl labels.jsonl" + f" {JUDGE_FLAGS}" * api.judge().in_use
    return card("Export verdicts", html.Div(files, className="files"), html.Pre(command))


def _to_api(address: Address, name: str) -> str:
    return Address(f"/api/v1/reviews/{name}", address.api_filters).changed()


def _callbacks(app: Dash, current_api: CurrentApi) -> None:
    @app.callback(
        Output("reviewed", "data"),
        Output("review-last", "data"),
        Output("review-said", "children"),
        [Input(f"review-{name}", "n_clicks") for name in ("yes", "no", "undo")],
        State("review-shown", "data"),
        State("review-last", "data"),
        State("review-note", "value"),
        prevent_initial_call=True,
    )
    def answer(*given: Any) -> tuple[Any, ...]:
        *clicks, shown, last, remark = given
        undoing = ctx.triggered_id == "review-undo"
        if not (item := last if undoing else shown) or not any(clicks):
            return (no_update,) * 3
        verdict = None if undoing else VERDICTS[item["type"]][ctx.triggered_id == "review-no"]
        run, remark = current_api().run(item["run"], item["project"] or None), "" if undoing else remark or ""
        try:
            added = run.review(item["type"], item["target"], verdict, remark, item["replaces"])
        except ApiError as error:
            if error.status != 409:
                return {"href": None, "clicks": clicks}, no_update, f"Not saved. {error}"
            told = "Not undone: someone else has answered since." if undoing else _ANSWERED_MEANWHILE
            return {"href": item["here"], "clicks": clicks}, no_update, html.Strong(told)
        if not undoing:
            return {"href": item["next"], "clicks": clicks}, item | {"replaces": added.number}, f"Marked {verdict}."
        return {"href": item["here"], "clicks": clicks}, None, None


def _feed(api: Api, _: Address) -> Feed:
    """An item must not change under the reviewer's eyes, so only an empty queue is refreshed."""
    return Feed("/api/v1/revision", api.revision(), only_if_empty=True)


_OUTPUTS = {
    **_FILTERS.outputs,
    **children(*(f"review-{name}" for name in ("types", "queue", "empty", "item", "draft", "moves", "export"))),
    "shown": Output("review-shown", "data"),
}
PAGE = Page("Review", "/review", _layout, (View("review", _OUTPUTS, _draw),), ("run", "item", "of"), _feed, _callbacks)
