"""What needs a person: claims that wait, findings in the subject's runs, and claims that were refused."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.pages.subjects.actions import settle_button
from beliefscope.dashboard.pages.subjects.claims import evidence_of, key_link, sentence, step_link, value_of
from beliefscope.dashboard.parts.badges import badge, verdict_of
from beliefscope.dashboard.parts.paging import paged
from beliefscope.dashboard.parts.states import Content, card, note, row, table
from beliefscope.dashboard.parts.wording import moment
from beliefscope.schemas.ontology import same_value
from beliefscope.schemas.paths import link, run_link
from beliefscope.schemas.subjects import Dispute, SubjectView
from beliefscope.schemas.text import counted, preview
from beliefscope.schemas.views import RunPage

FINDINGS = 3

_DISPUTES, _REFUSED = 3, 8


def disputes(view: SubjectView, address: Address) -> list[Content]:
    """Oldest first, so that a new one doesn't move a button from under the pointer."""
    ordered = sorted(view.disputes, key=lambda each: each.claims[0].at)
    shown, pager = paged(ordered, _DISPUTES, address, "disputes")
    return [*(_dispute(each, view.project, not address.get("as_of")) for each in shown), pager] if shown else []


def _dispute(dispute: Dispute, project: str, is_open: bool) -> Component:
    latest, is_conflict = dispute.claims[-1], dispute.fate == "conflict"
    claimed: list[Content] = (
        [" is claimed to have ended"] if latest.retracts else [" is claimed to be ", value_of(dispute.value)]
    )
    held: list[Content] = ["nothing is held"] if dispute.held is None else [value_of(dispute.held, 60), " is held"]
    heading: list[Content] = [
        badge(dispute.fate, "touched" if is_conflict else "drifted"),
        html.Span([key_link(dispute.key), *claimed, html.Span([", while ", *held], className="muted")]),
    ]
    if is_open:
        is_held = dispute.value is not None and same_value(dispute.value, dispute.held)
        warning = "This value is held too. Unless it is the user's word, it is struck out with this claim."
        buttons = [
            settle_button("Accept", dispute.claims, True),
            settle_button("Reject", dispute.claims, False, warning if is_held else None),
        ]
        heading.append(html.Div(buttons, className="actions"))
    # A finding's summary would repeat the quote.
    is_quoted = latest.quarantine and latest.cause
    why = "It is part of a finding, so no agent gets it." if is_quoted else sentence(dispute.reason)
    again = f" Claimed {len(dispute.claims):,} times." * (len(dispute.claims) > 1)
    parts = [html.Div(heading, className="claimed"), note(why, again)]
    return html.Div([*parts, *evidence_of(latest, project)], className=f"dispute {dispute.fate}")


def findings(view: SubjectView, drifted: RunPage) -> html.Section | None:
    if not drifted.runs:
        return None
    numbers = {run_id: each.number for each in view.conversations for run_id in each.run_ids}
    rows = []
    for run in drifted.runs:
        href = run_link(run.run_id, run.project, finding=run.matched and run.matched.id)
        said = preview(run.matched.summary if run.matched else run.summary or run.run_id, 130)
        where = f", conversation {numbers[run.run_id]}" if run.run_id in numbers else ""
        lines = html.Div(
            [
                html.A(said, href=href, className="sentence", title=run.matched.summary if run.matched else None),
                note(preview(run.agent, 60) + where),
            ]
        )
        rows.append(html.Div([badge(*verdict_of(run)), lines], className="cause-row"))
    listed = link("/runs", project=view.project, subject=view.subject, drifted="true")
    return card("Findings", html.Div(rows), aside=html.A(f"{counted(drifted.total, 'run')} drifted", href=listed))


def refused(view: SubjectView, address: Address) -> html.Section | None:
    if not view.refused:
        return None
    shown, pager = paged(sorted(view.refused, key=lambda each: each.at, reverse=True), _REFUSED, address, "refused")
    rows = [
        row(
            html.Code(preview(each.claim.key, 80)),
            value_of(each.claim.value),
            sentence(each.reason),
            step_link(preview(each.claim.agent, 60), each.claim.run_id, each.claim.step, view.project),
            moment(each.at),
        )
        for each in shown
    ]
    listed = table(["Key", "Value", "Why", "Claimed by", "When (UTC)"], rows, "refused")
    return card("Refused claims", listed, pager, aside="the latest ones")
