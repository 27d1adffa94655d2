"""Cuts text into phrases of up to three words, and takes given phrases out of other text."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from urllib.parse import unquote

from beliefscope.collector.analysis.text.terms import FILLER
from beliefscope.schemas.belief import Json
from beliefscope.schemas.frozen import ERASED

# In a script with no spaces, each character counts as a word.
_WORD = re.compile(r"[^\W_\u0e00-\u0e7f\u3040-\u9fff]+|[^\W_]")
_SENTENCE_END = re.compile(r"[.!?:\n]")
# One character as JSON in a string, or a URL, spells it.
_ESCAPE = re.compile(
    r"(?P<utf16>(?:\\{1,4}u(?i:d[89ab][\da-f]{2}))?\\{1,4}u(?i:[\da-f]{4}))|(?P<space>\\[nrt])"
    r"|(?i:%[0-7][\da-f]|%[c-f][\da-f](?:%[89ab][\da-f]){1,3})",
    re.ASCII,
)
_LONGEST = 3
# Before a phrase that counts only where it is a whole value, and before a word that counts only with a capital.
_WHOLE, _NAME = "=", "^"


def texts_in(value: Json) -> Iterator[str]:
    """Its strings and numbers."""
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)
    elif value is not None and not isinstance(value, bool):
        yield from str(value).split(ERASED)


def telling_phrases(*values: Json) -> set[str]:
    """Those by which a copy is known: any three words in a row, a shorter value, and each name or number."""
    found = set[str]()
    for text in map(_unescaped, texts_in(values)):
        matches = list(_WORD.finditer(text))
        words = [each[0].casefold() for each in matches]
        for size in range(1, _LONGEST + 1):
            mark = "" if size in (_LONGEST, len(words)) else _WHOLE
            rows = (row for row in _in_a_row(words, size) if not FILLER.issuperset(row))
            found.update(mark + " ".join(row) for row in rows)
        for at, (match, word) in enumerate(zip(matches, words, strict=True)):
            opens = not at or _SENTENCE_END.search(text, matches[at - 1].end(), match.start())
            is_name = match[0].isupper() or (match[0][0].isupper() and (not opens or len(words) <= _LONGEST))
            if (is_name or not word.isalpha()) and word not in FILLER:
                found.add(_NAME * word.isalpha() + word)
    return {each for each in found if len(each.lstrip(_WHOLE + _NAME)) > 1}


def found_in(phrases: Set[str], *values: Json) -> set[str]:
    """Those of the phrases that any of the values holds."""
    found = set[str]()
    for text in map(_unescaped, texts_in(values)) if phrases else ():
        words = _words(text)
        for phrase in (" ".join(row) for size in range(1, _LONGEST + 1) for row in _in_a_row(words, size)):
            found.update(each for each in (phrase, _WHOLE + phrase, _NAME + phrase) if each in phrases)
    return found


def phrases_of_name(name: str) -> set[str]:
    """A short number has none, since it would be found in every amount and date."""
    words = _words(name)
    rows = _in_a_row(words, min(len(words), _LONGEST) or 1)
    return {phrase for row in rows if len(phrase := " ".join(row)) > 1 and not is_short_number(phrase)}


def is_plain(phrase: str) -> bool:
    """Whether two people may well have it in common, as they may a town, a status or a price."""
    words = phrase.split(" ")
    if phrase.startswith((_WHOLE, _NAME)):
        return True
    if len(words) == 1:
        return phrase.isalpha() or len(phrase) < 6
    return len(words) == 2 and any(map(is_short_number, words))


def is_short_number(phrase: str) -> bool:
    digits = phrase.removeprefix(_WHOLE).replace(" ", "")
    return digits.isdecimal() and len(digits) < 5


class Scrubber:
    """It knows the phrases that are added, and others by their digests, which hold for one context of one project."""

    def __init__(self, project: str, context: str, digests: Iterable[int] = ()) -> None:
        self._digests, self._phrases, self._salt = set(digests), set[str](), json.dumps([project, context])
        # The phrases that it has taken out.
        self.found = set[str]()

    def __bool__(self) -> bool:
        return bool(self._digests or self._phrases)

    @property
    def digests(self) -> set[int]:
        return self._digests.union(map(self._digest, self._phrases))

    def add(self, phrases: Collection[str]) -> None:
        self._phrases.update(phrases)

    def value(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self.text(key): self.value(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.value(each) for each in value]
        if value is None or isinstance(value, bool):
            return value
        words = _words(_unescaped(text := str(value)))
        if 0 < len(words) < _LONGEST and self._has(_WHOLE + " ".join(words)):
            return ERASED
        return value if (scrubbed := self.text(text)) == text else scrubbed

    def text(self, text: str) -> str:
        """It is read with its escapes and then as it stands, since a path or a percentage may only look like one."""
        if not self:
            return text
        if _ESCAPE.search(text):
            text = ERASED.join(self._piece(each, _unescaped(each), _places(each)) for each in text.split(ERASED))
        return ERASED.join(self._piece(each, each, range(len(each) + 1)) for each in text.split(ERASED))

    def _piece(self, text: str, plain: str, places: Sequence[int]) -> str:
        matches = list(_WORD.finditer(plain))
        words = [each[0].casefold() for each in matches]
        hit = {at for at, each in enumerate(matches) if each[0][0].isupper() and self._has(_NAME + words[at])}
        for size in range(1, _LONGEST + 1):
            for at, row in enumerate(_in_a_row(words, size)):
                if self._has(" ".join(row)):
                    hit.update(range(at, at + size))
        if hit and len(hit) == len(words):
            return ERASED
        kept, end = [], 0
        for at in sorted(hit):
            kept += [text[end : places[matches[at].start()]], ERASED] * (at - 1 not in hit)
            end = places[matches[at].end()]
        return "".join([*kept, text[end:]])

    def _has(self, phrase: str) -> bool:
        if is_known := phrase in self._phrases or bool(self._digests and self._digest(phrase) in self._digests):
            self.found.add(phrase)
        return is_known

    def _digest(self, phrase: str) -> int:
        salted = (self._salt + phrase).encode(errors="replace")
        return int.from_bytes(hashlib.blake2b(salted, digest_size=8).digest())


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(_character, text)


def _places(text: str) -> list[int]:
    """Where each character of the unescaped text begins in this one, and where the last ends."""
    places, end = list[int](), 0
    for match in _ESCAPE.finditer(text):
        places += range(end, match.start() + 1)
        end = match.end()
    return [*places, *range(end, len(text) + 1)]


def _character(escape: re.Match[str]) -> str:
    if escape["utf16"]:
        return bytes.fromhex(re.sub(r"\\+u", "", escape[0])).decode("utf-16-be", "replace")[0]
    return "\n" if escape["space"] else unquote(escape[0])[0]


def _words(text: str) -> list[str]:
    return [each.casefold() for each in _WORD.findall(text)]


def _in_a_row(words: list[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[at:] for at in range(size)), strict=False)
