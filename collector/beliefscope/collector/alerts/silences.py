"""The silences, and which alerts they cover."""

import re
from dataclasses import replace
from datetime import datetime

from beliefscope.collector.alerts.journal import Journal, now
from beliefscope.collector.alerts.rulebook import RuleBook
from beliefscope.collector.alerts.rules import finding_fits
from beliefscope.schemas.alerts import Alert, Message, Silence

# Where `pattern_of` has left out an id.
_LEFT_OUT = re.compile(r"[. ]\*(?:[. ]|$)|^\* .*·")


def names_a_cause(kind: str | None, tool: str | None, belief: str | None) -> bool:
    """Such names come from agents' text, where a * or a [ is no pattern."""
    return bool(belief and ((kind and tool) or _LEFT_OUT.search(belief)))


class Silences:
    """Hold the board's lock to change it. `by_id` is replaced and never changed, so it can be read without one."""

    def __init__(self, journal: Journal, book: RuleBook) -> None:
        self._journal, self._book = journal, book
        self.by_id = {each.id: each for each in journal.take_open(Silence)}
        self.follow_rules()

    def add(self, silence: Silence) -> Silence:
        self._journal.write(silence := self._with_rules(silence))
        self.by_id = self.by_id | {silence.id: silence}
        return silence

    def end(self, silence_id: str) -> None:
        self._journal.write(self.by_id[silence_id], erased=True)
        self.by_id = {each.id: each for each in self.by_id.values() if each.id != silence_id}

    def active(self, at: datetime) -> list[Silence]:
        return [each for each in self.by_id.values() if each.starts_at <= at < each.ends_at]

    def forget_ended(self, at: datetime) -> None:
        self._journal.note(*(each for each in self.by_id.values() if each.ends_at <= at), erased=True)
        self.by_id = {each.id: each for each in self.by_id.values() if each.ends_at > at}

    def follow_rules(self) -> None:
        latest = [self._with_rules(each) for each in self.by_id.values()]
        self._journal.note(*(each for each in latest if each != self.by_id[each.id]))
        self.by_id = {each.id: each for each in latest}

    def cover(self, rule_id: str, about: Alert | Message) -> bool:
        return any(_mutes(each, rule_id, about) for each in self.active(now()))

    def shown(self, silence: Silence) -> Silence:
        """With the name that its rule has now."""
        rules = filter(None, map(self._book.rules.get, silence.rule_ids))
        return replace(silence, rule=next((each.rule.name for each in rules), silence.rule))

    def _with_rules(self, silence: Silence) -> Silence:
        """It stays with its rules while one is left. After that it goes to one that is made with the same name."""
        rules = self._book.rules
        if silence.rule is None or any(each in rules for each in silence.rule_ids):
            return silence
        named = [each for each in rules.values() if silence.rule in (each.id, each.rule.name)]
        near = [each.id for each in named if not silence.project or each.rule.project in (None, silence.project)]
        return replace(silence, rule_ids=tuple(near))


def _mutes(silence: Silence, rule_id: str, about: Alert | Message) -> bool:
    # An agent's silence doesn't cover a cause that has reached other agents too.
    if (silence.rule and rule_id not in silence.rule_ids) or (silence.agent and about.agents != [silence.agent]):
        return False
    if silence.project not in (None, about.project):
        return False
    if found := about.finding:
        return finding_fits(silence, found.kind, found.tool, found.belief, found.pattern)
    return not (silence.kind or silence.tool or silence.belief)
