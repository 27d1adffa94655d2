"""The conversations of the latest replies that OpenAI's server holds, by which a later turn names its past."""

from collections import OrderedDict
from contextlib import suppress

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
