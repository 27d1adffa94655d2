"""The rules in force: those made through the API, which are stored, and those of the rules file."""

import hashlib
import logging
import threading
import time
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.channels import Saved
from beliefscope.collector.alerts.channels.channel import Channel
from beliefscope.collector.alerts.journal import Journal, SavedRule, new_id, now
from beliefscope.collector.alerts.rule_file import read_rules
from beliefscope.collector.alerts.rules import InvalidRule, Rule
from beliefscope.collector.errors import Refusal

MAX_RULES = 1000

_FROM_FILE = "file-"
_SETTLED_AFTER = 1.0

_logger = logging.getLogger("beliefscope")


def is_from_file(rule_id: str) -> bool:
    return rule_id.startswith(_FROM_FILE)


class RuleBook:
    """`rules` is replaced and never changed, so it can be read without a lock."""

    def __init__(self, journal: Journal, reach: Reach, kinds: Collection[str], file: Path | None) -> None:
        self._journal, self._reach, self._kinds, self._file = journal, reach, kinds, file
        self._lock = threading.RLock()
        self._file_state: object = None
        self._last_seen: tuple[object, float] = None, 0.0
        # Every channel that a rule has had, so that one which is removed still hears of its alerts' end.
        self._former: dict[str, Channel] = {}
        self.rules = {each.id: each for each in journal.take_open(SavedRule)}
        self.file_error: str | None = None
        self.reload()

    def active(self, *triggers: str) -> list[SavedRule]:
        return [each for each in self.rules.values() if each.rule.enabled and each.rule.on in triggers]

    def of_project(self, project: str | None) -> list[SavedRule]:
        """All of them for None."""
        return [each for each in self.rules.values() if project in (None, each.rule.project)]

    def channel(self, rule_id: str, channel_id: str, or_former: bool = False) -> Channel | None:
        own = saved.rule.destinations if (saved := self.rules.get(rule_id)) else []
        return next(
            (each for each in own if each.id == channel_id), self._former.get(channel_id) if or_former else None
        )

    def save(self, rule: Rule, rule_id: str | None = None, within: str | None = None) -> SavedRule:
        """With `within`, other projects' rules are as if they weren't there."""
        with self._lock:
            others = [each for each in self.of_project(within) if each.id != rule_id]
            if rule_id is None and len(others) >= MAX_RULES:
                raise InvalidRule("name", f"there are {MAX_RULES:,} rules already")
            before = self.rules.get(rule_id or "")
            is_same = before is not None and (before.rule.name, before.rule.project) == (rule.name, rule.project)
            if not is_same and any(each.rule.name == rule.name for each in others):
                raise InvalidRule("name", "another rule has this name")
            whole = _with_old_ids(self.checked(rule, within=within), before)
            saved = SavedRule(rule_id or new_id(), before.created_at if before else now(), whole)
            self._journal.write(saved)
            self._replace(self.rules | {saved.id: saved})
            return saved

    def delete(self, rule_id: str) -> None:
        with self._lock:
            if saved := self.rules.get(rule_id):
                self._journal.write(saved, erased=True)
                self._replace({each.id: each for each in self.rules.values() if each is not saved})

    def checked(self, rule: Rule, needs_channels: bool = True, within: str | None = None) -> Rule:
        """With an id for each channel, and saved channels in place of the references to them."""
        self.check_kind(rule.kind)
        if needs_channels and not rule.channels:
            raise InvalidRule("channels", "give at least one")
        channels = [self._channel(each, f"channels[{at}]", within) for at, each in enumerate(rule.channels)]
        return rule.model_copy(update={"channels": list({each.id: each for each in channels}.values())})

    def check_kind(self, kind: str | None) -> None:
        if kind and kind not in self._kinds:
            near = get_close_matches(kind, self._kinds, 1)
            raise InvalidRule("kind", f"did you mean {near[0]}?" if near else f"it is none of {', '.join(self._kinds)}")

    def reload(self) -> None:
        """Reads the rules file. If it is refused, the old rules stay."""
        if self._file is None:
            return
        with self._lock:
            self._file_state = self._state_of_file(self._file)
            try:
                stored = {rule_id: each for rule_id, each in self.rules.items() if not is_from_file(rule_id)}
                self._replace(self._with_file(stored, read_rules(self._file)))
                self.file_error = None
            except (ValueError, InvalidRule) as error:
                self.file_error = f"The rules file {self._file} can't be used: {str(error).rstrip('.')}."
                raise Refusal(self.file_error) from None

    def follow_file(self) -> None:
        """Once it has stood still for a moment, so that a file is never read half written."""
        if self._file is None:
            return
        if (state := self._state_of_file(self._file)) != self._last_seen[0]:
            self._last_seen = state, time.monotonic()
        if state != self._file_state and time.monotonic() - self._last_seen[1] >= _SETTLED_AFTER:
            try:
                self.reload()
            except Refusal as refusal:
                _logger.error("%s The old rules stay in force.", refusal)

    def _replace(self, rules: dict[str, SavedRule]) -> None:
        self._former |= {channel.id: channel for each in self.rules.values() for channel in each.rule.destinations}
        self.rules = rules

    def _with_file(self, rules: dict[str, SavedRule], listed: list[Rule]) -> dict[str, SavedRule]:
        if len(listed) > MAX_RULES:
            raise InvalidRule("rules", f"there are over {MAX_RULES:,}")
        for at, rule in enumerate(listed):
            rule_id = _FROM_FILE + _digest(rule.name)
            try:
                # A project's admin mustn't be able to keep the file from loading, by taking a name.
                if rule_id in rules or any(
                    (each.rule.name, each.rule.project) == (rule.name, None) for each in rules.values()
                ):
                    raise InvalidRule("name", "another rule has this name")
                if any(isinstance(each, Saved) for each in rule.channels):
                    raise InvalidRule("channels", "a file gives each channel whole")
                channels = self.checked(rule).destinations
            except InvalidRule as error:
                raise InvalidRule(f"rules[{at}].{error.field}", error.reason) from None
            # Ids that outlast a restart and a new password, so that waiting messages still find their channel.
            places = [str(each) for each in channels]
            ids = [_digest(f"{rule_id} {place} {places[:number].count(place)}") for number, place in enumerate(places)]
            named = [each.model_copy(update={"id": own}) for each, own in zip(channels, ids, strict=True)]
            created = self.rules[rule_id].created_at if rule_id in self.rules else now()
            rules[rule_id] = SavedRule(rule_id, created, rule.model_copy(update={"channels": named}))
        return rules

    def _channel(self, channel: Channel | Saved, where: str, within: str | None) -> Channel:
        if isinstance(channel, Channel):
            found = channel.model_copy(update={"id": new_id()})
        else:
            # Not those of the file, whose secrets are never stored.
            stored = (
                self.channel(each.id, channel.id) for each in self.of_project(within) if not is_from_file(each.id)
            )
            if (saved := next(filter(None, stored), None)) is None:
                raise InvalidRule(f"{where}.id", "no stored rule has this channel")
            found = saved
        if reason := self._reach.refusal_of_host(found.host_name):
            raise InvalidRule(f"{where}.{'host' if found.type == 'email' else 'url'}", reason)
        return found

    @staticmethod
    def _state_of_file(file: Path) -> object:
        try:
            state = file.stat()
        except OSError:
            return None
        return state.st_mtime_ns, state.st_size, state.st_ino


def _with_old_ids(rule: Rule, before: SavedRule | None) -> Rule:
    """A channel that is given again, even with a new secret, keeps its waiting messages and isn't told twice."""
    kept = {each.id for each in rule.destinations}
    old = [each for each in before.rule.destinations if each.id not in kept] if before else []
    had = {each.id for each in before.rule.destinations} if before else set()
    channels = rule.destinations
    # First those that are the same in all, since two webhooks may share a host.
    for mark in (_settings_of, str):
        for at, channel in enumerate(channels):
            if channel.id not in had and (same := next((each for each in old if mark(each) == mark(channel)), None)):
                old.remove(same)
                channels[at] = channel.model_copy(update={"id": same.id})
    return rule.model_copy(update={"channels": channels})


def _settings_of(channel: Channel) -> str:
    return channel.model_dump_json(exclude={"id"})


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
