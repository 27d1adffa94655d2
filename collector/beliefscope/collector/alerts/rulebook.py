"""The rules in force: those made through the API, which are stored, and those of the rules file."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from operator import attrgetter
from pathlib import Path

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.channels import Saved
from beliefscope.collector.alerts.channels.channel import Channel
from beliefscope.collector.alerts.journal import FileRule, Journal, SavedRule, new_id, now
from beliefscope.collector.alerts.rule_file import read_rules
from beliefscope.collector.alerts.rules import InvalidRule, Rule, digest
from beliefscope.collector.errors import Refusal

MAX_RULES = 1000

_FROM_FILE = "file-"
_SETTLED_AFTER = 1.0
_MARKS = attrgetter("name"), attrgetter("condition", "channels"), attrgetter("condition")

_logger = logging.getLogger("beliefscope")


def is_from_file(rule_id: str) -> bool:
    return rule_id.startswith(_FROM_FILE)


def rules_in(file: Path | None) -> list[Rule]:
    """Raises Refusal."""
    try:
        return read_rules(file) if file else []
    except (ValueError, InvalidRule) as error:
        raise Refusal(_fault_of(file, error)) from None


def _fault_of(file: Path | None, error: Exception) -> str:
    return f"The rules file {file} can't be used: {str(error).rstrip('.')}."


class RuleBook:
    """`rules` is replaced and never changed, so it can be read without a lock.

    Stored rules whose channels have the same id have the same channel, and that id never leads to another address.
    Where the file is refused at the start, its `earlier` rules count, if there are such. Otherwise it raises Refusal.
    """

    def __init__(
        self,
        journal: Journal,
        reach: Reach,
        kinds: Collection[str],
        file: Path | None,
        earlier: list[Rule] | None = None,
    ) -> None:
        self._journal, self._reach, self._kinds, self._file = journal, reach, kinds, file
        self._lock = threading.RLock()
        self._file_state: object = None
        self._last_seen: tuple[object, float] = None, 0.0
        self._last_read = journal.take_open(FileRule)
        self.rules = {each.id: each for each in journal.take_open(SavedRule)}
        self.file_error: str | None = None
        try:
            self.reload()
        except Refusal as refusal:
            if earlier is None:
                raise
            _logger.error("%s The rules that it had when this worker started are in force.", refusal)
            with suppress(InvalidRule):
                self._take_file(earlier)

    def active(self, *triggers: str) -> list[SavedRule]:
        return [each for each in self.rules.values() if each.rule.enabled and each.rule.on in triggers]

    def of_project(self, project: str | None) -> list[SavedRule]:
        """All of them for None."""
        return [each for each in self.rules.values() if project in (None, each.rule.project)]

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
            whole = self._with_ids(self.checked(rule, within=within), before)
            saved = SavedRule(rule_id or new_id(), before.created_at if before else now(), whole)
            self._journal.write(saved)
            self.rules = self.rules | {saved.id: saved}
            return saved

    def delete(self, rule_id: str) -> None:
        with self._lock:
            if saved := self.rules.get(rule_id):
                self._journal.write(saved, erased=True)
                self.rules = {each.id: each for each in self.rules.values() if each is not saved}

    def separate_channels(self) -> None:
        """The first release could store two different channels under one id. The older rule keeps it."""
        first: dict[str, str] = {}
        for saved in [each for each in self.rules.values() if not is_from_file(each.id)]:
            own = saved.rule.destinations
            if clashes := {each.id for each in own if first.setdefault(each.id, each.settings) != each.settings}:
                channels = [_with_id(each, new_id()) if each.id in clashes else each for each in own]
                self._journal.write(apart := replace(saved, rule=_with_channels(saved.rule, channels)))
                self.rules = self.rules | {saved.id: apart}

    def checked(self, rule: Rule, needs_channels: bool = True, within: str | None = None) -> Rule:
        """With saved channels in place of the references to them. Any other has no id."""
        self.check_kind(rule.kind)
        if needs_channels and not rule.channels:
            raise InvalidRule("channels", "give at least one")
        channels = [self._channel(each, f"channels[{at}]", within) for at, each in enumerate(rule.channels)]
        return _with_channels(rule, list({each.settings: each for each in channels}.values()))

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
                self._take_file(read_rules(self._file))
                self.file_error = None
            except (ValueError, InvalidRule) as error:
                self.file_error = _fault_of(self._file, error)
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

    def _take_file(self, listed: list[Rule]) -> None:
        if len(listed) > MAX_RULES:
            raise InvalidRule("rules", f"there are over {MAX_RULES:,}")
        rules = {rule_id: each for rule_id, each in self.rules.items() if not is_from_file(rule_id)}
        # A project's admin mustn't be able to keep the file from loading, by taking a name.
        names, whole = {each.rule.name for each in rules.values() if each.rule.project is None}, list[Rule]()
        for at, rule in enumerate(listed):
            try:
                if rule.name in names:
                    raise InvalidRule("name", "another rule has this name")
                whole.append(self.checked(rule))
            except InvalidRule as error:
                raise InvalidRule(f"rules[{at}].{error.field}", error.reason) from None
            names.add(rule.name)
        read = _recognised(whole, self._last_read)
        for rule, known in zip(whole, read, strict=True):
            ids = [
                digest(f"{known.id} {each} {known.channels[:at].count(each)}") for at, each in enumerate(known.channels)
            ]
            channels = list(map(_with_id, rule.destinations, ids))
            rules[known.id] = SavedRule(known.id, known.created_at, _with_channels(rule, channels))
        self._journal.note(*(each for each in self._last_read if each.id not in rules), erased=True)
        self._journal.note(*set(read) - set(self._last_read))
        self.rules, self._last_read = rules, read

    def _with_ids(self, rule: Rule, before: SavedRule | None) -> Rule:
        """A channel that is given again keeps its id. With a new secret it does so only if no other rule has it."""
        shared = {each.id for saved in self.rules.values() if saved is not before for each in saved.rule.destinations}
        channels, old = rule.destinations, before.rule.destinations if before else []
        for at, channel in enumerate(channels):
            free = [each for each in old if each.id not in {taken.id for taken in channels}]
            same = [each for each in free if each.settings == channel.settings]
            same += [each for each in free if each.address == channel.address and each.id not in shared]
            channels[at] = _with_id(channel, channel.id or (same[0].id if same else new_id()))
        return _with_channels(rule, channels)

    def _channel(self, channel: Channel | Saved, where: str, within: str | None) -> Channel:
        found = _with_id(channel, "") if isinstance(channel, Channel) else self._saved(channel, where, within)
        if reason := self._reach.refusal_of_host(found.host_name):
            raise InvalidRule(f"{where}.{'host' if found.type == 'email' else 'url'}", reason)
        return found

    def _saved(self, given: Saved, where: str, within: str | None) -> Channel:
        # Not those of the file, whose variables are never stored.
        stored = (saved.rule for saved in self.of_project(within) if not is_from_file(saved.id))
        if (
            found := next((each for rule in stored for each in rule.destinations if each.id == given.id), None)
        ) is None:
            raise InvalidRule(f"{where}.id", "no stored rule has this channel")
        for field in ("type", "destination"):
            if getattr(given, field) not in (None, getattr(found, field)):
                raise InvalidRule(f"{where}.{field}", "the saved channel has another; to change it, give it whole")
        is_renamed = "name" in given.model_fields_set and given.name != found.name
        return found.model_copy(update={"name": given.name, "id": ""}) if is_renamed else found

    @staticmethod
    def _state_of_file(file: Path) -> object:
        try:
            state = file.stat()
        except OSError:
            return None
        return state.st_mtime_ns, state.st_size, state.st_ino


def _recognised(listed: list[Rule], before: list[FileRule]) -> list[FileRule]:
    """A rule of the file is the one that had its name, or else one that is gone and fired on the same."""
    read = [FileRule("", now(), each.name, each.condition(), tuple(map(str, each.destinations))) for each in listed]
    for mark in _MARKS:
        taken, gone = {each.id for each in read}, defaultdict[object, list[FileRule]](list)
        for each in before:
            gone[mark(each)] += [each] * (each.id not in taken)
        for at, each in enumerate(read):
            if not each.id and (same := gone[mark(each)]):
                was = same.pop(0)
                read[at] = replace(each, id=was.id, created_at=was.created_at)
    taken = {each.id for each in read}
    for at, each in enumerate(read):
        usual = _FROM_FILE + digest(each.name)
        read[at] = replace(each, id=each.id or (_FROM_FILE + new_id() if usual in taken else usual))
    return read


def _with_id(channel: Channel, channel_id: str) -> Channel:
    return channel.model_copy(update={"id": channel_id})


def _with_channels(rule: Rule, channels: list[Channel]) -> Rule:
    return rule.model_copy(update={"channels": channels})
