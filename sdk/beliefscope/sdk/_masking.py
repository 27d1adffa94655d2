"""Replaces secrets with keyed digests, so that equal secrets stay equal and none can be guessed from its digest."""

import hmac
import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeAlias

from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.context import Compaction, ContextEvent, MemoryAccess, SkillLoad
from beliefscope.schemas.diff import Add, Change, Edit, Item, Remove, Update
from beliefscope.schemas.ledger import recalled_subject
from beliefscope.schemas.run import TRUSTED_SOURCES, Call, End, Failure, Observation, Start, Step
from beliefscope.schemas.wire import MASKED, MAX_NAME_LENGTH, Part, encodable, fitted
from beliefscope.sdk._guard import warn_once
from beliefscope.sdk._secrets import has_hint, secret_length, secrets_in
from beliefscope.sdk._settings import Settings

_PROCESS_KEY = os.urandom(32)
_REMEMBERED = 64
_SHORTEST = 6
_HARMLESS_NAMES = 20_000
_NO_TEXT = frozenset({int, float, bool, type(None)})
# Masking a word, a number or a date wherever it appears would blank out plain data.
_ORDINARY = re.compile(r"[A-Z]?[a-z]{1,13}|[A-Z]{1,13}|[\d.:/ -]{1,12}|[a-z]+(?:[._][a-z]+)+(?:[(\[].*)?")

Hide: TypeAlias = Callable[[Json], Json]


