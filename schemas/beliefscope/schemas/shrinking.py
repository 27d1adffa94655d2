"""Tells a summary by its place in a history, or by how the history shrank."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from beliefscope.schemas.chat import Message
from beliefscope.schemas.summaries import asks_for_summary, split_summary

_ALIKE = 16
# How an assistant begins when it sums up in its own turn.
_TO_USER = ("<summary>", "Here", "Below")


class Outline(NamedTuple):
    """As much of a message as is needed later: its fingerprint, its role and its first characters."""

    print: int
    role: str
    opening: str


def outline_of(message: Message, fingerprint: int) -> Outline:
    return Outline(fingerprint, message.role, message.text[:_ALIKE])


def summary_place(
    before: Sequence[Outline], after: Sequence[tuple[Message, int]], was_said: Callable[[Message], bool]
) -> int | None:
    """Return the index of the one new message that stands where several earlier ones stood.

    `after` has each message's fingerprint. `was_said` knows the model's replies, of which the latest is in no
    earlier history.
    """
    old, present = {each.print for each in before}, {fingerprint for _, fingerprint in after}
    gone = [each for each in before if each.print not in present]
    at = next((at for at, (_, fingerprint) in enumerate(after) if fingerprint not in old), len(after))
    # Only the instructions and the first request stay above a summary.
    first = next((each.print for each in before if each.role != "system"), None)
    is_head = all(each.role == "system" or fingerprint == first for each, fingerprint in after[:at])
    if len(gone) < 2 or at + 1 >= len(after) or not is_head:
        return None
    (head, _), (following, following_print) = after[at : at + 2]
    if not head.text or head.summary or head.asks or head.replies or was_said(head):
        return None
    # Instructions and context that are written anew for each call, above a sliding window, are no summary.
    rivals = [each.opening for each in gone if each.role == head.role and each.opening]
    if head.text[:_ALIKE] in rivals or (rivals and head.role == "system"):
        return None
    is_last_request = at > 0 and at + 2 == len(after) and following.role == "user" and head.role != "assistant"
    # A question that was sent with retrieved passages often comes back without them, just before its answer.
    is_going_on = was_said(following) and (head.role != "user" or bool(following.asks))
    return at if following_print in old or is_going_on or is_last_request else None


def with_summaries(messages: Sequence[Message]) -> Iterator[Message]:
    """Find the summaries that only their place shows: a later system message, or one in the assistant's name."""
    previous, was_asked = Message("system"), False
    for at, message in enumerate(messages):
        is_midway = previous.role != "system"
        if message.role == "user" and message.text:
            was_asked = asks_for_summary(message.text)
        elif message.text and not (message.asks or message.summary):
            text, summary = split_summary(message.role, message.text, is_midway)
            is_due = previous.role in ("user", "tool")
            is_for_user = (
                was_asked or at + 1 == len(messages) or (is_due and message.text.lstrip().startswith(_TO_USER))
            )
            if summary and (message.role == "system" or not is_for_user):
                message = replace(message, text=text, summary=summary)
        previous = message if message.text or message.asks or message.replies else previous
        yield message
