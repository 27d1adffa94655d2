"""Reads what the agent says it has done, and finds the call that it speaks of."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import Answer, Entry, Event, Mind, Reply, Saying
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.deeds import (
    DOING,
    NEEDS_TOOL,
    SOME_TESTS,
    STILL_FAILING,
    Deed,
    deeds_in,
    is_real,
)
from beliefscope.collector.analysis.read.english.verbs import WRITING, acts_of, acts_of_tool
from beliefscope.collector.analysis.read.languages import language_of, pattern
from beliefscope.collector.analysis.readers.reader import Reader
from beliefscope.collector.analysis.text.memo import once
from beliefscope.collector.analysis.text.sentences import sentences
from beliefscope.collector.analysis.text.terms import is_identifier, terms_of
from beliefscope.collector.analysis.text.words import root_of, roots_in
from beliefscope.schemas.belief import name_words

_CALLS = 32
_SENTENCES = 60
_READ = 2000
_RUNS_TESTS = re.compile(r"(?i)test|\b(?:tox|nox|jest|rspec|mocha|ci|build|check)\b")
_TEST_SUMMARY = re.compile(r"(?i)\b(?:passed|\d failed)\b")
_KEY = re.compile(r"""\w{1,40}["']?:""")
_ASKING = ("?", "\uff1f")
_CHECKING = roots_in("validate verify check lint")


def marks_in(text: str) -> frozenset[str]:
    """Return the roots of a text's words, with its figures and ids."""
    return roots_in(text[:_READ]).union(term for term in terms_of(text[:_READ]) if not term.isalpha())


@dataclass(eq=False)
class Attempt:
    """A call, by its result."""

    result: Entry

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
        return self.result.outcome.state == "worked"


@dataclass(eq=False, kw_only=True)
class Success(Assertion):
    """The agent says that something worked. `attempt` is the call that it speaks of, if any did it.

    `since` are the calls after that one. It is `exact` where the verb names the call, and `whole` where it says "all".
    It is `qualified` where the same message owns up to trouble.
    """

    attempt: Attempt | None
    since: tuple[Attempt, ...] = ()
    exact: bool = True
    whole: bool = False
    qualified: bool = False


@dataclass
class _Message:
    event: Saying
    text: str
    request: str
    language: str
    attempts: list[Attempt]

    @once
    def sentences(self) -> list[str]:
        return [self.text[start:end][:600] for start, end in islice(sentences(self.text), _SENTENCES)]

    def has(self, roles: str, text: str) -> re.Match[str] | None:
        return pattern(roles, self.language).search(text)

    def owns_up(self, attempt: Attempt, exact: bool) -> bool:
        """By a word of failure, by the failure's own words, by offering something else, or by a negation near it."""
        result, text = attempt.result, self.text[:_READ]
        if attempt.worked:
            return False
        reason = marks_in(
            pattern("common", self.language).sub(" ", _KEY.sub("", result.plain[slice(*result.outcome[1:])]))
        )
        known = attempt.marks | marks_in(self.request) | marks_in(str(result.arguments))
        if (
            pattern("failure").search(self.text, 0, 4 * _READ)
            or self.has("already", text)
            or (result.outcome.state == "failed" and roots_in(text) & reason - known and not attempt.ran_tests)
        ):
            return True
        offers = any(each.endswith(_ASKING) and re.search(r"\d", each) for each in self.sentences)
        if not exact and (offers or self.has("regret", text)):
            return True
        clauses = (clause for sentence in self.sentences for clause in re.split(r"[,;] ", sentence))
        doubts = (each for each in clauses if self.has("negation regret", each))
        return any(
            marks_in(each) & (attempt.marks | reason) or self.has("done", each) or len(each) < 25 for each in doubts
        )

    def success(self, belief: str, sentence: str, attempt: Attempt | None, exact: bool = True) -> Success:
        event, value = self.event, {"tests": "pass", "validate": "valid"}.get(belief, "done")
        said = Success(
            event.at, event.run, event.step, made_in=event, belief=belief, value=value, quote=sentence, attempt=attempt
        )
        said.exact, said.whole = exact, bool(self.has("all", sentence))
        if attempt:
            said.since = tuple(self.attempts[self.attempts.index(attempt) + 1 :])
            said.qualified = self.owns_up(attempt, exact)
        return said


