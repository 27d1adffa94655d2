"""Finds masking's hints in one pass over a text, with a compiled library that the SDK does without."""

from ahocorasick_rs import BytesAhoCorasick, Implementation

from beliefscope.schemas.masking import HINTS

_PATTERNS = [hint.encode() for hint in HINTS]
_find = BytesAhoCorasick(_PATTERNS, implementation=Implementation.DFA).find_matches_as_indexes
# Each match takes memory, and a text may be made of nothing else.
_PIECE, _OVERLAP = 2**16, max(map(len, HINTS))


def compiled_matcher(lowered: str) -> set[str]:
    if len(lowered) > _PIECE + _OVERLAP:
        pieces = (lowered[at : at + _PIECE + _OVERLAP] for at in range(0, len(lowered), _PIECE))
        return set[str]().union(*map(compiled_matcher, pieces))
    # For `bytes` the library would let go of the GIL, and wait for it again after each text.
    matches = _find(bytearray(lowered, "utf-8", "surrogatepass"), True)
    return {HINTS[match[0]] for match in matches} if matches else set()
