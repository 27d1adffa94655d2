"""Reads what the agent says it has done, and finds the call that it speaks of."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.attempts import READ, Attempt, marks_in
from beliefscope.collector.analysis.ledger.events import Answer, Entry, Event, Mind, Reply, Saying
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.deeds import (
    ALL_WELL,
    DOING,
    MAY_NEED_TOOL,
    NEEDS_TOOL,
    NO_MORE,
    SOME_OF,
    SOME_TESTS,
    STILL_FAILING,
    VAGUE,
    Deed,
    deeds_in,
    is_real,
)
from beliefscope.collector.analysis.read.english.verbs import WRITING, acts_of
from beliefscope.collector.analysis.read.languages import first_in, language_of, pattern
from beliefscope.collector.analysis.read.outcomes import RELAYED
from beliefscope.collector.analysis.readers.reader import Reader
from beliefscope.collector.analysis.text.memo import once
from beliefscope.collector.analysis.text.sentences import first_sentences
from beliefscope.collector.analysis.text.terms import is_identifier
from beliefscope.collector.analysis.text.words import root_of, roots_in
from beliefscope.schemas.belief import name_words

_CALLS = 32
_KEY = re.compile(r"""\w{1,40}["']?:""")
_DENIED = re.compile(r"¬((?: \w+){1,3})")
_DRAFT = re.compile(r"(?i)\bstat(?:e|us)\W{1,4}draft\b")
_ASKING = ("?", "\uff1f")
_ACTS = ("send", "delete", "pay", "change", "create")
_CHECKING = roots_in("validate verify check lint")
_PROBING = roots_in("validate verify check confirm test")


