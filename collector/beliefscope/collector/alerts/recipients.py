"""Who has been told of a rule's alerts. Rules change, but a message only ever goes to the address it was meant for."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

from pydantic import ValidationError

from beliefscope.collector.alerts.channels.channel import Channel
from beliefscope.collector.alerts.journal import Journal, Recipient, SavedRule, new_id, now
from beliefscope.collector.alerts.rule_file import filled
from beliefscope.collector.alerts.rulebook import RuleBook, is_from_file
from beliefscope.collector.alerts.rules import InvalidRule, Rule, digest

# A rule's id, and the id by which its alerts know a channel.
RecipientKey: TypeAlias = tuple[str, str]

_SECRET_FIELDS = ("url", "secret", "routing_key", "password")


class Recipients:
    """Hold the board's lock to change it. `used` are those that alerts and messages name at the start."""

    def __init__(self, journal: Journal, book: RuleBook, used: Iterable[RecipientKey]) -> None:
        self._journal, self._book = journal, book
        self._known = {(each.rule_id, each.channel_id): each for each in journal.take_open(Recipient)}
        self._ids = {each.address: each.channel_id for each in self._known.values()}
        # The first release stored only the ids.
        for rule_id, channel_id in set(used) - self._known.keys():
            if saved := book.rules.get(rule_id):
                for address in (each for each, channel in saved.channels.items() if channel.id == channel_id):
                    self.at(saved, address)

    def at(self, saved: SavedRule, address: str) -> Recipient:
        """For one of the rule's `channels`."""
        if address not in self._ids:
            channel = saved.channels[address]
            # In the file, two channels on one host have each other's ids once they change places.
            self._ids[address] = own = new_id() if (saved.id, channel.id) in self._known else channel.id
            self._note(Recipient(saved.id, own, address, str(channel), channel.written, now()))
        return self._known[saved.id, self._ids[address]]

    def get(self, rule_id: str, channel_id: str) -> Recipient | None:
        return self._known.get((rule_id, channel_id))

    def in_force(self, rule_id: str, channel_id: str) -> Channel | None:
        """The channel that the rule has now for that address."""
        known, saved = self.get(rule_id, channel_id), self._book.rules.get(rule_id)
        return saved.channels.get(known.address) if known and saved else None

    def last_known(self, rule_id: str, channel_id: str) -> Channel | None:
        """Even if the rule, or its channel, is gone."""
        known = self.get(rule_id, channel_id)
        return self.in_force(rule_id, channel_id) or (_restored(known) if known else None)

    def follow_rules(self) -> None:
        for key, known in list(self._known.items()):
            if channel := self.in_force(*key):
                latest = replace(known, shown=str(channel), written=channel.written, removed_at=None)
            else:
                latest = replace(known, removed_at=known.removed_at or now())
            if latest != known:
                self._note(latest)

    def keep_only(self, used: set[RecipientKey]) -> None:
        for key in self._known.keys() - used:
            self._journal.note(gone := self._known.pop(key), erased=True)
            del self._ids[gone.address]

    def _note(self, recipient: Recipient) -> None:
        self._known[recipient.rule_id, recipient.channel_id] = recipient
        # A secret that is written out in the rules file stays out of the store.
        has_secret = any("${" not in str(value) for name, value in recipient.written.items() if name in _SECRET_FIELDS)
        self._journal.note(
            replace(recipient, written={}) if has_secret and is_from_file(recipient.rule_id) else recipient
        )


def _restored(known: Recipient) -> Channel | None:
    """None if only the rules file had its secret, or if a variable there has gone since or leads elsewhere."""
    try:
        written = filled(known.written) if is_from_file(known.rule_id) else known.written
        [channel] = Rule.model_validate({"name": "gone", "channels": [written]}).destinations
    except (InvalidRule, ValidationError):
        return None
    return channel if known.address.startswith(digest([known.rule_id, channel.address])) else None
