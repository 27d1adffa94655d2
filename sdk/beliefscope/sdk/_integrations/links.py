"""The conversations of the latest replies that a model's server holds, by which a later turn names its past."""

from collections import OrderedDict
from contextlib import suppress

from beliefscope.sdk._recorder import Recorder

_MAX_LINKS = 20_000
_conversations: OrderedDict[str, str] = OrderedDict()


def link(held: str | None, conversation: str | None) -> None:
    if held and conversation:
        _conversations[held] = conversation
    if len(_conversations) > _MAX_LINKS:
        with suppress(KeyError):
            _conversations.popitem(last=False)


def conversation_of(held: str | None) -> str | None:
    return _conversations.get(held or "")


def note_unseen_past(run: Recorder, previous: str | None, conversation: str | None, is_named: bool) -> None:
    """Mark a run that goes on from a history which the server holds and this process hasn't recorded.

    `is_named` says that the agent's code names its conversation, so that another process may have recorded it.
    """
    held = previous or conversation
    if held and conversation_of(held) != (run.identity.conversation or run.identity.run_id):
        run.note_incomplete("opaque")
        run.step.history_cut |= bool(previous and not is_named)
