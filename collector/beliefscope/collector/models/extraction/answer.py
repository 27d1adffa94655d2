"""Reads the model's answer, and keeps the beliefs that the step's text bears out."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from beliefscope.collector.analysis.text.terms import shape, terms_of
from beliefscope.collector.models.extraction.passages import Passage, Voice
from beliefscope.collector.models.extraction.question import KINDS, MAX_BELIEFS
from beliefscope.schemas.belief import BeliefKind, Json, name_words
from beliefscope.schemas.text import parsed, tamed

_MAX_KEY, _MAX_TEXT = 64, 500
_MAX_OBJECTS = 64
_FILLER = frozenset({"the", "of", "in", "current", "new", "updated", "latest"})
_VOICES: tuple[Voice, ...] = ("agent", "user", "system", "tool")


class BadAnswer(Exception):
    """It holds no list of beliefs."""


class Extracted(NamedTuple):
    """`quote` is as it stands in the passage, whose `voice` and `source` these are."""

    key: str
    kind: BeliefKind
    value: Json
    quote: str
    voice: Voice
    source: str


def beliefs_in(answer: str, passages: Sequence[Passage], known: Mapping[str, Json]) -> tuple[list[Extracted], int]:
    """Those that are kept, and how many were dropped."""
    items, kept = _items(answer), dict[str, Extracted]()
    borne_out = [found for item in items[:_MAX_OBJECTS] if (found := _checked(item, passages))]
    # Where one key is given twice, the agent's own word counts.
    for each in sorted(borne_out, key=lambda each: each.voice != "agent"):
        key = _stable_key(each, known)
        kept.setdefault(key, each._replace(key=key))
    return list(kept.values())[:MAX_BELIEFS], len(items) - len(borne_out)


def _items(answer: str) -> list[Json]:
    """Without a schema to hold them, models add prose and fences. Of an answer that breaks off, whole items count."""
    answer, loose = answer.rpartition("</think>")[2], []
    for opening in islice(re.finditer(r"\{", answer), _MAX_OBJECTS):
        with suppress(ValueError, RecursionError):
            found = tamed(json.JSONDecoder().raw_decode(answer, opening.start())[0])
            if isinstance(found.get("beliefs"), list):
                return list(found["beliefs"])
            loose += [found] * ("quote" in found)
    if not loose and answer.strip() != "[]":
        raise BadAnswer
    return loose


def _checked(item: Json, passages: Sequence[Passage]) -> Extracted | None:
    if not isinstance(item, dict) or not all(isinstance(item.get(name), str) for name in ("key", "kind", "quote")):
        return None
    key, value = "_".join(name_words(item["key"][:_MAX_KEY])), item.get("value")
    kind = next((each for each in KINDS if each == item["kind"].lower()), None)
    if not (key and kind and type(value) in (str, int, float, bool) and 0 < len(str(value).strip()) <= _MAX_TEXT):
        return None
    if (quoted := _located(item["quote"], passages)) is None:
        return None
    passage, quote = quoted
    # What a result asks for is no goal of the agent's, until the agent says so.
    if kind == "goal" and passage.voice == "tool":
        return None
    if not _figures(value) <= _figures([each.text for each in passages]):
        return None
    scalar = parsed(value) if isinstance(value, str) else value
    value = scalar if isinstance(scalar, int | float) else str(value).strip()
    return Extracted(key, kind, value, quote, passage.voice, passage.source)


def _located(quote: str, passages: Sequence[Passage]) -> tuple[Passage, str] | None:
    """Only case, white space and a full stop at its end may differ, and it can't begin or end inside a word."""
    quote = quote.strip().removesuffix(".")
    if len(quote) > _MAX_TEXT or sum(map(str.isalnum, quote)) < 2:
        return None
    words = r"\s+".join(map(re.escape, quote.split()))
    edge = r"(?:(?<![a-z0-9])|(?![a-z0-9]))"
    pattern = re.compile(edge + words + edge, re.I)
    for passage in sorted(passages, key=lambda each: _VOICES.index(each.voice)):
        if found := pattern.search(passage.text):
            return passage, found[0]
    return None


def _figures(value: Json) -> set[str]:
    return {term for term in terms_of(value) if shape(term) != "word"}


def _stable_key(belief: Extracted, known: Mapping[str, Json]) -> str:
    """The known key that it is another spelling of, or that holds the very same sentence."""
    if belief.key in known:
        return belief.key
    words, is_sentence = _words(belief.key), len(str(belief.value).split()) >= 3
    alike = (key for key, value in known.items() if _words(key) == words or (is_sentence and value == belief.value))
    return next(alike, belief.key)


def _words(key: str) -> list[str]:
    return sorted(word.removesuffix("s") for word in name_words(key) if word not in _FILLER) or [key]
