"""Takes a model's thinking out of its text, where it has written it between tags."""

import re

_TOKEN = re.compile(r"```|(?<!`)<(/?)(think|thinking|thought|reasoning|scratchpad)>", re.I)


def split_thinking(text: str) -> tuple[str, str]:
    """Return what was said, and what was thought. A tag in code, or one that is merely mentioned, is left alone."""
    said, thought, at, in_code = list[str](), list[str](), 0, False
    opening: re.Match[str] | None = None
    has_opening = "<think>" in text
    for token in _TOKEN.finditer(text) if "<" in text else ():
        if opening:
            if token[1] and token[2].lower() == opening[2].lower():
                said.append(text[at : opening.start()])
                thought.append(text[opening.end() : token.start()])
                at, opening = token.end(), None
        elif not token[2]:
            in_code = not in_code
        elif not in_code and not token[1]:
            opening = token if _begins_a_sentence(text, token.start()) else None
        elif not in_code and not at and token[0] == "</think>" and not has_opening:
            # Some chat templates put the opening tag into the prompt.
            thought.append(text[: token.start()])
            at = token.end()
    if opening and not text[at : opening.start()].strip():  # it was cut off while thinking
        thought.append(text[opening.end() :])
        at = len(text)
    if not at:
        return text, ""
    return _joined([*said, text[at:]]), _joined(thought)


def _begins_a_sentence(text: str, at: int) -> bool:
    return text[max(at - 40, 0) : at].rstrip(" \t")[-1:] in ("", "\n", ".", ":", "!", "?", ">", "。")


def _joined(parts: list[str]) -> str:
    return "\n".join(filter(None, map(str.strip, parts)))
