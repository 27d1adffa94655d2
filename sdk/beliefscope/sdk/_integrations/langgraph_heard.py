"""What a run has heard so far, to tell it from what a node's own code brings in."""

import re
from collections.abc import Iterator

from beliefscope.schemas.belief import Json

_WORD = re.compile(r"\w+(?:[@.-]\w+)*")
_ESCAPE = re.compile(r"\\[nrt]")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?]) ")
_IDENTIFIES = re.compile(r"[\d@]")
# A run of this many words is a quotation and no coincidence.
_PHRASE = 5


class Heard:
    """Values are only read once something is asked, which in a plain tool loop happens once."""

    def __init__(self) -> None:
        self._unread: list[Json] = []
        self._texts: set[int] = set()
        self._words: set[str] = set()
        self._phrases: set[int] = set()

    def add(self, value: Json) -> None:
        self._unread.append(value)

    def lacks(self, value: Json) -> bool:
        self._read()
        return not self._words.issuperset(_words_of(str(value)))

    def repeats(self, text: str) -> bool:
        """Whether all of the text has been heard."""
        self._read()
        words = _words_of(text)
        return self._phrases.issuperset(_phrases_of(words, min(len(words), _PHRASE)))

    def new_sentences(self, prompt: str) -> Iterator[str]:
        """Those that quote nothing. Of the others, only the identifiers and figures that are new."""
        self._read()
        for sentence in _SENTENCE_END.split(prompt):
            words = _words_of(sentence)
            if not any(not self._phrases.isdisjoint(_phrases_of(words, size)) for size in range(_PHRASE, 0, -1)):
                yield sentence.strip()
            elif unheard := set(words) - self._words:
                yield " ".join(word for word in words if word in unheard and _IDENTIFIES.search(word))

    def _read(self) -> None:
        while self._unread:
            value = self._unread.pop()
            if isinstance(value, dict | list):
                self._unread += value.values() if isinstance(value, dict) else value
            elif value is not None and not isinstance(value, bool) and hash(text := str(value)) not in self._texts:
                self._texts.add(hash(text))
                self._words.update(words := _words_of(text))
                if len(text) > 1:
                    self._phrases.update(_phrases_of(words, _PHRASE))
                    # A prompt is judged by the sentence, so short ones must be known whole.
                    short = (_words_of(each) for each in _SENTENCE_END.split(text) if each.count(" ") < 2 * _PHRASE)
                    self._phrases.update(hash(tuple(each)) for each in (words, *short) if 0 < len(each) < _PHRASE)


def _words_of(text: str) -> list[str]:
    return _WORD.findall(_ESCAPE.sub(" ", text))


def _phrases_of(words: list[str], size: int) -> Iterator[int]:
    return map(hash, zip(*(words[start:] for start in range(size)), strict=False))
