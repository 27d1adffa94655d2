"""Replaces secrets with keyed digests, so that equal secrets stay equal and none can be guessed from its digest."""

import hmac
import json
import os
import re
from collections.abc import Callable, Iterable
from typing import Self, TypeAlias

from beliefscope.schemas.belief import Json
from beliefscope.schemas.masking.names import is_ordinary, is_secret, secret_length
from beliefscope.schemas.masking.search import HintMatcher, has_hint, plain_matcher, secrets_in
from beliefscope.schemas.wire import MASKED, MAX_NAME_LENGTH, encodable

_PROCESS_KEY = os.urandom(32)
_REMEMBERED = 64
_SHORTEST = 6
_HARMLESS = 20_000
_NO_TEXT = frozenset({int, float, bool, type(None)})
# For a value, the fields beside it that name it: in a setting, or in what an agent types into a page.
_NAMING = {
    "value": ("name", "key", "selector"),
    "text": ("selector", "element"),
    "Value": ("Name", "Key"),
    "ParameterValue": ("ParameterKey",),
}
_OF_KUBERNETES = ("data", "stringData")
_NAMED_BY_OTHERS = frozenset({*_NAMING, *_OF_KUBERNETES})
_MAY_BE_JSON = re.compile(r"\s*[\[{]")
# What some writer of JSON spells in another way.
_MAY_BE_ESCAPED = re.compile(r"""[^ -~]|["'&+/<=>\\`]""")
# It counts as a space, and no argument of a command holds it.
_BETWEEN_ARGUMENTS = "\x1f"

Mask: TypeAlias = Callable[[str], str | Iterable[str]]