class Masker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._key = encodable(settings.mask_key).encode() if settings.mask_key else _PROCESS_KEY
        self._key_name = hmac.digest(self._key, b"", "sha256").hex()[:4]
        # A password known by its name is masked when it turns up in a sentence, too.
        self._known: dict[str, None] = {}
        # Keys that hold no secret and name none.
        self._harmless: set[str] = set()

    def part(self, part: Part) -> Part:
        keep = self._settings.capture_content
        content: Hide = self._value if keep else lambda _: None
        if keep and self._is_harmless_part(part):
            return part
        match part:
            case Start():
                inherited = [self.belief(belief) for belief in part.inherited]
                part = replace(part, inherited=inherited, request=content(part.request))
            case Call():
                arguments, result = content(part.arguments), content(part.result)
                part = replace(part, arguments=arguments, result=result, failure=self._failure(part.failure))
            case End():
                part = replace(part, answer=content(part.answer), failure=self._failure(part.failure))
            case Step():
                part = replace(
                    part,
                    diff=[self._change(change) for change in part.diff],
                    snapshot=part.snapshot and [self.belief(belief) for belief in part.snapshot],
                    # Before the texts, which may repeat a secret that a memory holds.
                    context_events=[self._event(event, content) for event in part.context_events],
                    name=part.name and self._name(part.name),
                    observations=[self._observation(each, content) for each in part.observations],
                    replies=content(part.replies) or [],
                    reasoning=content(part.reasoning) or [],
                    retractions={self._name(key): content(why) or "" for key, why in part.retractions.items()},
                    lasting_retractions={self._name(key): at for key, at in part.lasting_retractions.items()},
                    expectations=[
                        replace(each, key=self._name(each.key), value=self._held(each.key, each.value))
                        for each in part.expectations
                    ],
                )
        if not keep and isinstance(part, Start | Call):
            part.types = None
        return part if keep else replace(part, incomplete="withheld")

    def _is_harmless_part(self, part: Part) -> bool:
        """Most are, and one look at all of their texts is far quicker than masking each."""
        if isinstance(part, Call):
            return part.failure is None and self._is_harmless([part.arguments, part.result])
        if not isinstance(part, Step) or part.name or part.observations or part.context_events:
            return False
        if part.retractions or part.lasting_retractions or part.expectations:
            return False
        beliefs, values = list(part.snapshot or ()), list[Json](part.replies + part.reasoning)
        for change in part.diff:
            if not isinstance(change, Add | Update):
                return False
            beliefs.append(change.belief)
            values.append(change.before if isinstance(change, Update) else None)
        values += [each.value for each in beliefs]
        names = [each.key for each in beliefs] + [each.source for each in beliefs if each.source is not None]
        return self._is_harmless(values, names)

    def _is_harmless(self, values: list[Json], names: Iterable[str] = ()) -> bool:
        """Whether masking would neither change them nor learn from them."""
        if self._settings.mask or not self._are_harmless(names):
            return False
        texts: list[str] = []
        held: list[Iterable[Json]] = [values]
        for items in held:  # it grows as it is read
            for value in items:
                if (kind := type(value)) is str:
                    texts.append(value)
                elif kind is dict:
                    if not (self._harmless.issuperset(value) or self._are_harmless(value)):
                        return False
                    if "value" in value and self._secret_length(value.get("name", value.get("key"))):
                        return False
                    held.append(value.values())
                elif kind is list:
                    if len(value) == 2 and self._secret_length(value[0]):
                        return False
                    held.append(value)
                elif kind not in _NO_TEXT:
                    return False
        text = "\n".join(texts)
        return not self._settings.mask_secrets or not (has_hint(text) or any(map(text.__contains__, self._known)))

    def _are_harmless(self, names: Iterable[str]) -> bool:
        for name in names:
            if name not in self._harmless:
                if not 0 < len(name) <= MAX_NAME_LENGTH or secrets_in(name) or secret_length(name):
                    return False
                if secret_length(name.rpartition(".")[2]):
                    return False
                if len(self._harmless) >= _HARMLESS_NAMES:
                    self._harmless.clear()
                self._harmless.add(name)
        return True

    def _event(self, event: ContextEvent, content: Hide) -> ContextEvent:
        match event:
            case MemoryAccess():
                value = self._held(event.key, event.value) if self._settings.capture_content else None
                return replace(event, key=self._name(event.key), value=value)
            case SkillLoad():
                return SkillLoad(self._name(event.name), content(event.reason) or "")
            case Compaction():
                return replace(event, kept=content(event.kept), reason=content(event.reason) or "")

    def _observation(self, observation: Observation, content: Hide) -> Observation:
        # What a memory holds under a secret's name is as secret as a belief of that name.
        _, is_memory, key = observation.source.partition(" memory: ")
        named = is_memory and self._settings.capture_content
        heard = self._held(key, observation.content) if named else content(observation.content)
        if recalled_subject(observation):  # as in the run's identity, the subject is not masked
            return replace(observation, content=heard or {})
        return Observation(self._source(observation.source), heard, content(observation.arguments))

    def _change(self, change: Change) -> Change:
        key = change.key
        match change:
            case Add():
                return Add(self.belief(change.belief))
            case Update():
                return Update(self.belief(change.belief), self._held(key, change.before))
            case Remove():
                return Remove(self._name(key), self._held(key, change.before))
            case Edit():
                removed, added = (
                    tuple(Item(item.at, self._held(key, item.value)) for item in items)
                    for items in (change.removed, change.added)
                )
                return Edit(self._name(key), removed, added)

    def belief(self, belief: Belief) -> Belief:
        value, source = self._held(belief.key, belief.value), belief.source and self._source(belief.source)
        return replace(belief, key=self._name(belief.key), value=value, source=source)

    def _held(self, key: str, value: Json) -> Json:
        if self._settings.capture_content:
            return self._value(value, self._secret_length(key), bool(self._secret_length(key.rpartition(".")[2])))
        if isinstance(value, list):
            return [self._held(key, item) for item in value]
        return None if value is None else self._digest(json.dumps(value, sort_keys=True))

    def _failure(self, failure: Failure | None) -> Failure | None:
        return failure and Failure(failure.type, self._text(failure.message) if self._settings.capture_content else "")

    def _value(self, value: Json, secret_from: int | None = None, named: bool = False) -> Json:
        """All that lies under a secret's name is masked. Only what is `named` by it is sure to be a secret."""
        if isinstance(value, dict):
            entries: dict[str, Json] = {}
            for key, item in value.items():
                name = self._text(key, remembered=False)
                while name in entries:
                    name += "'"
                own = self._secret_length(value.get("name", value.get("key")) if key == "value" else key)
                entries[name] = self._value(item, own or secret_from, bool(own))
            return entries
        if isinstance(value, list):
            if len(value) == 2 and not secret_from and (own := self._secret_length(value[0])):  # a header or the like
                return [self._value(value[0]), self._value(value[1], max(own, 8))]
            return [self._value(item, secret_from) for item in value]
        if value is None or isinstance(value, bool):
            return value
        if secret_from and len(text := str(value)) >= secret_from:
            scheme = match[0] if (match := re.match(r"(?:Bearer|Basic|Token) +", text)) else ""
            return scheme + (self._secret if named else self._digest)(text[len(scheme) :])
        return self._text(value) if isinstance(value, str) else value

    def _secret_length(self, name: Json) -> int | None:
        usable = self._settings.mask_secrets and isinstance(name, str) and len(name) <= 512
        return secret_length(name) if usable else None

    def _source(self, source: str) -> str:
        return source if source in TRUSTED_SOURCES else self._name(source)

    def _name(self, name: str) -> str:
        return fitted(self._text(name, remembered=False)) or self._digest(name)

    def _text(self, text: str, remembered: bool = True) -> str:
        if len(text) >= _SHORTEST and self._settings.mask_secrets:
            pieces, at = [], 0
            for start, end in secrets_in(text):
                pieces += [text[at:start], self._secret(text[start:end])]
                at = end
            text = "".join(pieces) + text[at:]
            for secret in self._known if remembered else ():
                if secret in text:
                    text = text.replace(secret, self._digest(secret))
        return self._by_user(text) if self._settings.mask else text

    def _by_user(self, text: str) -> str:
        assert self._settings.mask
        try:
            answer = self._settings.mask(text)
            if isinstance(answer, str):
                return answer
            parts = sorted({part for part in answer if part}, key=len, reverse=True)
            if not parts:
                return text
            pattern = "|".join([MASKED.pattern, *map(re.escape, parts)])
            return re.sub(pattern, lambda match: match[0] if match[1] else self._digest(match[0]), text)
        except Exception as error:
            warn_once("mask", f"the mask function failed with {type(error).__name__}, so the whole text was masked.")
            return self._digest(text)

    def _secret(self, secret: str) -> str:
        if _SHORTEST <= len(secret) <= 512 and not _ORDINARY.fullmatch(secret):
            self._known.pop(secret, None)
            self._known[secret] = None
            if len(self._known) > _REMEMBERED:
                del self._known[next(iter(self._known))]
        return self._digest(secret)

    def _digest(self, text: str) -> str:
        return f"[masked:{self._key_name}{hmac.digest(self._key, encodable(text).encode(), 'sha256').hex()[:12]}]"