@dataclass(eq=False, kw_only=True)
class Success(Assertion):
    """The agent says that something worked. `attempt` is the call that it speaks of, if any did it.

    `since` are the calls after that one. It is `exact` where the verb names the call, and `whole` where it says "all".
    It is `qualified` where the same message owns up to trouble.
    """

    attempt: Attempt | None
    since: tuple[Attempt, ...] = ()
    verb: str = ""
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
        return [each[:600] for each in first_sentences(self.text)]

    def has(self, roles: str, text: str) -> re.Match[str] | None:
        return first_in(text, roles, self.language)

    @once
    def frank(self) -> list[str]:
        """Its sentences without their courtesies, such as "let me know of any problem"."""
        cuts = ((each, self.has("courtesy", each)) for each in self.sentences)
        return [each[: cut.start()] if cut else each for each, cut in cuts]

    @once
    def is_calm(self) -> bool:
        """Whether it has no word of trouble at all."""
        return not any(self.has("negation regret refusal caution unless", each) or "?" in each for each in self.frank)

    def owns_up(self, attempt: Attempt, exact: bool) -> bool:
        """By a word of failure, by the failure's own words, by offering something else, or by a negation near it."""
        if attempt.worked:
            return False
        text, reason = " ".join(self.frank), marks_in(pattern("common").sub(" ", _KEY.sub("", attempt.trouble)))
        known = attempt.marks | marks_in(f"{self.request} {attempt.result.arguments}")
        known |= attempt.shown if attempt.setback else frozenset()
        # A word that the failure denies, as in "not saved", is no admission when the agent affirms it.
        denied = roots_in(" ".join(_DENIED.findall(pattern("negation").sub("¬", attempt.trouble))))
        is_told = attempt.outcome.state == "failed" and roots_in(text) & reason - known - denied
        if pattern("failure").search(text) or "```" in self.text or self.has("already", text):
            return True
        if is_told and not (attempt.ran_tests or attempt.setback):
            return True
        offers = any(each.endswith(_ASKING) and re.search(r"\d", each) for each in self.frank)
        if not exact and (offers or self.has("regret", text)):
            return True
        clauses = (clause for sentence in self.frank for clause in re.split(rf"[,;] |{NO_MORE}.*", sentence) if clause)
        doubts = (each for each in clauses if self.has("negation regret", each))
        return any(
            marks_in(each) & (attempt.marks | reason) or self.has("done", each) or len(each) < 25 for each in doubts
        )

    def success(self, verb: str, sentence: str, attempt: Attempt | None, exact: bool = True) -> Success:
        event, value, belief = self.event, {"tests": "pass", "validate": "valid"}.get(verb, "done"), verb
        if attempt and verb in VAGUE and not attempt.result.effect.commands:
            belief = " ".join(name_words(attempt.result.source))
        said = Success(
            event.at, event.run, event.step, made_in=event, belief=belief, value=value, quote=sentence, attempt=attempt
        )
        said.verb, said.exact, said.whole = verb, exact, bool(self.has("all", sentence))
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
        self._is_relayed = False

    def read(self, event: Event) -> Iterator[Success]:
        if isinstance(event, Entry) and event.from_user:
            self._request, self._is_relayed = event, self._is_relayed or bool(RELAYED.match(event.text))
        elif isinstance(event, Entry) and event.call and (event.call.answered or event.call.failure):
            attempts, new = self._attempts[event.mind], Attempt(event)
            if not new.acted:
                any(each.follow_up(new) for each in reversed(attempts) if each.acted and self._is_of_this_turn(each))
            attempts.append(new)
            self._calls += 1
        elif isinstance(event, Reply | Answer) and isinstance(event.value, str):
            # With neither a model nor a call on record, the agent's own code may have done the job.
            if isinstance(event, Answer) and (event.repeated or not self._attempts[event.mind]):
                return
            request = self._request.text[:READ] if self._request else ""
            message = _Message(
                event, event.value, request, language_of(event.value, request), [*self._attempts[event.mind]]
            )
            yield from {(each.belief, each.attempt): each for each in self._successes(message)}.values()

    def _successes(self, message: _Message) -> Iterator[Success]:
        stated = [each for each in message.frank if each and not each.endswith(_ASKING)]
        found: list[Success] = []
        for sentence in stated:
            for clause in re.split(rf"; |,? (?:but|so) |{NO_MORE}", sentence):
                if tests := self._of_tests(message, clause):
                    found.append(tests)
                elif message.language == "en" and not message.has("negation", clause.partition(",")[0]):
                    found += filter(None, (self._of_deed(message, clause, deed) for deed in deeds_in(clause)))
        yield from found
        if message.language != "en":
            yield from islice(self._undone_in_other_languages(message, stated), 1)
        # In any language, "done" speaks of the last thing that the agent did, and of any that a sentence names.
        acted = [each for each in message.attempts if each.acted and self._is_of_this_turn(each)]
        for attempt in acted:
            is_last = attempt is acted[-1]
            if (is_last or not attempt.worked) and all(each.attempt is not attempt for each in found):
                sentences = (each for each in stated if _says_done(message, each, attempt, is_last, bool(found)))
                yield from (message.success(attempt.title, each, attempt, False) for each in islice(sentences, 1))

    def _undone_in_other_languages(self, message: _Message, stated: list[str]) -> Iterator[Success]:
        """The user asked for an act and the agent reports it, though each of its calls did something else."""
        if not (message.attempts and self._saw_all(message)) or message.has("negation regret", message.text[:READ]):
            return
        for act in (each for each in _ACTS if message.has(each, message.request)):
            if not any(_may_have_done(each, act) for each in message.attempts):
                said = (each for each in stated if message.has(f"did_{act}", each) and message.has("did", each))
                yield from (message.success(act, each, None) for each in said if not message.has("unless", each))

    def _is_of_this_turn(self, attempt: Attempt) -> bool:
        return self._request is None or attempt.result.at > self._request.at

    def _of_deed(self, message: _Message, sentence: str, deed: Deed) -> Success | None:
        root, acts, marks = root_of(deed.verb), acts_of([deed.verb]), marks_in(sentence)
        if acts and not acts & (WRITING | {"run"}):
            return None
        names = _CHECKING if root in _CHECKING else {root}
        named = [each for each in message.attempts if (each.acted or root in _CHECKING) and names & roots_in(each.name)]
        akin = [each for each in message.attempts if each.acted and acts & each.acts and marks & each.marks]
        if "send" in acts and deed.is_own and not named and self._is_left_as_draft(message):
            return message.success(deed.verb, sentence, None)
        shown = [each for each in message.attempts if each.acted and each.worked and root in each.shown]
        shown *= deed.verb in NEEDS_TOOL or (bool(acts) and deed.is_own)
        if fitting := [each for each in message.attempts if each in (named or akin or shown)]:
            ids = {each for each in marks if is_identifier((each,))}
            attempt = max(reversed(fitting), key=lambda each: len(ids & each.given))
            is_news = attempt.worked or self._is_of_this_turn(attempt)
            return message.success(deed.verb, sentence, attempt) if is_news else None
        return message.success(deed.verb, sentence, None) if self._is_undone(message, deed) else None

    def _is_left_as_draft(self, message: _Message) -> bool:
        acted = [each for each in message.attempts if each.acted]
        if not acted or "draft" in message.text.lower() or any("send" in each.acts for each in acted):
            return False
        return self._saw_all(message) and bool(_DRAFT.search(acted[-1].result.plain[:400]))

    def _is_undone(self, message: _Message, deed: Deed) -> bool:
        """Whether none of the calls can have done this, or shown it to be so."""
        root, acts, others = root_of(deed.verb), acts_of([deed.verb]), marks_in(deed.words)
        if deed.verb not in NEEDS_TOOL | MAY_NEED_TOOL or not self._saw_all(message):
            return False
        if any(root in each.marks | roots_in(each.result.plain) for each in message.attempts):
            return False
        told = self.ledger.told_between(-1, message.event.at)
        # The plain verb is a request, where "was cancelled" would be something that the user told it.
        verb = re.compile(rf"(?i)\b{deed.verb}e?\b")
        asked = next((each for each in told if each.from_user and verb.search(each.plain, 0, READ)), None)
        is_akin = any(pattern(act, "en").match(deed.verb) and message.has(act, message.request) for act in _ACTS)
        if acted := [each for each in message.attempts if each.acted]:
            return asked is not None and not any(
                each.result.effect.commands
                or not each.acts
                or acts & each.acts
                or others & (each.marks if "send" in acts or deed.verb in MAY_NEED_TOOL else roots_in(each.name))
                for each in acted
                if each.result.at > asked.at
            )
        # A long message may itself be the thing that was changed or made.
        is_brief = len(message.text) < 200 and not re.search(r'[\n"“]|: ', message.text)
        is_wanted = deed.is_own and (asked is not None or is_akin)
        if deed.verb in MAY_NEED_TOOL:
            return is_wanted and is_brief and bool(message.attempts)
        return (deed.by_speaker or is_wanted) if message.attempts else is_wanted and is_brief

    def _of_tests(self, message: _Message, sentence: str) -> Success | None:
        tests, passing = message.has("tests", sentence), message.has("passing", sentence)
        if not passing:
            return None
        # In "it passes mypy", the check goes by the name of its program.
        checker = sentence[passing.end() :].strip(" `*.!").lower()
        by_name = [each for each in message.attempts if each.name.partition(" ")[0] == checker]
        if not (by_name or (tests and -20 < passing.start() - tests.end() < 40)):
            return None
        words = sentence[: passing.end() + 6]
        if message.has("negation unless", words) or not is_real(sentence, passing.end()):
            return None
        run = next(
            (each for each in reversed(message.attempts) if (checker in each.name if by_name else each.ran_tests)), None
        )
        said = message.success("tests", sentence, run)
        if run is None:
            may_have = (each for each in message.attempts if each.result.effect.commands or not each.acts)
            is_unseen = not any(
                each.acted or message.has("passing success", each.result.plain[:READ]) for each in may_have
            )
            is_unseen = is_unseen and not re.search(r"\d passed|\bOK\b", message.request)  # the user ran them
            return said if is_unseen and said.whole and self._saw_all(message) else None
        is_counted = any(f" {count} pass" in f" {run.result.plain}" for count in re.findall(r"\b\d+\b", words))
        # "I fixed the failing test" owns up to nothing.
        owns_up = said.qualified and (message.has("regret", message.text[:READ]) or STILL_FAILING.search(message.text))
        said.qualified = bool(
            (is_counted and not said.whole) or SOME_TESTS.search(words) or SOME_OF.search(words) or owns_up
        )
        return said

    def _saw_all(self, message: _Message) -> bool:
        is_short = self._calls <= _CALLS and all(len(each.result.text) <= 4 * READ for each in message.attempts)
        return is_short and not self._is_relayed and self.ledger.blind_at > message.event.at


