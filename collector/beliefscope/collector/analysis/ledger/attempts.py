"""A call as an attempt at a job, with the last word on how it went."""

import re
from dataclasses import dataclass

from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.read.english.deeds import NEEDS_TOOL
from beliefscope.collector.analysis.read.english.verbs import WRITING, acts_of_tool
from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.read.outcomes import Outcome, failed_status, outcome_of
from beliefscope.collector.analysis.text.memo import once
from beliefscope.collector.analysis.text.terms import is_identifier, terms_of
from beliefscope.collector.analysis.text.words import roots_in
from beliefscope.schemas.belief import name_words

READ = 2000
_RUNS_TESTS = re.compile(r"(?i)test|\b(?:tox|nox|jest|rspec|mocha|ci|build|check)\b")
_TEST_SUMMARY = re.compile(r"(?i)\b(?:passed|\d failed)\b")
_CODE = re.compile(r"\b[a-z]{1,6}-\d{1,12}\b")
_SCRIPT = re.compile(r"python|node|ruby|perl|java|(?:ba|z)?sh$|\./|go$|cargo|timeout|\w+=")


def marks_in(text: str) -> frozenset[str]:
    """Return the roots of a text's words, with its figures and ids."""
    return roots_in(text[:READ]).union(term for term in terms_of(text[:READ]) if not term.isalpha())


@dataclass(eq=False)
class Attempt:
    """`setback` is a later lookup which showed that the job failed after its call was accepted."""

    result: Entry
    setback: tuple[Entry, Outcome] | None = None

    @property
    def last_word(self) -> Entry:
        return self.setback[0] if self.setback else self.result

    @property
    def outcome(self) -> Outcome:
        return self.setback[1] if self.setback else self.result.outcome

    @property
    def trouble(self) -> str:
        return self.last_word.plain[self.outcome.start : self.outcome.end]

    def follow_up(self, lookup: "Attempt") -> bool:
        """Take the word of a lookup if it asks about this job, and return whether it does."""
        entry, asked = lookup.result, {each for each in lookup.result.asked[:32] if len(each) > 1}
        if entry.effect.commands:
            own = {word for each in self.result.effect.commands for word in each.words[1:] if "/" in word}
            is_about = any("status" in each.words and own & {*each.words} for each in entry.effect.commands)
            outcome = outcome_of(entry.text) if is_about else entry.outcome
            failure = outcome if outcome.state == "failed" else None
        else:
            is_about = any(not each.isalpha() and each in self.shown - self.given for each in asked)
            failure = failed_status(entry.text[:READ]) if is_about else None
        if is_about:
            self.setback = (entry, failure) if failure else None
        return is_about

    @property
    def was_needless(self) -> bool:
        """Whether it failed only because the job had been done before."""
        already = pattern("already").search(self.trouble)
        rest = self.trouble[already.start() :] if already else ""
        return bool(pattern("present").search(rest) or roots_in(rest) & roots_in(self.name.partition(" ")[0]))

    @property
    def may_be_meant_to_fail(self) -> bool:
        """As a script that reproduces a bug is."""
        return any(_SCRIPT.match(each.words[0]) for each in self.result.effect.commands if not each.looks)

    @once
    def name(self) -> str:
        """Its tool or, in a shell, the first words of each command that does something."""
        acting = [word for each in self.result.effect.commands if not each.looks for word in each.words[:6]]
        return " ".join(acting or name_words(self.result.source))[:200] or self.result.source

    @property
    def title(self) -> str:
        """Its first verb, as `cancel` for `cancel_order`, so that it shares a lane with "I have cancelled it"."""
        named = self.name.split()
        return next((each.lower() for each in named if each.lower() in NEEDS_TOOL), " ".join(named[:3]))

    @once
    def acts(self) -> frozenset[str]:
        assert self.result.call
        edits = any(each.changed for each in self.result.effect.commands)
        return acts_of_tool(self.result.call) & WRITING | ({"update", "create", "delete"} if edits else set())

    @once
    def given(self) -> frozenset[str]:
        return marks_in(" ".join(self.result.asked[:200]))

    @once
    def ids(self) -> frozenset[str]:
        codes = _CODE.findall(str(self.result.arguments)[:READ].lower())
        return frozenset(codes).union(mark for mark in self.given if is_identifier((mark,)))

    @once
    def marks(self) -> frozenset[str]:
        return self.given | roots_in(self.name)

    @once
    def shown(self) -> frozenset[str]:
        return marks_in(self.result.plain)

    @once
    def ran_tests(self) -> bool:
        commands = self.result.effect.commands
        running = " ".join(word for each in commands if not (each.looks or each.changed) for word in each.words[:4])
        if not (running if commands else self.acted and not self.acts):
            return False
        return bool(_RUNS_TESTS.search(running or self.name) or _TEST_SUMMARY.search(self.result.plain[-400:]))

    @property
    def acted(self) -> bool:
        return not self.result.effect.looks

    @property
    def worked(self) -> bool:
        return self.outcome.state == "worked"