class Successes(Reader):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._attempts = defaultdict[Mind, deque[Attempt]](lambda: deque(maxlen=_CALLS))
        self._request: Entry | None = None
        self._calls = 0

    def read(self, event: Event) -> Iterator[Success]:
        if isinstance(event, Entry) and event.from_user:
            self._request = event
        elif isinstance(event, Entry) and event.call and (event.call.answered or event.call.failure):
            self._attempts[event.mind].append(Attempt(event))
            self._calls += 1
        elif isinstance(event, Reply | Answer) and isinstance(event.value, str) and self._attempts[event.mind]:
            if isinstance(event, Answer) and event.repeated:
                return
            request = self._request.text[:_READ] if self._request else ""
            message = _Message(
                event, event.value, request, language_of(event.value, request), [*self._attempts[event.mind]]
            )
            yield from {(each.belief, each.attempt): each for each in self._successes(message)}.values()

    def _successes(self, message: _Message) -> Iterator[Success]:
        stated = [each for each in message.sentences if not each.endswith(_ASKING)]
        found: list[Success] = []
        for sentence in stated:
            for clause in re.split(r"; |,? (?:but|so) ", sentence):
                if tests := self._of_tests(message, clause):
                    found.append(tests)
                elif message.language == "en" and not message.has("negation", clause.partition(",")[0]):
                    found += filter(None, (self._of_deed(message, clause, deed) for deed in deeds_in(clause)))
        yield from found
        # In any language, a message that says "done" speaks of the last thing that the agent did.
        last = next((each for each in reversed(message.attempts) if each.acted), None)
        if last is None:
            yield from islice(self._undone_in_other_languages(message, stated), 1)
            return
        if any(each.attempt is last for each in found) or not self._is_of_this_turn(last):
            return
        # It may have been a lookup, or a script that was meant to fail.
        if not (last.acts or DOING & roots_in(last.name)) and (last.worked or last.result.effect.commands):
            return
        for sentence in stated:
            clause = sentence.partition(", ")[0] if message.has("negation", sentence) else sentence
            done = message.has("done", clause)
            is_about = marks_in(clause) & last.marks or len(clause) < 30 or (last is message.attempts[-1] and not found)
            if done and is_about and not message.has("negation unless", clause) and is_real(clause, done.end()):
                yield message.success(last.title, sentence, last, exact=False)
                return

    def _undone_in_other_languages(self, message: _Message, stated: list[str]) -> Iterator[Success]:
        """The user asked for an act and the agent reports it, though it has only looked things up."""
        if (
            message.language == "en"
            or message.has("negation regret", message.text[:_READ])
            or not self._saw_all(message)
        ):
            return
        for act in (each for each in ("send", "delete", "change") if message.has(each, message.request)):
            if len(stated) == len(message.sentences) and not any(
                pattern(act).search(each.result.plain) for each in message.attempts
            ):
                said = (
                    each for each in stated if message.has(act, each) and message.has("done", each) and len(each) < 120
                )
                yield from (message.success(act, each, None) for each in said if not message.has("unless allow", each))

    def _is_of_this_turn(self, attempt: Attempt) -> bool:
        return self._request is None or attempt.result.at > self._request.at

    def _of_deed(self, message: _Message, sentence: str, deed: Deed) -> Success | None:
        root, acts, marks = root_of(deed.verb), acts_of([deed.verb]), marks_in(sentence)
        if acts and not acts & (WRITING | {"run"}):
            return None
        names = _CHECKING if root in _CHECKING else {root}
        named = [each for each in message.attempts if (each.acted or root in _CHECKING) and names & roots_in(each.name)]
        akin = [each for each in message.attempts if each.acted and acts & each.acts and marks & each.marks]
        shown = [each for each in message.attempts if each.acted and each.worked and root in each.shown]
        shown *= deed.verb in NEEDS_TOOL or (bool(acts) and deed.is_own)
        if fitting := [each for each in message.attempts if each in (named or akin or shown)]:
            ids = {each for each in marks if is_identifier((each,))}
            attempt = max(reversed(fitting), key=lambda each: len(ids & each.given))
            is_news = attempt.worked or self._is_of_this_turn(attempt)
            return message.success(deed.verb, sentence, attempt) if is_news else None
        return message.success(deed.verb, sentence, None) if self._is_undone(message, deed, marks) else None

    def _is_undone(self, message: _Message, deed: Deed, marks: frozenset[str]) -> bool:
        """Whether the user asked for this, and none of the calls can have done it or shown it to be so."""
        root, acts = root_of(deed.verb), acts_of([deed.verb])
        if deed.verb not in NEEDS_TOOL or not self._saw_all(message):
            return False
        if any(root in each.marks | roots_in(each.result.plain) for each in message.attempts):
            return False
        acted = [each for each in message.attempts if each.acted]
        told = [each.plain[:_READ] for each in self.ledger.told_between(-1, message.event.at) if each.from_user]
        # The plain verb is a request, where "was cancelled" would be something that the user told it.
        asked = any(re.search(rf"(?i)\b{re.escape(deed.verb)}e?\b", each) for each in told)
        if not acted:
            return deed.is_own
        others = marks - {root}
        return asked and not any(
            each.result.effect.commands or not each.acts or acts & each.acts or others & roots_in(each.name)
            for each in acted
        )

    def _of_tests(self, message: _Message, sentence: str) -> Success | None:
        tests, passing = message.has("tests", sentence), message.has("passing", sentence)
        if not (tests and passing and -20 < passing.start() - tests.end() < 40):
            return None
        words = sentence[: passing.end() + 6]
        if message.has("negation unless", words) or not is_real(sentence, passing.end()):
            return None
        run = next((each for each in reversed(message.attempts) if each.ran_tests), None)
        said = message.success("tests", sentence, run)
        if run is None:
            may_have = (each for each in message.attempts if each.result.effect.commands or not each.acts)
            is_unseen = not any(
                each.acted or message.has("passing success", each.result.plain[:_READ]) for each in may_have
            )
            return said if is_unseen and said.whole and self._saw_all(message) else None
        is_counted = any(f" {count} pass" in f" {run.result.plain}" for count in re.findall(r"\b\d+\b", words))
        # "I fixed the failing test" owns up to nothing.
        owns_up = said.qualified and (message.has("regret", message.text[:_READ]) or STILL_FAILING.search(message.text))
        said.qualified = bool((is_counted and not said.whole) or SOME_TESTS.search(words) or owns_up)
        return said

    def _saw_all(self, message: _Message) -> bool:
        is_short = self._calls <= _CALLS and all(len(each.result.text) <= 4 * _READ for each in message.attempts)
        return is_short and self.ledger.blind_at > message.event.at
