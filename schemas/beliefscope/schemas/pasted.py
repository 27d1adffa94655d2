"""A result that code pastes into a user's message stays the tool's words."""

import json
from collections.abc import Iterable, Iterator

from beliefscope.schemas.belief import Json

RESULTS_KEPT = 64

_SHORTEST = 24


def own_words(text: str, results: Iterable[tuple[str, Json]]) -> str:
    """Return a message without the results in it. Each result comes with the name of its source."""
    for source, result in results:
        for part in _texts_in(result):
            if _SHORTEST <= len(part) <= len(text):
                for spelling in (part, json.dumps(part)[1:-1], repr(part)[1:-1]):
                    text = text.replace(spelling, f"[from {source}]")
    return text


def _texts_in(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
