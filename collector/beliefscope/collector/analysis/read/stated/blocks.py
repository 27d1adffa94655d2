"""Finds where a reply states beliefs: in `<beliefs>` blocks, or in the `beliefs` field of its JSON."""

import json
import re
from itertools import pairwise

from beliefscope.collector.analysis.read.stated.statements import FIELD, Statement, data_of_lines, statements_in
from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import parsed

_TAG = re.compile(rf"<(/?){FIELD}(?:\s[^<>]{{0,200}})?>", re.I)
_FENCE = re.compile(r"(```[A-Za-z]{0,20})")
_EMPTY_FENCE = re.compile(r"```[A-Za-z]{0,20}\s*+```")


def separated(said: Json) -> tuple[list[Statement], Json]:
    """What a reply or an answer states, and what is left of it. Whatever can't be read is left."""
    if isinstance(said, dict):
        if not isinstance(said.get(FIELD), dict | list):
            return [], said
        return statements_in(said[FIELD]), {name: value for name, value in said.items() if name != FIELD}
    if not isinstance(said, str) or FIELD not in said.lower():
        return [], said
    if (whole := _from_json(said)) is not None:
        return whole
    in_blocks, rest = _from_blocks(said)
    in_fences, rest = _from_fences(rest)
    return [*in_blocks, *in_fences], said if rest == said else _EMPTY_FENCE.sub("", rest).strip()


def _from_json(text: str) -> tuple[list[Statement], str] | None:
    data = parsed(text) if text.lstrip().startswith("{") else None
    if not isinstance(data, dict):
        return None
    found, rest = separated(data)
    return found, text if rest is data else json.dumps(rest, ensure_ascii=False) if rest else ""


def _from_fences(text: str) -> tuple[list[Statement], str]:
    found, parts = list[Statement](), _FENCE.split(text)
    # The parts go: outside, opening fence, inside, closing fence.
    for at in range(2, len(parts) - 1, 4):
        if read := _from_json(parts[at]):
            found += read[0]
            parts[at] = parts[at] if read[1] == parts[at] else f"\n{read[1]}\n"
    return found, "".join(parts)


def _from_blocks(text: str) -> tuple[list[Statement], str]:
    found, kept, at = list[Statement](), list[str](), 0
    for opening, closing in pairwise(_TAG.finditer(text)):
        if not opening[1] and closing[1] and (data := _content(text[opening.end() : closing.start()])) is not None:
            found += statements_in(data)
            kept.append(text[at : opening.start()])
            at = closing.end()
    return found, "".join([*kept, text[at:]])


def _content(block: str) -> Json:
    """None if it is malformed."""
    block = block.strip()
    if fence := _FENCE.match(block):
        block = block[fence.end() :].removesuffix("```").strip()
    if not block.startswith(("{", "[")):
        return (data_of_lines(block) or None) if block else {}
    data = parsed(block)
    if isinstance(data, dict) and data.keys() == {FIELD}:
        data = data[FIELD]
    return data if isinstance(data, dict | list) else None