class Masker:
    """Masking what is masked already changes nothing. Without a key, digests are equal within this process only."""

    def __init__(
        self,
        key: str | None = None,
        finds_secrets: bool = True,
        own_mask: Mask | None = None,
        when_it_fails: Callable[[Exception], object] = repr,
        matcher: HintMatcher = plain_matcher,
    ) -> None:
        self._matcher = matcher
        self._finds_secrets, self._own_mask, self._when_it_fails = finds_secrets, own_mask, when_it_fails
        self._key = encodable(key).encode() if key else _PROCESS_KEY
        self._key_name = hmac.digest(self._key, b"", "sha256").hex()[:4]
        # A password known by its name is masked when it turns up in a sentence, too.
        self.known: dict[str, None] = {}
        self._harmless_names: set[str] = set()
        # Hashes, since a model's history repeats each text many times.
        self._harmless_texts: set[int] = set()

    def forget(self) -> None:
        """Drop the names that it has seen, which may be a subject's words."""
        self._harmless_names.clear()

    def knowing(self, secrets: Iterable[str] = ()) -> Self:
        """Return a masker with the same key that remembers only these."""
        other = self._copy()
        other.known = dict.fromkeys(secrets)
        return other

    def value(self, value: Json, secret_from: int | None = None, named: bool = False) -> Json:
        """All that lies under a secret's name is masked. Only what is `named` by it is sure to be a secret."""
        if isinstance(value, str) and not secret_from:
            return self.text(value)
        if isinstance(value, dict):
            if _NAMED_BY_OTHERS.isdisjoint(value) and self._are_harmless(value):
                return {key: self.value(item, secret_from) for key, item in value.items()}
            entries: dict[str, Json] = {}
            for key, item in value.items():
                name = key if self._are_harmless([key]) else self.text(key, remembered=False)
                while name in entries:
                    name += "'"
                own = self._secret_length_in(value, key)
                entries[name] = self.value(item, min(filter(None, (own, secret_from)), default=None), bool(own))
            return entries
        if isinstance(value, list):
            if len(value) == 2 and not secret_from and (own := self.secret_length(value[0])):  # a header or the like
                return [self.value(value[0]), self.value(value[1], max(own, 8))]
            return [self.value(item, secret_from) for item in self._as_command(value)]
        if value is None or isinstance(value, bool):
            return value
        if secret_from and is_secret(text := str(value), secret_from):
            scheme = match[0] if (match := re.match(r"(?:Bearer|Basic|Token) +", text)) else ""
            if MASKED.fullmatch(text, len(scheme)):
                return text
            return scheme + (self._secret if named else self.digest)(text[len(scheme) :])
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str, remembered: bool = True) -> str:
        """A text that is JSON stays JSON."""
        if len(text) >= _SHORTEST and self._finds_secrets:
            known = self.known if remembered else {}
            if hash(text) not in self._harmless_texts or (known and _may_hold(text, known)):
                text = self._without_secrets(text, known)
        return self._by_own_mask(text, self._own_mask) if self._own_mask else text

    def digest(self, text: str) -> str:
        return f"[masked:{self._key_name}{hmac.digest(self._key, encodable(text).encode(), 'sha256').hex()[:12]}]"

    def secret_length(self, name: Json) -> int | None:
        is_name = self._finds_secrets and isinstance(name, str) and len(name) <= MAX_NAME_LENGTH
        return secret_length(name) if is_name else None

    def is_harmless(self, values: list[Json], names: Iterable[str] = ()) -> bool:
        """Whether masking would neither change them nor learn from them. It is far quicker than masking each."""
        if not self._are_harmless(names):
            return False
        texts: list[str] = []
        held: list[Iterable[Json]] = [values]
        for items in held:  # it grows as it is read
            for value in items:
                if (kind := type(value)) is str:
                    texts.append(value)
                elif kind is dict:
                    if not (self._harmless_names.issuperset(value) or self._are_harmless(value)):
                        return False
                    held.append(value.values())
                elif kind is list:
                    held.append(value)
                elif kind not in _NO_TEXT:
                    return False
        return self.is_harmless_text("\n".join(texts))

    def is_harmless_text(self, text: str) -> bool:
        """As `is_harmless`, for one text."""
        if self._own_mask or not self._finds_secrets:
            return not self._own_mask
        return not (has_hint(text, self._matcher) or self.may_hold_known(text))

    def may_hold_known(self, text: str) -> bool:
        """Whether a secret that it remembers may be in the text, as it is or as JSON spells it."""
        return bool(self.known) and _may_hold(text, self.known)

    def _copy(self) -> Self:
        """`copy.copy` takes as long as masking a short text."""
        other = object.__new__(type(self))
        other.__dict__ = self.__dict__.copy()
        return other

    def _are_harmless(self, names: Iterable[str]) -> bool:
        """Whether they hold no secret and name none."""
        if self._own_mask:
            return False
        for name in names:
            if name not in self._harmless_names:
                if not 0 < len(name) <= MAX_NAME_LENGTH or secrets_in(name, self._matcher) or secret_length(name):
                    return False
                if secret_length(name.rpartition(".")[2]):
                    return False
                if len(self._harmless_names) >= _HARMLESS:
                    self._harmless_names.clear()
                self._harmless_names.add(name)
        return True

    def _secret_length_in(self, fields: dict[str, Json], key: str) -> int | None:
        if key in _NAMING:
            return self.secret_length(next((fields[name] for name in _NAMING[key] if name in fields), None))
        is_of_kubernetes = key in _OF_KUBERNETES and fields.get("kind") == "Secret"
        return self.secret_length("secret" if is_of_kubernetes else key)

    def _as_command(self, items: list[Json]) -> list[Json]:
        """In a list such as ["mysql", "-pX"], only its neighbours tell what an item is."""
        if not (self._finds_secrets and all(type(item) is str for item in items)):
            return items
        line = _BETWEEN_ARGUMENTS.join(items)
        words = self._replaced(line).split(_BETWEEN_ARGUMENTS) if f"{_BETWEEN_ARGUMENTS}-" in line else []
        return words if len(words) == len(items) else items

    def _without_secrets(self, text: str, known: dict[str, None]) -> str:
        masked = None
        if _MAY_BE_JSON.match(text):
            masked = self._in_json(text) if known or has_hint(text, self._matcher) else text
        if masked is None:
            masked = self._replaced(text)
            for secret in known:
                if secret in masked:
                    masked = masked.replace(secret, self.digest(secret))
        if masked == text:
            if len(self._harmless_texts) >= _HARMLESS:
                self._harmless_texts.clear()
            self._harmless_texts.add(hash(text))
        return masked

    def _in_json(self, text: str) -> str | None:
        plain = self._copy()
        plain._own_mask = None  # which is given the whole text afterwards
        try:
            masked = plain.value(value := json.loads(text))
        except (ValueError, RecursionError):
            return None
        return text if masked == value else encodable(json.dumps(masked, ensure_ascii=False))

    def _replaced(self, text: str) -> str:
        pieces, at = [], 0
        for start, end in secrets_in(text, self._matcher):
            pieces += [text[at:start], self._secret(text[start:end])]
            at = end
        return "".join(pieces) + text[at:]

    def _by_own_mask(self, text: str, mask: Mask) -> str:
        try:
            answer = mask(text)
            if isinstance(answer, str):
                return answer
            if not (parts := sorted({part for part in answer if part}, key=len, reverse=True)):
                return text
            pattern = "|".join([MASKED.pattern, *map(re.escape, parts)])
            return re.sub(pattern, lambda match: match[0] if match[1] else self.digest(match[0]), text)
        except Exception as error:
            self._when_it_fails(error)
            return self.digest(text)

    def _secret(self, secret: str) -> str:
        if _SHORTEST <= len(secret) <= 512 and not is_ordinary(secret):
            self.known.pop(secret, None)
            self.known[secret] = None
            if len(self.known) > _REMEMBERED:
                del self.known[next(iter(self.known))]
        return self.digest(secret)


def _may_hold(text: str, secrets: Iterable[str]) -> bool:
    if "\\" in text:
        secrets = (each if each.isascii() and each.isalnum() else _longest_plain_part(each) for each in secrets)
    return any(map(text.__contains__, secrets))


def _longest_plain_part(secret: str) -> str:
    return max(_MAY_BE_ESCAPED.split(secret), key=len)