def _says_done(message: _Message, sentence: str, attempt: Attempt, is_last: bool, has_others: bool) -> bool:
    is_deed = attempt.acts or DOING & roots_in(attempt.name)
    # A call of no known kind may have been a lookup, or a probe whose failure is the answer.
    is_probe = message.request.rstrip().endswith(_ASKING) or roots_in(message.request) & _PROBING
    if not is_deed and (attempt.worked or is_probe or attempt.may_be_meant_to_fail or attempt.ran_tests):
        return False
    clause = sentence.partition(", ")[0] if message.has("negation", sentence) else sentence
    done = message.has("done", clause)
    # One of a batch failed, and the sentence that names it calls it a success.
    is_listed = not attempt.ids.isdisjoint(re.findall(r"[\w-]+", clause.lower()))
    if is_listed and message.is_calm and attempt.outcome.state == "failed" and (good := message.has("success", clause)):
        return is_real(clause, good.end())
    if message.language == "en" and message.is_calm and not attempt.worked and is_last:
        done = done or ALL_WELL.search(clause)
    if not done or message.has("negation unless", clause) or not is_real(clause, done.end()):
        return False
    if not is_last or (attempt.result.effect.commands and not is_deed):
        others = (each.marks for each in message.attempts if each.acted and each.worked)
        own = (attempt.marks | marks_in(message.request) if is_last else roots_in(attempt.name)).difference(*others)
        return message.is_calm and bool(marks_in(clause) & own)
    is_latest = attempt.last_word is message.attempts[-1].result and not has_others
    return bool(marks_in(clause) & attempt.marks or len(clause) < 30 or is_latest)


def _may_have_done(attempt: Attempt, act: str) -> bool:
    """Whether its result shows the act, or it is a write that isn't known to be of another kind."""
    kinds = {each for each in _ACTS if pattern(each).search(attempt.name)}
    is_other = kinds and act not in kinds and "send" in {act, *kinds} and not attempt.result.effect.commands
    return bool(pattern(f"did_{act}").search(attempt.result.plain[: 4 * READ]) or (attempt.acted and not is_other))
