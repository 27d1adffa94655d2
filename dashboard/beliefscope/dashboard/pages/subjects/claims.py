"""Keys, values and claims, as every part of the subject page spells them."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.parts.states import Content, note
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ledger import Claim
from beliefscope.schemas.paths import link, run_link
from beliefscope.schemas.text import preview

VOICES = {
    "user": "the user",
    "system": "the system prompt",
    "person": "a person's decision",
    "tool": "a tool",
    "agent": "the agent's own word",
}


def key_link(key: str) -> html.A:
    """It leads to the key's moves."""
    return html.A(preview(key, 80), href=f"{link('#', key=key)}&moves=", className="key")


def value_of(value: Json, length: int = 120) -> html.Span:
    text, longer = preview(value, length), preview(value, 1000)
    return html.Span(text or '""', className="value", title=None if text == longer else longer)


def sentence(reason: str) -> str:
    """A reason is a clause, or else a person's note."""
    said = preview(reason, 400)
    is_word = said.partition(" ")[0].isalpha()  # and not a key, whose case matters
    return (said[:1].upper() if is_word else said[:1]) + said[1:] + "." * (not said.endswith((".", "!", "?", "…")))


def step_link(label: str, run_id: str | None, step: int | None, project: str) -> Content:
    if run_id is None:
        return label
    return html.A(label if step is None else f"{label}, step {step}", href=run_link(run_id, project, step=step))


def evidence_of(claim: Claim, project: str) -> list[Component]:
    """The words that gave the value, and links to them, to the claim and to any finding against it."""
    cause, flagged = claim.cause, claim.quarantine
    trail: list[Content] = ["Claimed by ", step_link(preview(claim.agent, 60), claim.run_id, claim.step, project)]
    if cause:
        source = VOICES["user"] if cause.tool == "user" else preview(cause.tool, 60)
        trail += [", from ", step_link(source, cause.run_id, cause.step, project)]
    else:
        trail.append(f", on {VOICES['agent']}" if claim.voice == "agent" else f", from {VOICES[claim.voice]}")
    trail.append(", as extracted." if claim.origin == "extracted" else ".")
    if flagged:
        found = run_link(flagged.run_id, project, finding=flagged.finding)
        trail += [" ", html.A(f"Open the {preview(flagged.kind, 40)} finding", href=found, title=flagged.summary)]
    quote = [html.Blockquote(preview(cause.quote, 600))] if cause and cause.quote else []
    return [*quote, note(*trail)]


def is_sought(address: Address, key: str, value: Json = None) -> bool:
    if not (words := (address.get("search") or "").casefold().split()):
        return True
    text = f"{key} {'' if value is None else preview(value, 1000)}".casefold()
    return all(word in text for word in words)
