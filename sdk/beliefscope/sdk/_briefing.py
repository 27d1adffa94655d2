"""Lasting beliefs as lines for a prompt."""

import json
from collections.abc import Callable, Sequence

from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.ledger import TRUSTED_VOICES, LastingBelief
from beliefscope.sdk._guard import warn_once

_HEADING = "Remembered from earlier conversations, with confidence from 0 to 1:"
_BEARING = {"constraint": 0.5, "goal": 0.3, "preference": 0.3, "confusion": 0.2}
_STEM = 5


def estimated_tokens(text: str) -> int:
    """On the high side, since keys and figures take more tokens than prose does."""
    plain = len(text.encode("ascii", "ignore"))
    return -(-plain // 3) + 2 * (len(text) - plain)


def chosen(
    beliefs: Sequence[LastingBelief], about: str, tokens: int, count: Callable[[str], int]
) -> list[LastingBelief]:
    """The most relevant first. One that is too long makes way for shorter ones."""
    topic, stems = _stems(about), [_stems(f"{each.key} {_json(each.value)}") for each in beliefs]
    # A word that many beliefs share says little about any of them.
    worth = {stem: 2 / holders for stem in topic if (holders := sum(stem in each for each in stems))}

    def rank(pair: tuple[LastingBelief, set[str]]) -> tuple[bool, float, object]:
        belief, own = pair
        fit = sum(worth[stem] for stem in own & worth.keys())
        return belief.critical, fit + belief.confidence + _BEARING.get(belief.kind, 0), belief.confirmed_at

    kept, left = list[LastingBelief](), tokens - count(_HEADING)
    for belief, _ in sorted(zip(beliefs, stems, strict=True), key=rank, reverse=True):
        if (cost := count(f"\n{_line(belief)}")) <= left:
            kept.append(belief)
            left -= cost
    while kept and count(rendered(kept)) > tokens:  # a tokenizer may count the whole as more than its parts
        kept.pop()
    if sum(each.critical for each in kept) < sum(each.critical for each in beliefs):
        warn_once("briefing", f"a briefing of {tokens} tokens had no room for all of the critical beliefs.")
    return kept


def rendered(beliefs: Sequence[LastingBelief]) -> str:
    return "\n".join([_HEADING, *map(_line, beliefs)]) if beliefs else ""


def _line(belief: LastingBelief) -> str:
    notes = [f"{'critical ' * belief.critical}{belief.kind}", f"{belief.confidence:.2f}"]
    notes += ["inferred"] * (belief.voice not in TRUSTED_VOICES) + ["disputed"] * belief.contested
    if belief.expires_at:
        notes.append(f"until {belief.expires_at:%Y-%m-%d %H:%M %Z}")
    return f"- {_json(belief.key)[1:-1]}: {_json(belief.value)} ({', '.join(notes)})"


def _json(value: Json) -> str:
    """On one line whatever it holds, so that no value can pass for a line of the prompt."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def _stems(text: str) -> set[str]:
    return {word[:_STEM].removesuffix("s") for word in name_words(text[:2000]) if len(word) > 3}
